"""DOTA and YOLO-OBB: text files with one quad a line."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.layer import PIXELS, Layer, RawLabels, building_classes
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import quads_of
from rooftrace.engine.runtime.errors import RooftraceError

_HEADER = re.compile(r"#|(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
# A corner may lie outside the image, but not by this many images.
_MOST_YOLO_VALUE = 2


def read(path: Path, scene: Scene) -> RawLabels:
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), start=1):
        words = line.replace(",", " ").replace(";", " ").split()
        if words and not _HEADER.match(line.strip()):
            try:
                rows.append(_quad(words, scene))
            except ValueError as error:
                raise RooftraceError(
                    f"{path.name}, line {number}, is neither DOTA (eight coordinates and a class) "
                    "nor YOLO-OBB (a class and eight values from 0 to 1). Mend or remove it."
                ) from error
    wanted = building_classes((kind for kind, _ in rows), path.name)
    quads = np.reshape([corners for kind, corners in rows if kind in wanted], (-1, 4, 2))
    skipped = Counter({"another class": len(rows) - len(quads)})
    return RawLabels(PIXELS, shapely.polygons(quads), skipped=skipped)


def _quad(words: list[str], scene: Scene) -> tuple[str, np.ndarray]:
    if len(words) > 8 and any(letter.isalpha() for letter in re.sub(r"\d[eE]", "", words[8])):
        return words[8], np.array(words[:8], dtype=float).reshape(4, 2)
    values = np.array(words, dtype=float)
    if (
        len(values) not in (9, 10)
        or values[0] % 1
        or not (np.abs(values[1:9]) <= _MOST_YOLO_VALUE).all()
    ):
        raise ValueError(words)
    return f"{values[0]:.0f}", values[1:9].reshape(4, 2) * (scene.width, scene.height)


def write_dota(layer: Layer, path: Path) -> None:
    source = " ".join(layer.credit.split()) or "unknown"
    header = f"imagesource:{source}\ngsd:{layer.scene.gsd:.4f}"
    quads = quads_of(layer.outlines).reshape(-1, 8)
    np.savetxt(
        path, quads, "%.2f " * 8 + "building 0", header=header, comments="", encoding="utf-8"
    )


def write_yolo(layer: Layer, path: Path) -> None:
    quads = quads_of(layer.outlines) / (layer.scene.width, layer.scene.height)
    np.savetxt(path, quads.reshape(-1, 8), "0" + " %.8f" * 8)
