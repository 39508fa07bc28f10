"""Cutting fully labelled ground into chips, and splitting them by ground."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely

from rooftrace.annotations.store.labels import Labels
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.store.scenes import SceneStore
from rooftrace.engine.evaluation.matching import clip
from rooftrace.engine.imagery.pixels import read_padded
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines import rasterise
from rooftrace.engine.outlines.geometry import polygonal
from rooftrace.engine.runtime.errors import RooftraceError

TRAINING, VALIDATION = "train", "val"
#: By default, finer imagery is reduced to this, so that a chip shows whole buildings.
FINEST_GSD = 0.25
USUAL_SIDE = 512
_ONE_IN = 5
_LEAST_SIDE = 64
# Of a chip, and of a building that its edge cuts, in chip pixels.
_LEAST_GROUND, _LEAST_OUTLINE = 32 * 32, 4


@dataclass(frozen=True)
class LabelledScene:
    """A scene with what people have said about it."""

    name: str
    scene: Scene
    labels: Labels
    credit: str = ""


def labelled_scenes(store: SceneStore, records: list[SceneRecord]) -> list[LabelledScene]:
    """Those of the scenes that have any fully labelled ground."""
    scenes = []
    for record in dict.fromkeys(records):
        labels = store.log(record.id).labels()
        if not labels.complete.is_empty:
            scenes.append(LabelledScene(record.name, store.open(record), labels, record.credit))
    return scenes


@dataclass(frozen=True)
class Chip:
    """A square of one scene, `side` pixels wide at `gsd` metres a pixel."""

    source: LabelledScene
    column: int
    row: int
    side: int
    gsd: float
    #: The fully labelled ground in it, in scene pixels.
    ground: shapely.Geometry
    split: str = TRAINING

    @property
    def box(self) -> shapely.Polygon:
        """In scene pixels."""
        return _box(self.source.scene, self.column, self.row, self.side, self.gsd)

    def to_own_pixels(self, shapes: np.ndarray) -> np.ndarray:
        """From the scene's."""
        corner, end = np.reshape(self.box.bounds, (2, 2))
        scale = self.side / (end - corner)
        return shapely.transform(shapes, lambda xy: ((xy - corner) * scale).clip(0, self.side))

    def buildings(self) -> tuple[np.ndarray, np.ndarray]:
        """(N,) indices among the scene's buildings, and their outlines on the chip's ground."""
        labels = self.source.labels
        indices = np.sort(labels.index.query(self.ground, "intersects"))
        outlines = self.to_own_pixels(clip(labels.outlines[indices], self.ground))
        visible = shapely.area(outlines) >= _LEAST_OUTLINE
        return indices[visible], outlines[visible]

    def pixels(self) -> np.ndarray:
        """(side, side, 3) uint8 RGB. Other ground is black, or its roofs would teach "no roof"."""
        pixels = read_padded(self.source.scene, self.box.bounds, self.side, self.side)
        if self.ground.covers(self.box):
            return pixels
        shown = np.zeros((self.side, self.side), np.uint8)
        rasterise.fill(shown, self.to_own_pixels(np.array([self.ground])), 1)
        return pixels * shown[..., None]


def plan_chips(sources: list[LabelledScene], side: int, gsd: float | None = None) -> list[Chip]:
    """The chips of all fully labelled ground, a fifth of them for validation.

    No ground is in both splits, even where scenes overlap. Too little ground for two chips makes
    them smaller.
    """
    chips = [chip for source in sources for chip in _chips_of(source, side, gsd)]
    if len(chips) == 1 and side // 2 >= _LEAST_SIDE:
        return plan_chips(sources, side // 2, gsd)
    if len(chips) < 2:
        raise RooftraceError(
            "Too little ground is fully labelled. Finish cells in Correct, or import labels."
        )
    order = sorted(range(len(chips)), key=lambda index: _shuffled(chips[index]))
    for index in order[: math.ceil(len(chips) / _ONE_IN)]:
        chips[index] = replace(chips[index], split=VALIDATION)
    return _without_validation_ground(chips)


def _shuffled(chip: Chip) -> int:
    return zlib.crc32(f"{chip.source.name} {chip.column} {chip.row}".encode())


def _box(scene: Scene, column: int, row: int, side: int, gsd: float) -> shapely.Polygon:
    width, height = _scene_pixels(scene, side, gsd)
    return shapely.box(column * width, row * height, (column + 1) * width, (row + 1) * height)


def _scene_pixels(scene: Scene, side: int, gsd: float) -> np.ndarray:
    """A chip's width and height. Whole pixels, so that a chip at the scene's scale is a copy."""
    return np.maximum(np.round(side * gsd / np.array(scene.pixel_size)), 1)


def _chips_of(source: LabelledScene, side: int, gsd: float | None) -> Iterator[Chip]:
    scene = source.scene
    gsd = gsd or max(scene.gsd, FINEST_GSD)
    parts = shapely.get_parts(polygonal(np.array([source.labels.complete & scene.frame])))
    parts = parts[~shapely.is_empty(parts)]
    size, index, cells = _scene_pixels(scene, side, gsd), shapely.STRtree(parts), set()
    for left, top, right, bottom in (shapely.bounds(parts) // np.tile(size, 2)).astype(int):
        cells |= {(r, c) for r in range(top, bottom + 1) for c in range(left, right + 1)}
    for row, column in sorted(cells):
        box = _box(scene, column, row, side, gsd)
        ground = shapely.union_all(clip(parts[index.query(box)], box))
        if ground.area / box.area * side**2 >= _LEAST_GROUND:
            yield Chip(source, column, row, side, gsd, ground)


def _without_validation_ground(chips: list[Chip]) -> list[Chip]:
    """Take out of each training chip what another scene's validation chips show."""
    held_out = [
        chip for chip in chips if chip.split == VALIDATION and chip.source.scene.georeference
    ]
    on_earth = np.fromiter(map(_on_earth, held_out), object)
    index, kept = shapely.STRtree(on_earth), []
    for chip in chips:
        place = chip.source.scene.georeference
        if chip.split == TRAINING and place:
            met = [i for i in index.query(_on_earth(chip)) if held_out[i].source is not chip.source]
            shared = polygonal(shapely.transform(on_earth[met], place.points_to_pixels))
            if len(shared):
                ground = polygonal(np.array([chip.ground - shapely.union_all(shared)]))[0]
                chip = replace(chip, ground=ground)
        if chip.ground.area / chip.box.area * chip.side**2 >= _LEAST_GROUND:
            kept.append(chip)
    return kept


def _on_earth(chip: Chip) -> shapely.Geometry:
    """Its ground in longitude and latitude."""
    assert chip.source.scene.georeference
    return chip.source.scene.georeference.to_map(np.array([chip.ground]))[0]
