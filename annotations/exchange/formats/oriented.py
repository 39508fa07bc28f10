"""DOTA and YOLO: text files with one shape a line."""

import re
from pathlib import Path

import numpy as np
import yaml

from rooftrace.annotations.exchange.formats.layer import PIXELS, Layer, RawLabels
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import polygons_of, quads_of
from rooftrace.engine.runtime.errors import RooftraceError

_HEADER = re.compile(r"#|(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
# A corner may lie outside the image, but not by this many images.
_MOST_YOLO_VALUE = 2


def read(path: Path, scene: Scene) -> RawLabels:
    """Each line's shape, in the scene's pixels, and its class."""
    class_names = _yolo_class_names(path)
    rings, names = [], []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), start=1):
        words = line.replace(",", " ").replace(";", " ").split()
        if not words or _HEADER.match(line.strip()):
            continue
        try:
            if _is_dota(words):
                rings.append(np.array(words[:8], dtype=float).reshape(4, 2))
                names.append(words[8])
            else:
                index, shares = _yolo_shape(np.array(words, dtype=float))
                rings.append(shares * (scene.width, scene.height))
                names.append(class_names.get(index, str(index)))
        except ValueError as error:
            raise RooftraceError(
                f"{path.name}, line {number}, is neither DOTA (eight coordinates and a class) nor "
                "YOLO (a class, then a box or corners from 0 to 1). Mend or remove it."
            ) from error
    return RawLabels(PIXELS, polygons_of([[ring.tolist()] for ring in rings]), classes=names)


def _yolo_class_names(labels: Path) -> dict[int, str]:
    """By index, from the data.yaml or classes.txt of the dataset that a label file lies in."""
    for folder in labels.resolve().parents[:3]:
        for file in [folder / "data.yaml", folder / "dataset.yaml"]:
            if file.is_file():
                try:
                    names = yaml.safe_load(file.read_bytes())["names"]
                except (yaml.YAMLError, KeyError, TypeError) as error:
                    raise RooftraceError(f"{file} lists no class `names`. Mend it.") from error
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(index): str(name) for index, name in pairs}
        if (listed := folder / "classes.txt").is_file():
            return dict(enumerate(map(str.strip, listed.read_text("utf-8-sig").splitlines())))
    return {}


def _is_dota(words: list[str]) -> bool:
    """Its ninth word is a name. An exponent's e is no letter."""
    return len(words) > 8 and any(letter.isalpha() for letter in re.sub(r"\d[eE]", "", words[8]))


def _yolo_shape(values: np.ndarray) -> tuple[int, np.ndarray]:
    """The class, and (K, 2) corners as shares of the image. An odd value at the end is a score."""
    pairs = values[1 : 1 + (len(values) - 1) // 2 * 2].reshape(-1, 2)
    if len(pairs) < 2 or values[0] % 1 or not (np.abs(pairs) <= _MOST_YOLO_VALUE).all():
        raise ValueError(values)
    if len(pairs) == 2:
        centre, size = pairs
        pairs = centre + size / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    return int(values[0]), pairs


def write_dota(layer: Layer, path: Path) -> None:
    """Quads in pixels. A roof that the imagery's edge cuts is marked as difficult."""
    source, gsd = " ".join(layer.credit.split()) or "unknown", layer.scene.measured_gsd
    header = f"imagesource:{source}\ngsd:{f'{gsd:.4f}' if gsd else 'null'}"
    rows = np.column_stack([quads_of(layer.outlines).reshape(-1, 8), layer.truncated()])
    np.savetxt(
        path, rows, "%.2f " * 8 + "building %d", header=header, comments="", encoding="utf-8"
    )


def write_yolo(layer: Layer, path: Path) -> None:
    """Quads as shares of the image, all of class 0."""
    quads = quads_of(layer.outlines) / (layer.scene.width, layer.scene.height)
    np.savetxt(path, quads.reshape(-1, 8), "0" + " %.8f" * 8)
