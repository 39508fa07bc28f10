"""Edit operations. The editor, the canvas and the benchmarks all go through `EditContext.apply`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely
import shapely.ops
from shapely import affinity

from rooftrace.annotations.editing.cells import Grid
from rooftrace.annotations.editing.suggestions import Suggestions
from rooftrace.annotations.store.edit_log import Clash, EditLog, Stamp
from rooftrace.annotations.store.labels import BUILDING, Item, Labels, Status, outlines_of
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines import geometry
from rooftrace.engine.runtime.errors import RooftraceError

_LEAST_AREA_M2 = 0.25
_CELL_PREFIX = "cell-"


@dataclass(frozen=True)
class Edit:
    """Coordinates are scene pixels. `OPERATIONS` lists the kinds."""

    kind: str
    ids: list[str] = field(default_factory=list)
    #: Corners, a click, or a stroke.
    points: Any = ()
    #: For `reshape`: each id's new rings.
    rings: list[Any] = field(default_factory=list)
    cell: int = 0


@dataclass(frozen=True)
class EditContext:
    """Everything that an edit of one scene may need."""

    scene: Scene
    log: EditLog
    suggestions: Suggestions
    #: From a hint and the outlines to keep off, to a quad.
    fit: Callable[[np.ndarray, np.ndarray], shapely.Polygon]

    @property
    def grid(self) -> Grid:
        return Grid.over(self.scene)

    def apply(self, edit: Edit, stamp: Stamp) -> list[Item]:
        """Store the edit, and return the items that it changed."""
        if edit.kind in ("undo", "redo"):
            (self.log.undo if edit.kind == "undo" else self.log.redo)(stamp)
            return []
        if edit.kind not in OPERATIONS:
            raise RooftraceError(f"There is no edit called '{edit.kind}'.")
        points = np.array(edit.points, dtype=float).reshape(-1, 2)
        if not np.isfinite(points).all() or not 0 <= edit.cell < len(self.grid):
            raise RooftraceError("That edit lies outside the scene.")
        if edit.kind == "fit":
            # Before the log is locked, because the network takes a moment.
            points = geometry.corners_of(self._fitted(points))
        edit = replace(edit, points=points)
        return self.log.append(
            edit.kind, stamp, lambda labels: OPERATIONS[edit.kind](_Turn(self, labels, edit, stamp))
        )

    def last_changed_cell(self, preferred: int) -> int | None:
        """Where the latest operation took place: `preferred`, if it touched that cell."""
        revision = self.log.labels().revision
        items = self.log.changes_between(revision - 1, revision)
        outlines = outlines_of([i for i in items if i.id.startswith(_CELL_PREFIX)] or items)
        if not len(outlines):
            return None
        touched = shapely.area(outlines & self.grid.area(preferred)).any()
        return preferred if touched else int(self.grid.cells_of(outlines)[0])

    def _fitted(self, hint: np.ndarray) -> shapely.Polygon:
        drawn = shapely.multipoints(hint).convex_hull
        if not self.scene.frame.intersects(drawn):
            raise RooftraceError("That lies outside the imagery.")
        labels = self.log.labels()
        near = labels.outlines[labels.index.query(drawn.buffer(60 / self.scene.gsd))]
        # The shape under the hint is the one being replaced, not a neighbour.
        return self.fit(hint, near[~shapely.intersects(near, drawn.centroid)])


@dataclass(frozen=True)
class _Turn:
    """One edit meeting the labels as they are now."""

    editing: EditContext
    labels: Labels
    edit: Edit
    stamp: Stamp

    def chosen(self) -> list[Item]:
        return [self._shape(name) for name in dict.fromkeys(self.edit.ids)]

    def _shape(self, name: str) -> Item:
        stored = self.labels.items.get(name)
        if stored and stored.status in (*BUILDING, Status.REJECTED, Status.DELETED):
            return stored
        suggestions = self.editing.suggestions
        position = suggestions.position_of(name)
        if position is None:
            raise RooftraceError("That shape is no longer there.")
        if self.stamp.seen is not None and not suggestions.open_mask(self.labels)[position]:
            author = self.editing.log.last_changed_by(
                suggestions.settlers(self.labels, position)[0]
            )
            if author != self.stamp.author:
                raise Clash(f"{author} has already mapped this roof, so your edit was not applied.")
        return suggestions.item(position)

    def touching(self, area: shapely.Geometry) -> list[Item]:
        """Buildings and open suggestions."""
        stored = [self.labels.buildings[i] for i in self.labels.index.query(area, "intersects")]
        return stored + self.editing.suggestions.open_in(self.labels, area)

    def new(
        self, outline: shapely.Geometry, number: int = 0, status: Status = Status.DRAWN
    ) -> Item:
        """Its id follows from the edit's key, so the sender can name it before the answer."""
        return Item(f"{self.stamp.key}-{number}", status, self.checked(outline))

    def reshaped(self, item: Item, outline: shapely.Geometry) -> Item:
        return replace(item, status=Status.DRAWN, outline=self.checked(outline), score=None)

    def on_ground(
        self, change: Callable[[shapely.Geometry], shapely.Geometry], outline: shapely.Geometry
    ) -> shapely.Geometry:
        """Apply `change` in metres. Where pixels are not square, only there are angles true."""
        size = np.array(self.editing.scene.pixel_size)
        changed = change(shapely.transform(outline, lambda points: points * size))
        return shapely.transform(changed, lambda points: points / size)

    def checked(self, outline: shapely.Geometry) -> shapely.Geometry:
        scene = self.editing.scene
        if not outline.area * scene.pixel_area >= _LEAST_AREA_M2:
            raise RooftraceError("That shape is too small to be a building.")
        if not scene.frame.intersects(outline):
            raise RooftraceError("That shape lies outside the imagery.")
        return outline


