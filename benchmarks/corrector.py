"""A simulated corrector, who brings every building to IoU 0.7 with its true quad.

    python -m benchmarks.corrector DATASET

A gesture is a click, a drag, a stroke or a key, and each goes through the real edit operations.
The corrector's hand is unsteady, and it pays for every attempt, failed or not.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from rooftrace.annotations.editing.edits import Edit, EditContext
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, outlines_of
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.evaluation.matching import LEAST_AREA_M2, compare
from rooftrace.engine.imagery.dataset import Sample, read_dataset
from rooftrace.engine.outlines.geometry import corners_of, quad_of, quads_of
from rooftrace.engine.runtime.errors import RooftraceError

GOOD_IOU = 0.7
HAND_METRES = 0.15


class Corrector:
    def __init__(self, editing: EditContext, sample: Sample) -> None:
        self.editing, self.rng, self.gestures = editing, np.random.default_rng(0), Counter()
        self.every_quad = np.array(
            [shapely.Polygon(quad_of(o, sample.frame)) for o in sample.outlines]
        )
        self.quads = self.every_quad[shapely.area(sample.outlines) * sample.gsd**2 >= LEAST_AREA_M2]

    def correct(self) -> None:
        # A fitted or drawn quad may replace a neighbour, which then needs doing again.
        for _ in range(3):
            for quad in self.quads:
                self.mend(quad)
        for item in self.shown():
            if not self.is_right(item):
                self.remove(item)
        for cell in range(len(self.editing.grid)):
            self.do("finish", cell=cell)

    def remove(self, item: Item) -> None:
        """One tap, or where that would hit a neighbour too, a click and a key."""
        tap = item.outline.point_on_surface()
        if shapely.dwithin(outlines_of(self.shown()), tap, 1).sum() == 1:
            self.do("strike", points=shapely.get_coordinates(tap))
        else:
            self.do("remove", 2, ids=[item.id])

    def mend(self, quad: shapely.Polygon) -> None:
        item, iou = self.best(quad)
        if iou < GOOD_IOU and (neighbour := self.right_shape_under(quad)):
            # Drawing here would replace it, so select it, copy it, and drag the copy's corners.
            for copy in self.do("duplicate", 2, ids=[neighbour.id]):
                self.do("reshape", 4, ids=[copy.id], rings=[[self.unsteady(corners_of(quad))]])
            return
        if iou < 0.5:
            seen = quad & self.editing.scene.frame
            self.do("fit", points=self.unsteady(shapely.get_coordinates(seen.centroid), 4))
            item, iou = self.best(quad)
        drags = self.corner_drags(item, quad) if item and iou < GOOD_IOU else []
        if iou < GOOD_IOU and not 0 < len(drags) <= 2:
            self.do("draw", 4, points=self.unsteady(corners_of(quad)))
        else:
            for corners in drags:
                self.do("reshape", ids=[item.id], rings=[[corners]])

    def right_shape_under(self, quad: shapely.Polygon) -> Item | None:
        for item in self.shown():
            covered = (item.outline & quad).area > 0.4 * min(item.outline.area, quad.area)
            if covered and self.is_right(item):
                return item
        return None

    def is_right(self, item: Item) -> bool:
        near = self.every_quad[shapely.intersects(self.every_quad, item.outline)]
        return any(self.iou(item.outline, quad) >= GOOD_IOU for quad in near)

    def corner_drags(self, item: Item, quad: shapely.Polygon) -> list[np.ndarray]:
        """The shape after each drag of its worst corner; none if that would spoil a neighbour."""
        if self.is_right(item):
            return []
        corners, drags = quads_of(np.array([item.outline]))[0], []
        turns = [np.roll(corners_of(quad), turn, axis=0) for turn in range(4)]
        wanted = min(turns, key=lambda each: np.abs(each - corners).sum())
        while len(drags) < 4 and self.iou(shapely.Polygon(corners).buffer(0), quad) < GOOD_IOU:
            corners, worst = corners.copy(), np.hypot(*(wanted - corners).T).argmax()
            corners[worst] = self.unsteady(wanted[worst])
            drags.append(corners)
        return drags

    def do(self, kind: str, gestures: int = 1, **details: object) -> list[Item]:
        self.gestures[kind] += gestures
        with suppress(RooftraceError):
            return self.editing.apply(Edit(kind, **details), Stamp("simulation", "benchmark"))
        return []

    def unsteady(self, points: np.ndarray, factor: float = 1) -> np.ndarray:
        return points + self.rng.normal(
            0, factor * HAND_METRES / self.editing.scene.gsd, points.shape
        )

    def shown(self) -> list[Item]:
        labels = self.editing.log.labels()
        return labels.buildings + self.editing.suggestions.open_in(labels, self.editing.scene.frame)

    def best(self, quad: shapely.Polygon) -> tuple[Item | None, float]:
        items = self.shown()
        near = [items[i] for i in np.flatnonzero(shapely.intersects(outlines_of(items), quad))]
        scored = [(item, self.iou(item.outline, quad)) for item in near]
        return max(scored, key=lambda pair: pair[1], default=(None, 0.0))

    def iou(self, first: shapely.Geometry, second: shapely.Geometry) -> float:
        frame = self.editing.scene.frame
        return (first & second & frame).area / (((first | second) & frame).area or 1)


def queue_of(
    workspace: Workspace, record: SceneRecord, editing: EditContext, sample: Sample
) -> np.ndarray:
    """(cells, 2): how much the models disagree in each cell, and TQR-Net's errors there."""
    result = compare(
        editing.suggestions.found.outlines, sample.outlines, sample.frame, sample.gsd**2
    )
    wrong = editing.grid.cells_of(
        np.concatenate([result.found[result.fp], result.truth[result.fn]])
    )
    errors = np.bincount(wrong, minlength=len(editing.grid))
    return np.column_stack([workspace.predictions.disagreement(record), errors])


def run(dataset: Path, workspace: Workspace) -> None:
    totals, queues = defaultdict(Counter), defaultdict(list)
    tqr, unet = map(workspace.versions.get, ("tqr", "unet"))
    for sample in read_dataset(dataset):
        record = workspace.scenes.add_in_place([sample.path])
        record = workspace.scenes.update(replace(record, gsd=sample.gsd))
        for version in (tqr, unet):
            workspace.predictions.wait_for(record, version)
        editing = workspace.predictions.edit_context(record, tqr)
        queues[sample.place].append(queue_of(workspace, record, editing, sample))
        corrector = Corrector(editing, sample)
        corrector.correct()
        left = sum(corrector.best(quad)[1] < GOOD_IOU for quad in corrector.quads)
        for place in (sample.place, "all"):
            totals[place].update(corrector.gestures, buildings=len(corrector.quads), left=left)
    for place, counts in sorted(totals.items()):
        buildings, left = counts.pop("buildings"), counts.pop("left")
        mending = (counts.total() - counts["finish"]) / buildings
        print(f"{place}: {mending:.2f} a building besides `finish`; {left} of {buildings} wrong")
        print("   ", {kind: round(count / buildings, 2) for kind, count in counts.items()})
    for place, parts in queues.items():
        doubt, errors = np.concatenate(parts).T
        first = np.argsort(-doubt, kind="stable")[: len(doubt) // 5]
        print(f"{place}: {errors[first].sum() / errors.sum():.0%} of the errors in the first fifth")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(sys.argv[1]), Workspace(Path(scratch)))
