"""Single tiles from a tile service: imagery, none, or an error that says why."""

import hashlib
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from rooftrace.engine.imagery.photo import flatten
from rooftrace.engine.imagery.pixels import resize
from rooftrace.engine.imagery.sources import Source
from rooftrace.engine.outlines import frames
from rooftrace.engine.outlines.frames import TILE
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.runtime.web import Answer, get, web_session

_MOST_TILE_BYTES = 8 * 2**20


class Tile(NamedTuple):
    """A Web Mercator tile. Rows count from the north."""

    zoom: int
    column: int
    row: int


class BadRequest(RooftraceError):
    """HTTP 400, which is also how some services say that they lack a zoom."""


class TileService:
    """Fetches a source's tiles, and keeps those that hold imagery in the folder `cache`."""

    def __init__(self, source: Source, cache: Path) -> None:
        self._source, self._cache, self._session = source, cache, web_session()
        #: Pictures that the service sends in place of imagery.
        self.placeholders: list[np.ndarray] = []

    def pixels(self, tile: Tile) -> np.ndarray | None:
        """(256, 256, 3) uint8, or None where the service says that it has no imagery."""
        cached = self._cached(tile)
        if cached.exists() and (pixels := _decode(cached.read_bytes())) is not None:
            return None if self._is_blank(pixels) else pixels
        answer = get(self._session, self._source.name, self._address(tile), _MOST_TILE_BYTES)
        if _means_no_imagery(answer):
            return None
        pixels = _decode(answer.content) if answer.status == 200 else None
        if pixels is None:
            error = answer.as_error()
            raise BadRequest(str(error)) if answer.status == 400 else error
        if self._is_blank(pixels):
            return None
        write_atomically(cached, answer.content)
        return pixels

    def has_imagery(self, tile: Tile) -> bool:
        """A picture that the next tile repeats is a notice, such as "Invalid API key"."""
        pixels = self.pixels(tile)
        if pixels is None:
            return False
        beside = tile._replace(column=tile.column ^ 1)
        repeated = self.pixels(beside)
        if repeated is None or not np.array_equal(pixels, repeated):
            return True
        self.placeholders.append(pixels)
        for each in (tile, beside):
            self._cached(each).unlink(missing_ok=True)
        return False

    def _is_blank(self, pixels: np.ndarray) -> bool:
        # Outside their coverage, services send one flat colour.
        is_flat = bool((pixels == pixels[0, 0]).all())
        return is_flat or any(np.array_equal(pixels, each) for each in self.placeholders)

    def _cached(self, tile: Tile) -> Path:
        return self._cache / hashlib.sha256(self._address(tile).encode()).hexdigest()

    def _address(self, tile: Tile) -> str:
        zoom, column, row = tile
        corners = np.array([[column, row + 1], [column + 1, row]]) * TILE
        metres = frames.apply(frames.tile_transform(zoom), corners)
        values = {
            "z": zoom,
            "x": column,
            "y": row,
            "-y": 2**zoom - 1 - row,
            "bbox": ",".join(map(str, metres.ravel())),
            "size": TILE,
        }
        address = self._source.url
        for name, value in values.items():
            address = address.replace(f"{{{name}}}", str(value))
        return address


def _means_no_imagery(answer: Answer) -> bool:
    if answer.status == 400:  # WMTS's answer for a tile beyond its layer.
        return re.search(rb"(?i)out ?of ?range", answer.content) is not None
    if answer.status == 200:
        return not answer.content
    return answer.status in (204, 404, 410) and not answer.refuses_key


def _decode(content: bytes) -> np.ndarray | None:
    try:
        with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP")) as image:
            return resize(flatten(image), TILE, TILE) if max(image.size) <= 4 * TILE else None
    except (OSError, Image.DecompressionBombError):
        return None
