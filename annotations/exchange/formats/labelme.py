"""LabelMe's JSON, one file for each image."""

from collections import Counter
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.layer import PIXELS, RawLabels, scale_onto
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import polygons_of


def parse(document: dict[str, Any], name: str, scene: Scene) -> RawLabels:
    """Each area, in the scene's pixels, and its class."""
    width = document.get("imageWidth") or scene.width
    height = document.get("imageHeight") or scene.height
    scale = scale_onto(scene, width, height, name)
    areas, classes = [], []
    for shape in document["shapes"]:
        if (area := _area(shape.get("shape_type") or "polygon", shape["points"])) is not None:
            areas.append(area)
            classes.append(str(shape["label"]))
    shapes = shapely.transform(np.fromiter(areas, object), lambda points: points * scale)
    skipped = Counter({"not an area": len(document["shapes"]) - len(areas)})
    return RawLabels(PIXELS, shapes, skipped=skipped, classes=classes)


def _area(kind: str, points: list[list[float]]) -> shapely.Geometry | None:
    if kind == "rectangle":
        return shapely.multipoints(points).envelope
    if kind == "circle":
        centre, on_edge = shapely.points(points)
        return centre.buffer(centre.distance(on_edge))
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return polygons_of([[points]])[0]
    return None
