"""Imagery for tests that need several scenes."""

import shutil
import zlib

import numpy as np
import rasterio
import shapely
from affine import Affine

from rooftrace.engine.outlines.rasterise import fill


def variant(source, target, metres_east=0):
    """A copy of a GeoTIFF that counts as another image: its name is written in its first pixels."""
    shutil.copy(source, target)
    mark = np.frombuffer(zlib.crc32(target.name.encode()).to_bytes(4), np.uint8)
    with rasterio.open(target, "r+") as file:
        file.write(mark[None], 1, window=((0, 1), (0, 4)))
        file.transform = Affine.translation(metres_east, 0) @ file.transform
    return target


def cleared(image, target, outlines):
    """A copy of a GeoTIFF in which the ground has grown over these outlines and their shadows."""
    shutil.copy(image, target)
    with rasterio.open(target, "r+") as file:
        pixels = file.read().transpose(1, 2, 0).copy()
        ground = np.median(pixels, axis=(0, 1))
        fill(pixels, shapely.buffer(outlines, 8), tuple(ground.tolist()))
        file.write(pixels.transpose(2, 0, 1))
    return target
