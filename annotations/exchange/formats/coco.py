"""COCO instance annotations."""

import json
import math
from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.layer import PIXELS, Layer, RawLabels, building_classes
from rooftrace.engine.imagery.dataset import coco_outlines
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.errors import RooftraceError


def parse(document: dict[str, Any], name: str, scene: Scene) -> RawLabels:
    images, stem = document["images"], scene.paths[0].stem
    named = [image for image in images if PureWindowsPath(image["file_name"]).stem == stem]
    if len(named or images) != 1:
        raise RooftraceError(
            f"{name} has no single image called {scene.name}. Rename one to match."
        )
    image = (named or images)[0]
    scale = np.array([scene.width / image["width"], scene.height / image["height"]])
    if not math.isclose(*scale, rel_tol=0.02):
        raise RooftraceError(
            f"{name} labels a {image['width']} × {image['height']} px image, and the scene is "
            f"{scene.width} × {scene.height} px. Choose the matching file."
        )
    own = [each for each in document["annotations"] if each["image_id"] == image["id"]]
    classes = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    used = {each.get("category_id") for each in document["annotations"]}
    wanted = building_classes((classes.get(key, "") for key in used), name)
    kept = [each for each in own if classes.get(each.get("category_id"), "") in wanted]
    outlines = shapely.transform(coco_outlines(kept), lambda points: points * scale)
    return RawLabels(PIXELS, outlines, skipped=Counter({"another class": len(own) - len(kept)}))


def coco_document(images: list[tuple[dict[str, Any], np.ndarray]]) -> dict[str, Any]:
    """From each image's entry and its outlines."""
    annotations: list[dict[str, Any]] = []
    for image_id, (_, outlines) in enumerate(images, start=1):
        boxes = shapely.bounds(outlines).reshape(-1, 4)
        boxes[:, 2:] -= boxes[:, :2]
        parts = rings_of(_without_holes(outlines), 3)
        for rings, box, area in zip(
            parts, boxes.round(3).tolist(), shapely.area(outlines), strict=True
        ):
            shape = {"segmentation": rings, "bbox": box, "area": round(area, 2), "iscrowd": 0}
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image_id, "category_id": 1} | shape
            )
    return {
        "info": {},
        "images": [{"id": number, **image} for number, (image, _) in enumerate(images, start=1)],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "building"}],
    }


def _without_holes(outlines: np.ndarray) -> np.ndarray:
    """COCO's rings only ever add area, so a roof with a courtyard goes as triangles."""
    parts, owners = shapely.get_parts(outlines, return_index=True)
    holed = owners[shapely.get_num_interior_rings(parts) > 0]
    result = outlines.copy()
    result[holed] = shapely.constrained_delaunay_triangles(outlines[holed])
    return result


def write(layer: Layer, path: Path) -> None:
    scene = layer.scene
    image = {
        "file_name": scene.name,
        "width": scene.width,
        "height": scene.height,
        "gsd": scene.gsd,
    }
    document = coco_document([(image, layer.outlines)])
    document["info"] = {"description": layer.credit}
    columns = (column.tolist() for column in layer.columns().values())
    for annotation, score, area, origin in zip(document["annotations"], *columns, strict=True):
        annotation |= {"area_m2": area, "origin": origin} | (
            {} if math.isnan(score) else {"score": score}
        )
    path.write_text(json.dumps(document))
