"""Reading a folder of predictions that any program made for a dataset."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from rooftrace.engine.evaluation.scoring import Findings
from rooftrace.engine.imagery.coco import coco_outlines
from rooftrace.engine.imagery.dataset import ANNOTATIONS, Sample
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import polygonal
from rooftrace.engine.runtime.errors import RooftraceError


def read_predictions(folder: Path, dataset: Path, samples: list[Sample]) -> Findings:
    """The shapes for each of the `samples` of `dataset`, from a `folder` that mirrors it.

    It holds a GeoJSON file in place of each picture, or a COCO file in place of each of the
    dataset's. Coordinates are the picture's pixels. A shape with no `score` scores 1.
    """
    read_coco, findings = cache(_read_coco), []
    for sample in samples:
        picture = sample.path.relative_to(dataset)
        geojson = folder / picture.with_suffix(".geojson")
        places = [place for place in picture.parents if (folder / place / ANNOTATIONS).is_file()]
        if geojson.is_file():
            found = _read_geojson(geojson)
        elif places:
            by_name = read_coco(folder / places[0] / ANNOTATIONS)
            found = by_name.get(picture.relative_to(places[0]), Buildings.of())
        else:
            raise RooftraceError(
                f"There are no predictions for {picture}: {geojson} is missing. "
                f"Lay the folder out as `rooftrace detect {dataset} --out FOLDER` does."
            )
        findings.append((sample, found[shapely.area(found.outlines) > 0]))
    return findings


def _read_geojson(path: Path) -> Buildings:
    with _reading(path, "GeoJSON"):
        features = [each for each in json.loads(path.read_bytes())["features"] if each["geometry"]]
        outlines = np.fromiter((shape(each["geometry"]) for each in features), object)
        return Buildings(polygonal(outlines), _scores([f.get("properties") for f in features]))


def _read_coco(path: Path) -> dict[Path, Buildings]:
    """By each picture's `file_name`."""
    with _reading(path, "COCO"):
        coco, by_image = json.loads(path.read_bytes()), defaultdict(list)
        for annotation in coco["annotations"]:
            by_image[str(annotation["image_id"])].append(annotation)
        named = {Path(image["file_name"]): by_image[str(image["id"])] for image in coco["images"]}
        return {name: Buildings(coco_outlines(each), _scores(each)) for name, each in named.items()}


def _scores(records: list[dict[str, Any] | None]) -> np.ndarray:
    stated = [(record or {}).get("score") for record in records]
    return np.array([1.0 if score is None else score for score in stated], float)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise RooftraceError(f"{path} is not valid {kind} ({error!r}). Write it again.") from error
