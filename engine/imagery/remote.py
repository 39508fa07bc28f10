"""A file on a web server, read in ranges. GDAL's own reader would follow any redirect."""

import io
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

from rooftrace.engine.imagery.sources import Source
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import fetch_all, get, web_session

_BLOCK_BYTES, _BLOCKS_KEPT = 2**18, 128


class RemoteFile:
    """Use it in a `with` block, which ends by raising whatever made a read fail.

    An exception cannot pass through GDAL, which would blame the file. `on_wait` is called while
    the server is silent, and may raise to give up.
    """

    name = "remote.tif"

    def __init__(self, source: Source, on_wait: Callable[[], None]) -> None:
        self._source, self._on_wait, self._session = source, on_wait, web_session()
        self._failure: BaseException | None = None
        self.size = 0
        self._block = lru_cache(_BLOCKS_KEPT)(self._wait_for_block)
        self._block(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._failure:
            raise self._failure

    def open(self, name: str, mode: str = "rb") -> io.RawIOBase:
        """For rasterio's `opener`, which also asks for the files that might lie beside it."""
        if name != self.name:
            raise FileNotFoundError(name)
        return _Cursor(self)

    def read(self, start: int, length: int) -> bytes:
        """Up to `length` bytes from `start`. Nothing, once any read has failed."""
        end = min(start + length, self.size)
        if self._failure or start >= end:
            return b""
        first, skipped = divmod(start, _BLOCK_BYTES)
        try:
            content = b"".join(map(self._block, range(first, math.ceil(end / _BLOCK_BYTES))))
        except BaseException as failure:  # A cancellation need not be an `Exception`.
            self._failure = failure
            return b""
        return content[skipped : skipped + end - start]

    def _wait_for_block(self, index: int) -> bytes:
        return fetch_all(self._fetch, [index], self._on_wait)[0]

    def _fetch(self, index: int) -> bytes:
        name, start = self._source.name, index * _BLOCK_BYTES
        wanted = f"bytes={start}-{start + _BLOCK_BYTES - 1}"
        headers = {"Range": wanted, "Accept-Encoding": "identity"}
        answer = get(self._session, name, self._source.url, _BLOCK_BYTES, headers)
        size = answer.headers.get("Content-Range", "").rpartition("/")[2]
        if answer.status == 200 and not answer.words:
            raise RooftraceError(f"{name} cannot be read in ranges. Download it and upload it.")
        if answer.status != 206 or not size.isdigit():
            raise answer.as_error()
        self.size = int(size)
        if len(answer.content) != min(_BLOCK_BYTES, self.size - start):
            raise RooftraceError(f"{name} sent a part that was cut short. Try again.")
        return answer.content


class _Cursor(io.RawIOBase):
    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
