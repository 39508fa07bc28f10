"""LabelMe's JSON, one file for each image."""

from collections.abc import Collection
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.layer import RawLabels, of_building_classes, scale_onto
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import polygons_of


def parse(document: dict[str, Any], name: str, scene: Scene, classes: Collection[str]) -> RawLabels:
    """The buildings of one file, in the scene's pixels."""
    width = document.get("imageWidth") or scene.width
    height = document.get("imageHeight") or scene.height
    scale = scale_onto(scene, width, height, name)
    shapes, names = shapes_of(document)
    shapes = shapely.transform(shapes, lambda points: points * scale)
    labels = of_building_classes(shapes, names, name, classes)
    labels.skipped["not an area"] = len(document["shapes"]) - len(shapes)
    return labels


def shapes_of(document: dict[str, Any]) -> tuple[np.ndarray, list[str]]:
    """(N,) polygons in the image's pixels, and each one's class. Points and lines are left out."""
    areas, names = [], []
    for shape in document["shapes"]:
        if (area := _area(shape.get("shape_type") or "polygon", shape["points"])) is not None:
            areas.append(area)
            names.append(str(shape["label"]))
    return np.fromiter(areas, object), names


def _area(kind: str, points: list[list[float]]) -> shapely.Geometry | None:
    if kind == "rectangle":
        return shapely.multipoints(points).envelope
    if kind == "circle":
        centre, on_edge = shapely.points(points)
        return centre.buffer(centre.distance(on_edge))
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return polygons_of([[points]])[0]
    return None
