"""Mask images, in which buildings are the pixels that are not zero."""

import json
import math
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio import features
from rasterio.enums import ColorInterp
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from rooftrace.annotations.exchange.formats.layer import PIXELS, Layer, RawLabels
from rooftrace.engine.imagery.geotiff import blocks, create_geotiff
from rooftrace.engine.imagery.raster import georeference_of, open_dataset
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.frames import apply
from rooftrace.engine.outlines.geometry import polygons_of
from rooftrace.engine.runtime.errors import RooftraceError

_MOST_PIXELS = 400_000_000


def read(path: Path, scene: Scene) -> RawLabels:
    with open_dataset(path) as dataset:
        if dataset.width * dataset.height > _MOST_PIXELS:
            raise RooftraceError(f"{path.name} has over 400 megapixels. Import it as polygons.")
        place = georeference_of(dataset) if scene.georeference else None
        scale = scene.width / dataset.width, scene.height / dataset.height
        if place is None and not math.isclose(*scale, rel_tol=0.02):
            raise RooftraceError(
                f"{path.name} is {dataset.width} × {dataset.height} px, and the scene is "
                f"{scene.width} × {scene.height} px. Choose the matching mask."
            )
        regions = _regions(dataset, path.name)
    transform = place.transform if place else Affine.scale(*scale)
    traced = [shape["coordinates"] for shape, _ in features.shapes(regions, regions > 0)]
    outlines = shapely.simplify(polygons_of(traced), 0.9)
    placed = shapely.transform(outlines, lambda points: apply(transform, points))
    return RawLabels(place.crs if place else PIXELS, placed)


def _regions(dataset: DatasetReader, name: str) -> np.ndarray:
    """Zero for ground. Touching buildings differ in value if the mask tells them apart."""
    kinds = enumerate(dataset.colorinterp, start=1)
    try:
        bands = dataset.read([band for band, kind in kinds if kind != ColorInterp.alpha][:3])
    except RasterioError as error:
        raise ValueError("it is cut short") from error
    values = np.nan_to_num(bands.max(axis=0), copy=False)
    if dataset.nodata and ((values > 0) & (values != dataset.nodata)).any():
        values[values == dataset.nodata] = 0
    strong = values > values.max() / 2
    if dataset.driver == "JPEG" or (values.dtype.kind == "f" and values.max() <= 1):
        return strong.view(np.uint8)
    flat = np.pad(
        (values[:-1, :-1] == values[1:, :-1]) & (values[:-1, :-1] == values[:-1, 1:]), (0, 1)
    )
    if flat.mean() < 0.4:
        raise RooftraceError(f"{name} looks like a photograph, not a mask. Choose a label file.")
    # Weak values in sheets number the buildings; weak values only along edges are smoothing.
    weak = cv2.erode(((values > 0) & ~strong & flat).view(np.uint8), np.ones((2, 2), np.uint8))
    return values.astype(np.int32) if weak.sum() > 0.02 * strong.sum() else strong.view(np.uint8)


def write(layer: Layer, path: Path) -> None:
    scene, index = layer.scene, shapely.STRtree(layer.outlines)
    with create_geotiff(path, scene.width, scene.height, 1, scene.georeference, zlevel=2) as file:
        file.update_tags(TIFFTAG_COPYRIGHT=layer.credit)
        for window in blocks(scene.width, scene.height):
            (top, bottom), (left, right) = window.toranges()
            near = layer.outlines[index.query(shapely.box(left, top, right, bottom))]
            if len(near):
                corner, shape = Affine.translation(left, top), (window.height, window.width)
                # Twice as fast as letting rasterio convert each shape.
                shapes = map(json.loads, shapely.to_geojson(near))
                block = features.rasterize(
                    shapes, shape, transform=corner, default_value=255, dtype="uint8"
                )
                file.write(block, 1, window=window)