def _draw(turn: _Turn, status: Status = Status.DRAWN) -> list[Item]:
    """A quad from four corners in any order. It replaces the buildings that it lies on."""
    corners = turn.edit.points
    if len(corners) != 4:
        raise RooftraceError("A quad needs four corners.")
    quad = turn.new(shapely.Polygon(geometry.order_corners(corners[None])[0]), status=status)
    if not quad.outline.is_valid:
        raise RooftraceError("Those corners do not make a quad.")
    under = [item for item in turn.touching(quad.outline) if item.status in BUILDING]
    return [quad] + [
        replace(item, status=Status.DELETED)
        for item in under
        if (item.outline & quad.outline).area > 0.5 * min(item.outline.area, quad.outline.area)
    ]


def _reshape(turn: _Turn) -> list[Item]:
    if not all(np.isfinite(ring).all() for rings in turn.edit.rings for ring in rings):
        raise RooftraceError("That shape lies outside the imagery.")
    pairs = zip(turn.chosen(), turn.edit.rings, strict=True)
    return [turn.reshaped(item, geometry.from_rings(rings)) for item, rings in pairs]


def _accepted(items: list[Item]) -> list[Item]:
    judged = (Status.SUGGESTED, Status.REJECTED)
    return [replace(item, status=Status.ACCEPTED) for item in items if item.status in judged]


def _removed(items: list[Item]) -> list[Item]:
    """Only a model's own shape is remembered as no building; a person's may be a slip."""
    from_model = (Status.SUGGESTED, Status.ACCEPTED)
    return [
        replace(item, status=Status.REJECTED if item.status in from_model else Status.DELETED)
        for item in items
        if item.status in (Status.SUGGESTED, *BUILDING)
    ]


def _strike(turn: _Turn) -> list[Item]:
    """Remove what a stroke crosses. Shapes that it only grazes stay."""
    points = turn.edit.points
    stroke = (
        shapely.LineString(points) if np.ptp(points, axis=0).any() else shapely.Point(points[0])
    )
    crossed = [
        item
        for item in turn.touching(stroke)
        if (item.outline & stroke).length >= min(0.4 * item.outline.area**0.5, 0.6 * stroke.length)
    ]
    if not crossed:
        raise RooftraceError("That stroke crosses no shape.")
    return _removed(crossed)


def _square(turn: _Turn) -> list[Item]:
    return [turn.reshaped(s, turn.on_ground(geometry.square_up, s.outline)) for s in turn.chosen()]


def _duplicate(turn: _Turn) -> list[Item]:
    shapes = turn.chosen()
    left, _, right, _ = shapely.total_bounds(outlines_of(shapes))
    step = (right - left) * (1 if right + (right - left) / 2 < turn.editing.scene.width else -1)
    return [turn.new(affinity.translate(item.outline, step), n) for n, item in enumerate(shapes)]


def _split(turn: _Turn) -> list[Item]:
    """Cut one shape along the line through two points."""
    shapes, points = turn.chosen(), turn.edit.points
    if len(shapes) != 1 or len(points) != 2 or not np.ptp(points, axis=0).any():
        raise RooftraceError("Select one shape, then click two points across it.")
    along = points[1] - points[0]
    reach = along / np.hypot(*along) * shapes[0].outline.length
    cut = shapely.LineString([points[0] - reach, points[1] + reach])
    first, *rest = shapely.ops.split(shapes[0].outline, cut).geoms
    if not rest:
        raise RooftraceError("That line does not cross the shape.")
    return [turn.reshaped(shapes[0], first), *(turn.new(part, n) for n, part in enumerate(rest))]


def _merge(turn: _Turn) -> list[Item]:
    shapes = turn.chosen()
    if len(shapes) < 2:
        raise RooftraceError("Select two or more shapes to merge: hold Shift and click.")
    whole = shapely.union_all(outlines_of(shapes))
    quad = turn.on_ground(lambda area: shapely.Polygon(geometry.quad_of(area)), whole)
    return [
        turn.reshaped(shapes[0], quad),
        *(replace(s, status=Status.DELETED) for s in shapes[1:]),
    ]


def _accept_rest(turn: _Turn) -> list[Item]:
    return _accepted(turn.touching(turn.editing.grid.area(turn.edit.cell)))


def _finish(turn: _Turn) -> list[Item]:
    """Mark a cell done. What is still suggested is accepted, or it would count as bare ground."""
    area = turn.editing.grid.area(turn.edit.cell)
    name = _CELL_PREFIX + "-".join(f"{edge:.0f}" for edge in area.bounds)
    return [*_accept_rest(turn), Item(name, Status.DONE, area)]


def _reopen(turn: _Turn) -> list[Item]:
    area = turn.editing.grid.area(turn.edit.cell)
    done = turn.labels.having(Status.DONE)
    return [replace(item, status=Status.ABSENT) for item in done if (item.outline & area).area > 0]


OPERATIONS: dict[str, Callable[[_Turn], list[Item]]] = {
    "draw": _draw,
    "fit": lambda turn: _draw(turn, Status.ACCEPTED),
    "reshape": _reshape,
    "accept": lambda turn: _accepted(turn.chosen()),
    "remove": lambda turn: _removed(turn.chosen()),
    "strike": _strike,
    "square": _square,
    "duplicate": _duplicate,
    "split": _split,
    "merge": _merge,
    "accept-rest": _accept_rest,
    "finish": _finish,
    "reopen": _reopen,
}
