"""Public sample scenes, downloaded on request and checked against their hashes."""

import hashlib
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.runtime.web import fetch_all, get, web_session


@dataclass(frozen=True)
class SampleFile:
    """One file at a pinned address, with its length in bytes."""

    url: str
    size: int
    sha256: str

    def matches(self, content: bytes) -> bool:
        """Whether `content` is this very file."""
        return hashlib.sha256(content).hexdigest() == self.sha256


@dataclass(frozen=True)
class PublicSample:
    """A scene with its labels. `sidecars` give the imagery its place."""

    name: str
    credit: str
    imagery: Sequence[SampleFile]
    labels: SampleFile
    sidecars: Sequence[SampleFile] = ()

    @property
    def megabytes(self) -> float:
        """The size of the whole download."""
        return sum(file.size for file in [*self.imagery, *self.sidecars, self.labels]) / 1e6

    def fetch(self, cache: Path, on_progress: Callable[[float], None]) -> tuple[list[Path], Path]:
        """The imagery's files and the label file. An exception from `on_progress` cancels."""
        # Files keep their names, by which GDAL finds an image's sidecar.
        fetch_file = partial(self._fetch_file, cache / f"sample-{self.labels.sha256[:16]}")
        files = [*self.imagery, *self.sidecars, self.labels]
        paths: list[Path] = []
        for file in files:
            paths += fetch_all(fetch_file, [file], partial(on_progress, len(paths) / len(files)))
        return paths[: len(self.imagery)], paths[-1]

    def _fetch_file(self, folder: Path, file: SampleFile) -> Path:
        path = folder / PurePosixPath(file.url).name
        if path.exists() and file.matches(path.read_bytes()):
            return path
        answer = get(web_session(retries=1), f"The host of {self.name}", file.url, file.size + 1)
        if answer.status != 200:
            raise answer.as_error()
        if not file.matches(answer.content):
            raise RooftraceError(
                f"The download of {self.name} does not match its hash, so it was discarded. "
                "Try again on another network."
            )
        write_atomically(path, answer.content)
        return path


def public_samples() -> list[PublicSample]:
    """The samples that samples.toml lists."""
    listing = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [_sample(**entry) for entry in listing["sample"]]


def _sample(
    name: str, credit: str, folder: str, imagery: list, labels: list, sidecars: Sequence = ()
) -> PublicSample:
    def file_of(row: list) -> SampleFile:
        path, size, digest = row
        return SampleFile(folder + path, size, digest)

    return PublicSample(
        name, credit, [*map(file_of, imagery)], file_of(labels), [*map(file_of, sidecars)]
    )
