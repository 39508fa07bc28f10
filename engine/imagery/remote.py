"""A file on a web server, read in ranges. GDAL's own reader would follow any redirect."""

import io
from functools import lru_cache
from typing import Any

from urllib3.exceptions import HTTPError

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import TIMEOUT_SECONDS, web_session

_BLOCK_BYTES, _BLOCKS_KEPT = 2**18, 128


class RemoteFile:
    """Raises `OSError` if the server cannot be reached or does not serve ranges."""

    name = "remote.tif"

    def __init__(self, address: str) -> None:
        self._address, self._session, self.size = address, web_session(), 0
        self.block = lru_cache(_BLOCKS_KEPT)(self._fetch)
        self.block(0)

    def open(self, name: str, mode: str = "rb") -> io.RawIOBase:
        """For rasterio's `opener`, which also asks for the files that might lie beside it."""
        if name != self.name:
            raise FileNotFoundError(name)
        return _Cursor(self)

    def _fetch(self, index: int) -> bytes:
        wanted = f"bytes={index * _BLOCK_BYTES}-{(index + 1) * _BLOCK_BYTES - 1}"
        headers = {"Range": wanted, "Accept-Encoding": "identity"}
        with self._session.get(
            self._address, headers=headers, timeout=TIMEOUT_SECONDS, stream=True
        ) as response:
            size = response.headers.get("Content-Range", "").rpartition("/")[2]
            if response.status_code != 206 or not size.isdigit():
                raise OSError(f"HTTP {response.status_code} for a range")
            self.size = int(size)
            content = response.raw.read(_BLOCK_BYTES)
        if len(content) != min(_BLOCK_BYTES, self.size - index * _BLOCK_BYTES):
            raise OSError("A range was cut short")
        return content


class _Cursor(io.RawIOBase):
    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._file.size)
        indices = range(start // _BLOCK_BYTES, -(-end // _BLOCK_BYTES)) if start < end else ()
        try:
            content = b"".join(map(self._file.block, indices))[start % _BLOCK_BYTES :][
                : end - start
            ]
        except (OSError, HTTPError, RooftraceError):
            return 0  # An exception cannot pass through GDAL; a short read makes it raise its own.
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
