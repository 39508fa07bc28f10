"""Writing chips as a dataset that other tools train on."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio.windows import Window

from rooftrace.annotations.exchange.chips import TRAINING, VALIDATION, Chip
from rooftrace.annotations.exchange.formats.coco import coco_document
from rooftrace.annotations.exchange.formats.layer import MERGED_ROOFS
from rooftrace.annotations.exchange.formats.mask import burn
from rooftrace.annotations.store.labels import Status
from rooftrace.engine.imagery.dataset import ANNOTATIONS
from rooftrace.engine.imagery.display import encode_png
from rooftrace.engine.outlines.geometry import quads_of
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import check_output, naming_failures, replacing_together

#: Each format's name on the command line, and its title.
DATASET_FORMATS = {
    "coco": "COCO",
    "yolo-obb": "YOLO, oriented boxes",
    "yolo-seg": "YOLO, polygons",
    "masks": "Images and masks",
}
_YOLO_DESCRIPTION, _CREDITS = "data.yaml", "credits.txt"
#: All that a dataset puts in its folder, and so all that `overwrite` replaces.
_ENTRIES = (TRAINING, VALIDATION, _YOLO_DESCRIPTION, _CREDITS)


def check_dataset_output(folder: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """`check_output` for every file that a dataset would replace."""
    if folder.is_file():
        raise RooftraceError(f"{folder} is a file. Give the name of a folder.")
    inputs = [path.resolve() for path in inputs]
    for entry in (folder / name for name in _ENTRIES):
        held = [path for path in inputs if path.is_relative_to(entry.resolve())]
        old = held or ([entry] if entry.is_file() else entry.rglob("*"))
        if first := next((path for path in old if path.is_file()), None):
            check_output(first, overwrite, held)


def write_dataset(
    chips: list[Chip],
    folder: Path,
    format: str,
    on_progress: Callable[[float], None] = lambda share: None,
) -> str:
    """Write `folder`'s train and val, and say what they hold. A failure leaves it as it was."""
    with naming_failures(folder), replacing_together(folder, _ENTRIES) as scratch:
        buildings = _write(chips, scratch, format, on_progress)
    counts = Counter(chip.split for chip in chips)
    return "; ".join(
        f"{split}: {counts[split]:,} chips with {buildings[split]:,} buildings"
        for split in (TRAINING, VALIDATION)
    )


def _write(
    chips: list[Chip], folder: Path, format: str, on_progress: Callable[[float], None]
) -> Counter[str]:
    """Returns each split's number of buildings."""
    images: dict[str, list[tuple[dict[str, Any], np.ndarray]]] = {TRAINING: [], VALIDATION: []}
    stems = _file_stems(chips)
    # Most of the time goes on compressing the pictures, which other threads need not wait for.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        written = pool.map(partial(_write_chip, folder, format), chips, stems)
        try:
            for done, (chip, image) in enumerate(zip(chips, written, strict=True), start=1):
                images[chip.split].append(image)
                on_progress(done / len(chips))
        finally:
            pool.shutdown(cancel_futures=True)
    if format == "coco":
        for name, entries in images.items():
            _save(folder / name / ANNOTATIONS, json.dumps(coco_document(entries)).encode())
    elif format != "masks":
        description = f"train: {TRAINING}/images\nval: {VALIDATION}/images\nnames:\n  0: building\n"
        _save(folder / _YOLO_DESCRIPTION, description.encode())
    _save(folder / _CREDITS, _credits(chips).encode())
    return Counter(
        {name: sum(len(each[1]) for each in entries) for name, entries in images.items()}
    )


def _file_stems(chips: list[Chip]) -> list[str]:
    """Each begins with its scene's number, since two scenes' names may be cut down to one."""
    numbers: dict[str, int] = {}
    stems = []
    for chip in chips:
        number = numbers.setdefault(chip.source.name, len(numbers) + 1)
        scene_name = re.sub(r"[^A-Za-z0-9]+", "-", chip.source.name)[:40].strip("-")
        stems.append(f"{number}-{scene_name}-{chip.row}-{chip.column}")
    return stems


def _write_chip(
    folder: Path, format: str, chip: Chip, stem: str
) -> tuple[dict[str, Any], np.ndarray]:
    """Write its own files. Returns its entry in COCO's images, and its (N,) outlines."""
    split, pixels = folder / chip.split, chip.pixels()
    indices, outlines = chip.buildings()
    if format == "masks":
        mask = np.zeros(pixels.shape[:2], np.uint8)
        if len(outlines):
            mask = burn(outlines, Window(0, 0, chip.side, chip.side))
        _save(split / "masks" / f"{stem}.png", encode_png(mask))
    elif format != "coco":
        pixels, rings = (_yolo_boxes if format == "yolo-obb" else _yolo_rings)(pixels, outlines)
        lines = (" ".join(f"{share:.6f}" for share in ring.ravel()) for ring in rings)
        _save(split / "labels" / f"{stem}.txt", "".join(f"0 {n}\n" for n in lines).encode())
    _save((split if format == "coco" else split / "images") / f"{stem}.png", encode_png(pixels))
    return _coco_entry(chip, f"{stem}.png", indices), outlines


def _save(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _coco_entry(chip: Chip, file_name: str, indices: np.ndarray) -> dict[str, Any]:
    entry = {"file_name": file_name, "width": chip.side, "height": chip.side, "gsd": chip.gsd}
    if chip.source.scene.scale_estimated:
        entry["gsd_estimated"] = True
    if not chip.ground.covers(chip.box):
        entry["complete"] = chip.to_own_pixels(np.array([chip.ground]))[0].wkt
    buildings = (chip.source.labels.buildings[index] for index in indices)
    imported = (item.tags for item in buildings if item.status == Status.IMPORTED and item.tags)
    if any(json.loads(tags).get(MERGED_ROOFS) for tags in imported):
        entry[MERGED_ROOFS] = True
    return entry


def _credits(chips: list[Chip]) -> str:
    lines: dict[str, None] = {}
    for chip in chips:
        scale = "an estimated " if chip.source.scene.scale_estimated else ""
        facts = f"{chip.source.name}, at {scale}{chip.gsd:.3g} m a pixel. {chip.source.credit}"
        lines[facts.strip() + "\n"] = None
    return "".join(lines)


def _yolo_boxes(pixels: np.ndarray, outlines: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The picture, and (4, 2) corners as shares of it.

    Ultralytics drops a picture if a corner lies outside it, and clipping would bend the box. So
    the picture gets a black margin that holds them all.
    """
    quads, side = quads_of(outlines), len(pixels)
    margin = math.ceil(max(-quads.min(initial=0), quads.max(initial=0) - side))
    padded = np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)))
    return padded, list((quads + margin) / len(padded))


def _yolo_rings(pixels: np.ndarray, outlines: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The picture, and one (K, 2) ring for each part of an outline, as shares of the picture."""
    parts = shapely.orient_polygons(shapely.get_parts(outlines))
    return pixels, [_one_ring(part) / len(pixels) for part in parts]


def _one_ring(polygon: shapely.Polygon) -> np.ndarray:
    """YOLO has no holes, so a cut of no width leads to each from the nearest corner."""
    ring = shapely.get_coordinates(polygon.exterior)[:-1]
    for interior in polygon.interiors:
        hole = shapely.get_coordinates(interior)[:-1]
        distances = np.linalg.norm(ring[:, None] - hole, axis=2)
        start, entry = np.unravel_index(distances.argmin(), distances.shape)
        hole = np.roll(hole, -entry, axis=0)
        ring = np.concatenate([ring[: start + 1], hole, hole[:1], ring[start:]])
    return ring
