"""A frozen copy of the workspace's truth, as COCO folders for training and for the check.

One square in five of a fixed lattice on the ground is held out. The lattice depends on no scene,
run or label, so no model trained in a workspace has ever seen those squares.
"""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.exchange.formats.coco import coco_document
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.evaluation.matching import clip, mostly_within
from rooftrace.engine.imagery.dataset import ANNOTATIONS
from rooftrace.engine.imagery.display import encode_png
from rooftrace.engine.imagery.pixels import Bounds
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.frames import Lattice
from rooftrace.engine.outlines.geometry import polygonal

HELD_OUT_SHARE = 1 / 5
_SQUARE_METRES = 45
_SQUARE_PIXELS = 160
# In metres, so that every model's check and the report cut the ground alike.
_PIECE_METRES = 170
_MOST_PIECES, _MOST_CHECKED_PIECES = 240, 40


def held_out_ground(scene: Scene, area: shapely.Polygon) -> shapely.Geometry:
    """The held-out squares that touch `area`, in scene pixels."""
    lattice = Lattice(scene.georeference, area.centroid.coords[0], _SQUARE_METRES, _SQUARE_PIXELS)
    left, top, right, bottom = shapely.transform(area, lattice.from_pixels).bounds
    squares = [
        shapely.box(column, row, column + 1, row + 1)
        for column in range(math.floor(left), math.ceil(right))
        for row in range(math.floor(top), math.ceil(bottom))
        if (column + 2 * row) % 5 == 4
    ]
    return shapely.transform(shapely.MultiPolygon(squares), lattice.to_pixels)


@dataclass(frozen=True)
class _Piece:
    """A part of the scene that becomes one picture. All is in scene pixels."""

    bounds: Bounds
    outlines: np.ndarray
    complete: shapely.Geometry
    #: Whether some outlines come from a mask, in which touching roofs are one.
    merged_roofs: bool = False


def write_snapshot(scene: Scene, labels: Labels, gsd: float, training: Path, check: Path) -> int:
    """Write both folders at `gsd` metres a pixel. Returns how many buildings are to train on."""
    _write(scene, _held_out_pieces(scene, labels), gsd, check)
    return _write(scene, _training_pieces(scene, labels), gsd, training)


def write_truth(scene: Scene, labels: Labels, gsd: float, folder: Path, held_out: bool) -> bool:
    """Write the fully labelled ground, or only what the check scores, and say if there is any."""
    pieces = _held_out_pieces(scene, labels) if held_out else _complete_pieces(scene, labels)
    _write(scene, pieces, gsd, folder)
    return bool(pieces)


def _training_pieces(scene: Scene, labels: Labels) -> list[_Piece]:
    rejected = shapely.STRtree(outlines_of(labels.having(Status.REJECTED)))
    pieces = []
    for area in _areas_with_truth(scene, labels):
        held_out = held_out_ground(scene, area)
        indices = labels.index.query(area)
        outlines = labels.outlines[indices]
        unseen = mostly_within(outlines, held_out)
        complete = _common(labels.complete, area)
        known = shapely.union_all([complete, *rejected.geometries[rejected.query(area)]])
        known = _common(known, area) - shapely.union_all([held_out, *outlines[unseen]])
        merged = any(_has_merged_roofs(labels.buildings[index]) for index in indices)
        pieces.append(_Piece(area.bounds, outlines[~unseen], known, merged))
    return pieces


def _complete_pieces(scene: Scene, labels: Labels) -> list[_Piece]:
    pieces = []
    for area in _areas_with_truth(scene, labels):
        complete = _common(labels.complete, area)
        if complete.area > 0:
            pieces.append(_Piece(area.bounds, labels.outlines[labels.index.query(area)], complete))
    return pieces


def _held_out_pieces(scene: Scene, labels: Labels) -> list[_Piece]:
    pieces = []
    for piece in _complete_pieces(scene, labels):
        judged = piece.complete & held_out_ground(scene, shapely.box(*piece.bounds))
        if judged.area > 0:
            # With every outline, so that a shape on a neighbouring roof is not called false.
            pieces.append(replace(piece, complete=judged))
    return pieces[:_MOST_CHECKED_PIECES]


def _has_merged_roofs(item: Item) -> bool:
    tags = json.loads(item.tags or "{}") if item.status == Status.IMPORTED else {}
    return bool(tags.get("merged_roofs"))


def _common(first: shapely.Geometry, second: shapely.Geometry) -> shapely.Geometry:
    """Their shared area, without the lines where they only touch."""
    return polygonal(np.array([first & second]))[0]


def _areas_with_truth(scene: Scene, labels: Labels) -> np.ndarray:
    """Pieces of the scene to copy. Past the limit, people's own work goes before imports."""
    xs, ys = (
        np.linspace(0, length, math.ceil(length * size / _PIECE_METRES) + 1).round()
        for length, size in zip((scene.width, scene.height), scene.pixel_size, strict=True)
    )
    areas = shapely.box(xs[:-1], ys[:-1, None], xs[1:], ys[1:, None]).ravel()
    index = shapely.STRtree(areas)

    def touched_by(*statuses: Status) -> np.ndarray:
        touched = index.query(outlines_of(labels.having(*statuses)))[1]
        return np.random.default_rng(0).permutation(np.unique(touched))

    own = touched_by(Status.DONE, Status.DRAWN, Status.ACCEPTED, Status.REJECTED)
    order = dict.fromkeys([*own, *touched_by(Status.IMPORTED), *touched_by(Status.COVERED)])
    return areas[list(order)[:_MOST_PIECES]]


def _write(scene: Scene, pieces: list[_Piece], gsd: float, folder: Path) -> int:
    images: list[tuple[dict[str, Any], np.ndarray]] = []
    for piece in pieces:
        outlines = clip(piece.outlines, shapely.box(*piece.bounds))
        outlines = outlines[shapely.area(outlines) > 0]
        if not len(outlines) and piece.complete.area == 0:
            continue
        start, end = np.reshape(piece.bounds, (2, 2))
        size = np.maximum(np.round((end - start) * scene.pixel_size / gsd), 1)
        scale = size / (end - start)
        shapes = Buildings.of([piece.complete, *outlines]).moved(scale, -start * scale).outlines
        width, height = size.astype(int).tolist()
        name = f"{len(images)}.png"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode_png(scene.read(piece.bounds, width, height)))
        complete = polygonal(shapes[:1])[0].wkt
        image = {
            "file_name": name,
            "width": width,
            "height": height,
            "gsd": gsd,
            "complete": complete,
            "merged_roofs": piece.merged_roofs,
        }
        images.append((image, shapes[1:]))
    if images:
        (folder / ANNOTATIONS).write_text(json.dumps(coco_document(images)))
    return sum(len(outlines) for _, outlines in images)
