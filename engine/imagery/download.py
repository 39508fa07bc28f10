"""Downloading an area from a tile service or a Cloud-Optimized GeoTIFF into one local GeoTIFF."""

import hashlib
import io
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import rasterio
import requests
from affine import Affine
from PIL import Image
from rasterio.errors import RasterioError
from rasterio.windows import Window
from urllib3.exceptions import HTTPError

from rooftrace.engine.imagery.geotiff import blocks, create_geotiff
from rooftrace.engine.imagery.photo import flatten
from rooftrace.engine.imagery.pixels import read_padded, resize
from rooftrace.engine.imagery.raster import Raster, check_dataset, georeference_of, stretch_together
from rooftrace.engine.imagery.remote import RemoteFile
from rooftrace.engine.imagery.sources import Area, Source
from rooftrace.engine.outlines import frames
from rooftrace.engine.outlines.frames import TILE, Georeference
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.runtime.web import MOST_CONNECTIONS, TIMEOUT_SECONDS, web_session

MOST_TILES = 20_000
_COARSEST_WANTED_GSD, _COARSEST_USEFUL_GSD = 0.31, 1.3
_TYPICAL_TILE_BYTES = 25_000
_MOST_TILE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Plan:
    """The web tiles that cover an area at one zoom."""

    area: Area
    zoom: int

    @classmethod
    def of(cls, source: Source, area: Area) -> "Plan":
        """At the first zoom as fine as the models need, or the source's finest."""
        west, south, east, north = area
        if not (-180 <= west < east <= 180 and -85 <= south < north <= 85):
            raise RooftraceError("Give the area as west, south, east, north, in degrees.")
        zoom = math.ceil(math.log2(cls(area, 0).gsd / _COARSEST_WANTED_GSD))
        plan = cls(area, min(zoom, source.max_zoom))
        if plan.tile_count > MOST_TILES:
            raise RooftraceError(
                f"That area needs {plan.tile_count:,} tiles and the limit is {MOST_TILES:,}. "
                "Draw a smaller one."
            )
        return plan

    @property
    def gsd(self) -> float:
        latitude = math.radians(self.area[1] + self.area[3]) / 2
        return frames.tile_transform(self.zoom).a * math.cos(latitude)

    @property
    def tiles(self) -> tuple[range, range]:
        """Columns and rows."""
        corners = frames.reproject(
            np.reshape(self.area, (2, 2)), frames.LONLAT, frames.WEB_MERCATOR
        )
        (left, bottom), (right, top) = (
            frames.apply(~frames.tile_transform(self.zoom), corners) / TILE
        )
        return range(int(left), math.ceil(right)), range(int(top), math.ceil(bottom))

    @property
    def tile_count(self) -> int:
        return len(self.tiles[0]) * len(self.tiles[1])

    @property
    def summary(self) -> str:
        columns, rows = self.tiles
        return (
            f"{len(columns) * TILE:,} × {len(rows) * TILE:,} px at {self.gsd:.2f} m, "
            f"about {max(self.tile_count * _TYPICAL_TILE_BYTES / 1e6, 0.1):,.1f} MB to download."
        )


def download(
    source: Source, area: Area, out: Path, cache: Path, on_progress: Callable[[float], None]
) -> list[str]:
    """Write the area to `out`, and return what the user should know about the result."""
    plan = Plan.of(source, area)
    if source.is_template:
        return _TileService(source, cache).download(plan, out, on_progress)
    _download_cog(source, plan, out, on_progress)
    return []


