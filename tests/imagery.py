"""Imagery for tests that need several scenes."""

import shutil
import zlib

import numpy as np
import rasterio
from affine import Affine


def variant(source, target, metres_east=0):
    """A copy of a GeoTIFF that counts as another image: its name is written in its first pixels."""
    shutil.copy(source, target)
    mark = np.frombuffer(zlib.crc32(target.name.encode()).to_bytes(4), np.uint8)
    with rasterio.open(target, "r+") as file:
        file.write(mark[None], 1, window=((0, 1), (0, 4)))
        file.transform = Affine.translation(metres_east, 0) @ file.transform
    return target
