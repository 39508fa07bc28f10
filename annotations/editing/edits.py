"""Applying edits. The editor, the canvas and the benchmarks all go through `EditContext.apply`."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from rooftrace.annotations.editing.cells import CELL_PREFIX, Grid
from rooftrace.annotations.editing.fitting import Fitter
from rooftrace.annotations.editing.operations import OPERATIONS, overruled
from rooftrace.annotations.editing.request import Edit, Request
from rooftrace.annotations.editing.suggestions import Suggestions
from rooftrace.annotations.store.edit_log import EditLog, Stamp
from rooftrace.annotations.store.labels import Item, Labels, outlines_of
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.errors import RooftraceError

_NEIGHBOURHOOD_METRES = 60


@dataclass(frozen=True)
class EditContext:
    """Everything that an edit of one scene may need."""

    scene: Scene
    log: EditLog
    suggestions: Suggestions
    fitter: Fitter

    @property
    def grid(self) -> Grid:
        """The scene's cells."""
        return Grid.over(self.scene)

    def apply(self, edit: Edit, stamp: Stamp) -> list[Item]:
        """Store the edit, and return the items that it changed, as they now stand."""
        if edit.kind == "undo":
            return self.log.undo(stamp, edit.target)
        if edit.kind == "redo":
            return self.log.redo(stamp, edit.target)
        edit = self._checked(edit)
        if edit.kind in ("fit", "wing"):
            # Before the log is locked, because the network takes a moment.
            outline = self._fitted(edit.points) if edit.kind == "fit" else self._winged(edit, stamp)
            edit = replace(edit, rings=rings_of(np.array([outline]), 6))

        def decide(labels: Labels) -> list[Item]:
            request = self._request(edit, stamp, labels)
            items = OPERATIONS[edit.kind].apply(request)
            return items + overruled(request, items) if edit.overrule else items

        return self.log.append(
            edit.kind, replace(stamp, seen=None) if edit.overrule else stamp, decide
        )

    def cell_of(self, items: list[Item], preferred: int) -> int:
        """Where an operation that changed `items` took place: `preferred`, if it touched that."""
        cells = [item for item in items if item.id.startswith(CELL_PREFIX)]
        outlines = outlines_of(cells or items)
        if not items or shapely.area(outlines & self.grid.area(preferred)).any():
            return preferred
        return int(self.grid.cells_of(outlines[:1])[0])

    def _request(self, edit: Edit, stamp: Stamp, labels: Labels) -> Request:
        return Request(edit, stamp, self.scene, self.log, labels, self.suggestions)

    def _checked(self, edit: Edit) -> Edit:
        if edit.kind not in OPERATIONS:
            raise RooftraceError(f"There is no edit called '{edit.kind}'.")
        points = np.array(edit.points, dtype=float).reshape(-1, 2)
        numbers = [points, *(ring for rings in edit.rings for ring in rings)]
        is_finite = all(np.isfinite(each).all() for each in numbers)
        if not is_finite or not 0 <= edit.cell < len(self.grid):
            raise RooftraceError("That edit lies outside the scene.")
        return replace(edit, points=points)

    def _fitted(self, hint: np.ndarray) -> shapely.Polygon:
        drawn = shapely.multipoints(hint).convex_hull
        if not self.scene.frame.intersects(drawn):
            raise RooftraceError("That lies outside the imagery.")
        outline = self.fitter.footprint(hint, self._neighbours(drawn.centroid))
        if outline is None:
            raise RooftraceError("The model sees no roof here. If there is one, draw it.")
        return outline

    def _winged(self, edit: Edit, stamp: Stamp) -> shapely.Polygon:
        shapes = self._request(edit, stamp, self.log.labels()).chosen()
        if len(shapes) != 1 or len(edit.points) != 1:
            raise RooftraceError("Select one shape, then click the wing to add or take off.")
        outline = shapes[0].outline
        changed = self.fitter.wing(
            outline, edit.points[0], self._neighbours(outline.point_on_surface())
        )
        if changed is None:
            raise RooftraceError("There is no wing here to add or take off.")
        return changed

    def _neighbours(self, point: shapely.Point) -> np.ndarray:
        """The buildings around a point. One under it is being replaced, and is no neighbour."""
        labels = self.log.labels()
        reach = _NEIGHBOURHOOD_METRES / self.scene.gsd
        near = labels.outlines[labels.index.query(point.buffer(reach))]
        return near[~shapely.intersects(near, point)]
