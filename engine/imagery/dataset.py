"""Labelled imagery on disk: folders of pictures, each with a COCO annotations.json."""

import json
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from rooftrace.engine.outlines.geometry import polygonal, polygons_of
from rooftrace.engine.outlines.rasterise import trace
from rooftrace.engine.runtime.errors import RooftraceError

ANNOTATIONS = "annotations.json"


@dataclass(frozen=True, eq=False)
class Sample:
    """A picture, its true outlines in its own pixels, and the area where none is missing."""

    path: Path
    place: str
    width: int
    height: int
    gsd: float
    outlines: np.ndarray
    complete: shapely.Geometry
    #: One outline may hold several touching roofs, as in labels that were traced from a mask.
    merged_roofs: bool = False
    #: The outlines say what is built, but not where a roof ends, as in a cadastre.
    loose_outlines: bool = False

    @property
    def frame(self) -> shapely.Polygon:
        return shapely.box(0, 0, self.width, self.height)

    def pixels(self) -> np.ndarray:
        """(height, width, 3) uint8 RGB. Black is no data."""
        pixels = cv2.imdecode(
            np.fromfile(self.path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        )
        if (
            pixels is None
            or pixels.dtype != np.uint8
            or pixels.shape[:2] != (self.height, self.width)
        ):
            raise RooftraceError(
                f"{self.path} is not the 8-bit {self.width} × {self.height} px picture that "
                f"{ANNOTATIONS} describes. Mend the file or its entry."
            )
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def read_dataset(folder: Path, gsd: float | None = None) -> list[Sample]:
    """Every sample under `folder`. `gsd` stands in for images that state none."""
    files = sorted(folder.rglob(ANNOTATIONS))
    if not files:
        raise RooftraceError(f"There is no {ANNOTATIONS} under {folder}. Give a COCO dataset.")
    samples = []
    for file in files:
        place = file.parent.relative_to(folder).as_posix()
        with _as_coco(file):
            samples += _read_place(file, folder.resolve().name if place == "." else place, gsd)
    if not samples:
        raise RooftraceError(f"The {ANNOTATIONS} under {folder} lists no images. Add some.")
    return samples


def _read_place(file: Path, place: str, default_gsd: float | None) -> list[Sample]:
    coco = json.loads(file.read_bytes())
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    samples = []
    for image in coco["images"]:
        path, width, height = file.parent / image["file_name"], image["width"], image["height"]
        gsd = image.get("gsd", default_gsd)
        if not path.is_file():
            raise RooftraceError(f"{file} lists {path.name}, which is missing. Put it beside it.")
        if gsd is None or not 0 < gsd < math.inf:
            raise RooftraceError(
                f"{file} gives no metres per pixel for {path.name}. Add a `gsd` key or pass --gsd."
            )
        frame = shapely.box(0, 0, width, height)
        complete = shapely.from_wkt(image["complete"]) if "complete" in image else frame
        shapes = coco_outlines(annotations[image["id"]])
        shapes = shapes[shapely.area(shapes) > 0]
        facts = (coco.get("info") or {}) | image
        from_masks = any(
            isinstance(each.get("segmentation"), dict) for each in annotations[image["id"]]
        )
        merged = bool(facts.get("merged_roofs", from_masks))
        loose = bool(facts.get("loose_outlines", False))
        samples.append(Sample(path, place, width, height, gsd, shapes, complete, merged, loose))
    return samples


def stated_resolutions(folder: Path) -> dict[Path, float]:
    """The `gsd` that the folder's annotations file, if it has one, gives for each image."""
    file = folder / ANNOTATIONS
    if not file.is_file():
        return {}
    with _as_coco(file):
        images = json.loads(file.read_bytes())["images"]
        return {folder / each["file_name"]: float(each["gsd"]) for each in images if "gsd" in each}


@contextmanager
def _as_coco(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise RooftraceError(f"{file} is not valid COCO ({error!r}). Export it again.") from error


def coco_outlines(annotations: list[dict[str, Any]]) -> np.ndarray:
    """Each annotation's outline, from polygons, a run-length mask or, failing those, its box."""
    outlines = np.full(len(annotations), shapely.Polygon())
    owners, rings = [], []
    for index, annotation in enumerate(annotations):
        segmentation = annotation.get("segmentation")
        if isinstance(segmentation, dict):
            mask = _decode_runs(segmentation["counts"], *segmentation["size"])
            outlines[index] = trace([(mask, (0, 0))])[0]
        elif segmentation:
            owners += [index] * len(segmentation)
            rings += [[list(zip(flat[::2], flat[1::2], strict=True))] for flat in segmentation]
        else:
            x, y, width, height = annotation["bbox"]
            outlines[index] = shapely.box(x, y, x + width, y + height)
    parts = polygonal(polygons_of(rings))
    indices, starts, counts = np.unique(np.array(owners, int), True, return_counts=True)
    for index, start, count in zip(indices, starts, counts, strict=True):
        outlines[index] = shapely.union_all(parts[start:][:count]) if count > 1 else parts[start]
    return outlines


def _decode_runs(counts: list[int] | str, height: int, width: int) -> np.ndarray:
    from pycocotools import mask

    runs: Any = {"counts": counts, "size": [height, width]}
    return mask.decode(mask.frPyObjects(runs, height, width) if isinstance(counts, list) else runs)


def count_buildings(samples: list[Sample]) -> Counter[str]:
    """By place."""
    counts: Counter[str] = Counter()
    for sample in samples:
        counts[sample.place] += len(sample.outlines)
    return counts


def split_by_ground(samples: list[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples: whole pictures, `share` of each place, always the same."""
    places = defaultdict(list)
    for sample in samples:
        places[sample.place].append(sample)
    training, validation = [], []
    for members in places.values():
        members.sort(key=lambda sample: zlib.crc32(sample.path.name.encode()))
        held = round(share * len(members))
        validation += members[:held]
        training += members[held:]
    return training, validation
