"""Large scenes for the benchmarks, made by repeating a small one."""

import math
from pathlib import Path

import numpy as np
import shapely

from rooftrace.engine.imagery.geotiff import blocks, create_geotiff
from rooftrace.engine.imagery.practice import PLACE, generate_town

_BLOCK = 1024


def write_city(path: Path, side: int) -> np.ndarray:
    """A JPEG-compressed GeoTIFF at 0.3 m, about 130 roofs a megapixel. Returns their outlines."""
    pixels, outlines = generate_town(_BLOCK, _BLOCK, seed=7)
    windows = blocks(side, side, _BLOCK, _BLOCK)
    if not path.exists():
        with create_geotiff(
            path, side, side, 3, PLACE, compress="jpeg", photometric="ycbcr"
        ) as file:
            for window in windows:
                file.write(
                    pixels[: window.height, : window.width].transpose(2, 0, 1), window=window
                )
    corners = np.array([(window.col_off, window.row_off) for window in windows])
    rings = shapely.get_coordinates(outlines).reshape(-1, 5, 2) + corners[:, None, None]
    rings = rings.reshape(-1, 5, 2)
    return shapely.polygons(rings[(rings < side).all(axis=(1, 2))])


def side_for(buildings: int) -> int:
    per_block = len(generate_town(_BLOCK, _BLOCK, seed=7)[1])
    return math.ceil(math.sqrt(buildings / per_block)) * _BLOCK
