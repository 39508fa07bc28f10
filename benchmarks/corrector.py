"""A simulated corrector, who brings every building to IoU 0.8 with its true outline.

    python -m benchmarks.corrector DATASET

Each edit goes through the real operations. A click, a drag and a key press count one each; changes
of tool, pans and zooms count nothing, and marking cells done is listed apart: tracing needs them
too. The corrector's hand is unsteady. It foresees what its own drags will do, but not what the
model will fit: it pays for every attempt, and for undoing those that did harm. Tracing takes a
click for each true corner. The stricter yardstick is the same corrector with no model, who draws
only as much as IoU 0.8 needs.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.editing.request import Edit
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, outlines_of
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.evaluation.matching import LEAST_AREA_M2, compare
from rooftrace.engine.imagery.dataset import Sample, read_dataset
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.geometry import corners_of
from rooftrace.engine.runtime.errors import RooftraceError

GOOD_IOU = 0.8
HAND_METRES = 0.15
#: A label's corner counts for tracing if it stands this far off the straight wall. Many labels
#: come from masks, and nobody would click each step of their pixels.
CORNER_METRES = 0.5
#: What the corrector aims for, so that its hand still leaves `GOOD_IOU`.
AIMED_IOU = 0.83
MOST_DRAGS = 5


def iou(first: shapely.Geometry, second: shapely.Geometry) -> float:
    """Zero for a shape whose walls cross."""
    if not first.is_valid:
        return 0.0
    shared = (first & second).area
    return shared / (first.area + second.area - shared)


def one_drag_away(corners: np.ndarray, roof: shapely.Polygon) -> list[np.ndarray]:
    """What (K, 2) corners can become by dragging them all, one, or a wall, towards the roof."""
    targets = corners_of(roof)
    centres = shapely.get_coordinates(shapely.centroid([shapely.Polygon(corners), roof]))
    results = [corners + centres[1] - centres[0]]
    for index, following in enumerate(np.roll(range(len(corners)), -1)):
        moved = corners.copy()
        moved[index] = targets[np.hypot(*(targets - corners[index]).T).argmin()]
        results.append(moved)
        x, y = corners[following] - corners[index]
        normal = np.array([-y, x]) / (np.hypot(x, y) or 1)
        for offset in np.unique(((targets - corners[index]) @ normal).round()):
            moved = corners.copy()
            moved[[index, following]] += offset * normal
            results.append(moved)
    return results


class Corrector:
    """Corrects one scene, and counts its `clicks` by the kind of edit."""

    def __init__(self, editing: EditContext, sample: Sample) -> None:
        self.editing, self.clicks = editing, Counter[str]()
        self.rng = np.random.default_rng(0)
        self.every_roof = sample.outlines & sample.frame
        self.roofs = self.every_roof[shapely.area(self.every_roof) * sample.gsd**2 >= LEAST_AREA_M2]

    @property
    def tracing_clicks(self) -> int:
        """What clicking every corner of every roof would take."""
        outlines = shapely.simplify(self.roofs, CORNER_METRES / self.editing.scene.gsd)
        rings = shapely.get_rings(shapely.get_parts(outlines))
        return int((shapely.get_num_coordinates(rings) - 1).sum())

    @property
    def unaided_clicks(self) -> int:
        """What drawing every roof just well enough would take."""
        return sum(clicks for roof in self.roofs for _, clicks, _ in self.drawing_of(roof))

    def correct(self) -> None:
        """Mend every roof, remove what is left over, and mark every cell done."""
        # A new shape may close or replace a neighbour's, which then needs doing again.
        for _ in range(3):
            for roof in self.roofs:
                self.mend(roof)
        self.remove_false_shapes()
        for cell in range(len(self.editing.grid)):
            self.do("finish", cell=cell)

    def mend(self, roof: shapely.Polygon) -> None:
        """The cheapest means first: one drag, a box for the model, a few drags, drawing."""
        if self.is_mapped(roof) or self.drag(roof, 1):
            return
        before = self.best(roof)[1]
        box = self.unsteady(np.reshape(roof.bounds, (2, 2)), 2)
        if self.do("fit", points=box) and self.best(roof)[1] < before:
            self.do("undo")
        drawing = self.drawing_of(roof)
        worthwhile_drags = min(sum(clicks for _, clicks, _ in drawing) - 1, MOST_DRAGS)
        if not self.is_mapped(roof) and not self.drag(roof, worthwhile_drags):
            for kind, clicks, corners in drawing:
                self.do(kind, clicks, points=self.unsteady(corners))

    def drag(self, roof: shapely.Polygon, most: int) -> bool:
        """Mend the roof's best shape if `most` drags will do it. Says whether they did."""
        item, _ = self.best(roof)
        if item is None or self.is_right(item):
            return False
        corners = corners_of(item.outline)
        for count in range(1, most + 1):
            options = one_drag_away(corners, roof)
            best = max(options, key=lambda each: iou(shapely.Polygon(each), roof))
            if iou(shapely.Polygon(best), roof) >= AIMED_IOU:
                untouched = (best == corners_of(item.outline)).all(axis=1, keepdims=True)
                placed = np.where(untouched, best, self.unsteady(best))
                # One more click, to select the shape.
                self.do(
                    "reshape",
                    count + (not self.was_just_made(item)),
                    ids=[item.id],
                    rings=[[placed]],
                )
                return self.is_mapped(roof)
            corners = best
        return False

    def was_just_made(self, item: Item) -> bool:
        """The last shape made is still selected."""
        return 0 < item.revision == self.editing.log.labels().revision

    def drawing_of(self, roof: shapely.Polygon) -> list[tuple[str, int, np.ndarray]]:
        """Each edit's kind, clicks and corners: a rectangle if one fits, else few corners."""
        rectangle = shapely.oriented_envelope(roof)
        if iou(rectangle & self.editing.scene.frame, roof) >= AIMED_IOU:
            return [("draw", 3, corners_of(rectangle))]
        simpler = shapely.simplify(roof, np.array([2, 1, 0.5, 0.25, 0]) / self.editing.scene.gsd)
        outline = next(each for each in simpler if iou(each, roof) >= 0.9)
        corners = corners_of(outline)
        # All but a quad take one more click to close.
        cuts = [("cut", len(hole) + 1, hole) for hole in holes_of(outline)]
        return [("draw", len(corners) + (len(corners) != 4), corners), *cuts]

    def remove_false_shapes(self) -> None:
        """A click on each false shape, and a key for all those of a cell."""
        false = [item for item in self.shown() if not self.is_right(item)]
        cells = self.editing.grid.cells_of(outlines_of(false))
        for cell in np.unique(cells):
            ids = [item.id for item, at in zip(false, cells, strict=True) if at == cell]
            self.do("remove", len(ids) + 1, ids=ids)

    def do(self, kind: str, clicks: int = 1, **details: Any) -> list[Item]:
        """Pay for an edit and apply it. A refused one changes nothing."""
        self.clicks[kind] += clicks
        with suppress(RooftraceError):
            return self.editing.apply(Edit(kind, **details), Stamp("simulation", "benchmark"))
        return []

    def unsteady(self, points: np.ndarray, factor: float = 1) -> np.ndarray:
        """Where the hand puts (K, 2) points."""
        spread = factor * HAND_METRES / self.editing.scene.gsd
        return points + self.rng.normal(0, spread, points.shape)

    def shown(self, area: shapely.Geometry | None = None) -> list[Item]:
        """The buildings and open suggestions that touch `area`, or all."""
        labels, area = self.editing.log.labels(), area or self.editing.scene.frame
        buildings = [labels.buildings[i] for i in labels.index.query(area, "intersects")]
        return buildings + self.editing.suggestions.open_in(labels, area)

    def best(self, roof: shapely.Polygon) -> tuple[Item | None, float]:
        """The shape that fits a roof best, and its IoU within the imagery."""
        frame = self.editing.scene.frame
        scored = [(item, iou(item.outline & frame, roof)) for item in self.shown(roof)]
        return max(scored, key=lambda pair: pair[1], default=(None, 0.0))

    def is_mapped(self, roof: shapely.Polygon) -> bool:
        """Whether a shape fits the roof well enough."""
        return self.best(roof)[1] >= GOOD_IOU

    def is_right(self, item: Item) -> bool:
        """Whether a shape fits some roof well enough."""
        outline = item.outline & self.editing.scene.frame
        near = self.every_roof[shapely.intersects(self.every_roof, outline)]
        return any(iou(outline, roof) >= GOOD_IOU for roof in near)


