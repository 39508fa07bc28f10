"""Writing tiled GeoTIFFs block by block."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.runtime.files import replacing


@contextmanager
def create_geotiff(
    path: Path, width: int, height: int, bands: int, place: Georeference | None, **options: Any
) -> Iterator[DatasetWriter]:
    """An 8-bit GeoTIFF to fill. It appears at `path` only once it is whole."""
    options = {"compress": "deflate", "tiled": True, "bigtiff": "if_safer"} | options
    if place:
        options |= {"crs": place.crs, "transform": place.transform}
    with (
        replacing(path) as scratch,
        rasterio.open(
            scratch, "w", "GTiff", width, height, bands, dtype="uint8", **options
        ) as file,
    ):
        yield file


def blocks(width: int, height: int, columns: int = 2048, rows: int = 2048) -> list[Window]:
    return [
        Window(column, row, min(columns, width - column), min(rows, height - row))
        for row in range(0, height, rows)
        for column in range(0, width, columns)
    ]
