"""Writing files: what may be replaced, and never leaving half of one."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rooftrace.engine.runtime.errors import RooftraceError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NOT_ALLOWED = (errno.EROFS, errno.EACCES, errno.EPERM)


class WriteError(RooftraceError, OSError):
    """A file could not be written. Whatever was at its path is still whole."""


def check_output(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse to write `path` over an input, or over any other file without `overwrite`.

    Every command and Python call asks this before its work starts. `inputs` are the files that
    the work reads; a link to one, or another spelling of its name, counts as that file.
    """
    if not path.exists():
        return
    if path.is_dir():
        raise RooftraceError(f"{path} is a folder. Give the name of a file.")
    if any(each.exists() and path.samefile(each) for each in inputs):
        raise RooftraceError(f"{path} is an input, so it cannot be the output. Use another name.")
    if not overwrite:
        raise RooftraceError(
            f"{path} exists already. Choose another name, or replace it with --overwrite "
            "(overwrite=True in Python)."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path of the same name, which takes `path`'s place if the block succeeds.

    A full or read-only disk raises `WriteError`.
    """
    with naming_failures(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
            scratch = Path(folder) / path.name
            yield scratch
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    """Write all of `content` to `path`, or leave `path` as it was."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def check_room(scratch: Path) -> None:
    """Raise the system's error if `scratch` cannot grow. For libraries that hide that cause."""
    with scratch.open("ab") as file:
        size = file.tell()
        file.write(bytes(2**20))
        file.truncate(size)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Raise `WriteError` for `path` on a full or read-only disk. The system names no file."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        if error.errno in _NO_ROOM:
            remedy = "the disk is full. Free some space, or choose another disk."
        elif error.errno in _NOT_ALLOWED:
            remedy = f"{error.strerror}. Check the permissions, or choose another folder."
        else:
            raise
        failure = WriteError(f"{path} was not written: {remedy}")
        failure.errno = error.errno
        raise failure from error
