"""Public sample scenes, downloaded on request and checked against their hashes."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import TIMEOUT_SECONDS, web_session


@dataclass(frozen=True)
class PublicSample:
    name: str
    credit: str
    #: Each file's `url`, `sha256` and `bytes`.
    imagery: list[dict[str, Any]]
    labels: dict[str, Any]

    @property
    def megabytes(self) -> float:
        return sum(file["bytes"] for file in [*self.imagery, self.labels]) / 1e6

    def fetch(self, cache: Path, on_progress: Callable[[float], None]) -> tuple[list[Path], Path]:
        """The imagery's files and the label file."""
        files, paths = [*self.imagery, self.labels], []
        for file in files:
            try:
                path = pooch.retrieve(file["url"], file["sha256"], path=cache, downloader=_download)
            except OSError as error:
                raise RooftraceError(
                    f"{self.name} could not be downloaded. Check the network and try again."
                ) from error
            except ValueError as error:
                raise RooftraceError(
                    f"The download of {self.name} does not match its hash, so it was discarded. "
                    "Try again on another network."
                ) from error
            paths.append(Path(path))
            on_progress(len(paths) / len(files))
        return paths[:-1], paths[-1]


def _download(address: str, path: str, _: object) -> None:
    response = web_session(retries=1).get(address, timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    Path(path).write_bytes(response.content)


def public_samples() -> list[PublicSample]:
    listing = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [_sample(**entry) for entry in listing["sample"]]


def _sample(name: str, credit: str, folder: str, imagery: list[list], labels: list) -> PublicSample:
    *images, label_file = (
        {"url": folder + path, "sha256": digest, "bytes": size}
        for path, size, digest in [*imagery, labels]
    )
    return PublicSample(name, credit, images, label_file)