def holes_of(outline: shapely.Geometry) -> list[np.ndarray]:
    """The (K, 2) corners of each courtyard."""
    rings = [ring for part in shapely.get_parts(outline) for ring in part.interiors]
    return [shapely.get_coordinates(ring)[:-1] for ring in rings]


def queue_of(
    workspace: Workspace, record: SceneRecord, editing: EditContext, sample: Sample
) -> np.ndarray:
    """(cells, 2): how much the models disagree in each cell, and the suggestions' errors there."""
    suggested = editing.suggestions.found.outlines
    result = compare(suggested, sample.outlines, sample.frame, sample.gsd**2)
    wrong = np.concatenate([result.found[result.fp], result.truth[result.fn]])
    errors = np.bincount(editing.grid.cells_of(wrong), minlength=len(editing.grid))
    return np.column_stack([workspace.predictions.disagreement(record), errors])


def run(dataset: Path, workspace: Workspace) -> None:
    """Correct every scene of a dataset, and print the effort for each place."""
    clicks, counts, queues = defaultdict(Counter), defaultdict(Counter), defaultdict(list)
    versions = [workspace.versions.get(role) for role in (DEFAULT_MODEL, OUTLINE_MODEL, MASK_MODEL)]
    for sample in read_dataset(dataset):
        record = workspace.scenes.add_in_place([sample.path])
        record = workspace.scenes.update(replace(record, gsd=sample.gsd))
        for version in versions:
            workspace.predictions.wait_for(record, version)
        editing = workspace.predictions.edit_context(record, versions[0])
        queues[sample.place].append(queue_of(workspace, record, editing, sample))
        corrector = Corrector(editing, sample)
        untouched = sum(map(corrector.is_mapped, corrector.roofs))
        corrector.correct()
        for place in (sample.place, "all"):
            clicks[place].update(corrector.clicks)
            counts[place].update(
                roofs=len(corrector.roofs),
                untouched=untouched,
                mapped=sum(map(corrector.is_mapped, corrector.roofs)),
                tracing=corrector.tracing_clicks,
                unaided=corrector.unaided_clicks,
            )
    for place, count in sorted(counts.items()):
        spent, roofs = clicks[place].total() - clicks[place]["finish"], count["roofs"]
        print(
            f"{place}: {spent / roofs:.2f} clicks a building; {spent / count['tracing']:.2f} of "
            f"tracing, {spent / count['unaided']:.2f} of drawing unaided. Right at first: "
            f"{count['untouched']}, at the end: {count['mapped']}, of {roofs}"
        )
        print("   ", {kind: round(each / roofs, 2) for kind, each in clicks[place].items()})
    for place, parts in queues.items():
        doubt, errors = np.concatenate(parts).T
        first = np.argsort(-doubt, kind="stable")[: len(doubt) // 5]
        print(f"{place}: {errors[first].sum() / errors.sum():.0%} of the errors in the first fifth")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(sys.argv[1]), Workspace(Path(scratch)))