class _TileService:
    def __init__(self, source: Source, cache: Path) -> None:
        self.source, self.cache, self.session = source, cache, web_session()

    def download(self, wanted: Plan, out: Path, on_progress: Callable[[float], None]) -> list[str]:
        plan = self._served_plan(wanted)
        columns, rows = plan.tiles
        corner = Affine.translation(columns[0] * TILE, rows[0] * TILE)
        place = Georeference(frames.WEB_MERCATOR, frames.tile_transform(plan.zoom) @ corner)
        missing = done = 0
        with (
            create_geotiff(out, len(columns) * TILE, len(rows) * TILE, 3, place, nodata=0) as file,
            ThreadPoolExecutor(MOST_CONNECTIONS) as pool,
        ):
            for block in blocks(len(columns), len(rows), 8, 4):
                spots = [
                    (x, y) for y in range(*block.toranges()[0]) for x in range(*block.toranges()[1])
                ]
                tiles = pool.map(
                    lambda at: self._tile(plan.zoom, columns[at[0]], rows[at[1]]), spots
                )
                for (x, y), pixels in zip(spots, tiles, strict=True):
                    if pixels is None:
                        missing += 1
                    else:
                        file.write(
                            pixels.transpose(2, 0, 1), window=Window(x * TILE, y * TILE, TILE, TILE)
                        )
                    done += 1
                    on_progress(done / plan.tile_count)
        notes = []
        if plan.zoom < wanted.zoom:
            notes.append(f"Zoom {wanted.zoom} has no imagery here, so zoom {plan.zoom} was used.")
        if missing:
            notes.append(f"{missing:,} of {done:,} tiles are missing and count as no-data.")
        return notes

    def _served_plan(self, plan: Plan) -> Plan:
        """Step back from zooms that the service advertises and does not serve."""
        while plan.gsd <= _COARSEST_USEFUL_GSD:
            columns, rows = plan.tiles
            shares = (0.5, 0.1, 0.9, 0.3, 0.7)
            probes = dict.fromkeys(
                (columns[int(x * len(columns))], rows[int(y * len(rows))])
                for x in shares
                for y in shares
            )
            if any(self._tile(plan.zoom, *spot) is not None for spot in probes):
                return plan
            plan = replace(plan, zoom=plan.zoom - 1)
        raise RooftraceError(
            f"{self.source.name} gave no imagery for this area. Check its coverage, and whether "
            "its template counts rows from the north, {y}, or from the south, {-y}."
        )

    def _address(self, zoom: int, column: int, row: int) -> str:
        corners = np.array([[column, row + 1], [column + 1, row]]) * TILE
        box = ",".join(map(str, frames.apply(frames.tile_transform(zoom), corners).ravel()))
        values = {
            "z": zoom,
            "x": column,
            "y": row,
            "-y": 2**zoom - 1 - row,
            "bbox": box,
            "size": TILE,
        }
        address = self.source.url
        for name, value in values.items():
            address = address.replace(f"{{{name}}}", str(value))
        return address

    def _tile(self, zoom: int, column: int, row: int) -> np.ndarray | None:
        address = self._address(zoom, column, row)
        cached = self.cache / hashlib.sha256(address.encode()).hexdigest()
        content = cached.read_bytes() if cached.exists() else self._fetch(address)
        try:
            with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP")) as image:
                if max(image.size) > 4 * TILE:
                    return None
                pixels = resize(flatten(image), TILE, TILE)
        except (OSError, Image.DecompressionBombError):
            return None
        if not cached.exists():
            write_atomically(cached, content)
        # Outside their coverage, services send one flat colour.
        return None if (pixels == pixels[0, 0]).all() else pixels

    def _fetch(self, address: str) -> bytes:
        try:
            with self.session.get(address, timeout=TIMEOUT_SECONDS, stream=True) as response:
                if response.status_code in (401, 403, 429):
                    raise RooftraceError(
                        f"{self.source.name} refuses the download (HTTP {response.status_code}). "
                        "Check its key or try later; the tiles so far are kept."
                    )
                return (
                    response.raw.read(_MOST_TILE_BYTES, decode_content=True) if response.ok else b""
                )
        except (requests.RequestException, HTTPError) as error:
            raise RooftraceError(
                f"{self.source.name} does not answer. Check the network and try again; "
                "the tiles so far are kept."
            ) from error


def _download_cog(
    source: Source, plan: Plan, out: Path, on_progress: Callable[[float], None]
) -> None:
    with _open_remote(source) as raster:
        place = georeference_of(raster.dataset)
        if place is None:
            raise RooftraceError(f"{source.name} has no georeference. Download it and upload it.")
        corners = place.points_to_pixels(
            np.array(plan.area)[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)
        )
        size = (raster.width, raster.height)
        start, end = np.clip([corners.min(axis=0), corners.max(axis=0)], 0, size).round()
        if not (end - start >= 1).all():
            raise RooftraceError(f"{source.name} does not cover this area. Draw one that it does.")
        step = max(plan.gsd / min(place.pixel_size(*start)), 1)
        width, height = np.ceil((end - start) / step).astype(int).tolist()
        local = Georeference(
            place.crs, place.transform @ Affine.translation(*start) @ Affine.scale(step)
        )
        windows = blocks(width, height, 512, 512)
        with create_geotiff(out, width, height, 3, local, nodata=0) as file:
            for done, window in enumerate(windows, start=1):
                (left, top), (right, bottom) = start + np.array(window.toranges()).T[:, ::-1] * step
                pixels = read_padded(
                    raster, (left, top, right, bottom), window.width, window.height
                )
                file.write(pixels.transpose(2, 0, 1), window=window)
                on_progress(done / len(windows))


@contextmanager
def _open_remote(source: Source) -> Iterator[Raster]:
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        try:
            file = RemoteFile(source.url)
            dataset = rasterio.open(file.name, driver="GTiff", opener=file.open)
        except (RasterioError, OSError, HTTPError) as error:
            raise RooftraceError(
                f"{source.name} cannot be reached, or is not a GeoTIFF that can be read in "
                "ranges. Check the address and the network."
            ) from error
        with dataset:
            check_dataset(dataset, source.name)
            raster = Raster(dataset)
            stretch_together([raster])
            yield raster
