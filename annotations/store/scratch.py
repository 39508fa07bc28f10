"""A workspace's temporary files: making room for them, and clearing those that were left."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rooftrace.engine.runtime.errors import RooftraceError

_STAGING = ".staging-"
_UNFINISHED = (
    f"{_STAGING}*",
    ".writing-*",
    "models/.writing-*",
    "scenes/*/*/.writing-*",
    "scenes/*/cache/*/.writing-*",
)
_DAY_SECONDS = 24 * 3600
_DOWNLOAD_DAYS = 7


@contextmanager
def staging_folder(root: Path) -> Iterator[Path]:
    """An empty folder on the workspace's disk, which is deleted when the block ends."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(dir=root, prefix=_STAGING, ignore_cleanup_errors=True)
    except OSError as error:
        raise RooftraceError(
            f"The workspace {root} cannot be written to ({error.strerror}). Check its disk."
        ) from error
    with folder as path:
        yield Path(path)


def clear_leftovers(root: Path, downloads: Path) -> None:
    """Delete what killed processes left a day ago or more, and week-old downloads.

    Younger files may belong to another process that is still at work.
    """
    # Another process may be clearing the same files, or the disk may be read-only.
    for pattern in _UNFINISHED:
        for folder in root.glob(pattern):
            with suppress(OSError):
                if all(_age_in_days(path) > 1 for path in [folder, *folder.rglob("*")]):
                    shutil.rmtree(folder)
    for file in downloads.rglob("*"):
        with suppress(OSError):
            if _age_in_days(file) > _DOWNLOAD_DAYS and file.is_file():
                file.unlink()


def _age_in_days(path: Path) -> float:
    return (time.time() - path.stat().st_mtime) / _DAY_SECONDS
