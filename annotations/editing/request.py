"""An edit as it is sent, and as it meets the labels."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.editing import outlines
from rooftrace.annotations.editing.cells import CELL_PREFIX, Grid
from rooftrace.annotations.editing.suggestions import Suggestions
from rooftrace.annotations.store.edit_log import Clash, EditLog, Stamp
from rooftrace.annotations.store.labels import BUILDING, Item, Labels, Status, outlines_of
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.runtime.errors import RooftraceError


@dataclass(frozen=True)
class Edit:
    """What a person asks for, in scene pixels. Its `kind` is undo, redo or one of `OPERATIONS`."""

    kind: str
    ids: list[str] = field(default_factory=list)
    #: (K, 2): corners, a click, or a stroke.
    points: Any = ()
    #: For `reshape`: each id's new rings, flat or (K, 2).
    rings: list[Any] = field(default_factory=list)
    cell: int = 0
    #: For an edit of a whole cell: the key of the suggestions that were on screen.
    suggestions: str | None = None
    #: For undo and redo: the key of the operation that was named on screen.
    target: str | None = None
    #: For `note`: what it says.
    text: str = ""
    #: For `tag`: each key's new value. An empty one takes the tag off.
    tags: dict[str, str] = field(default_factory=dict)
    #: After a clash: put this in place of what others have done to the same roof.
    overrule: bool = False


@dataclass(frozen=True)
class Request:
    """One edit with the labels as they are now, while no other writer can change them."""

    edit: Edit
    stamp: Stamp
    scene: Scene
    log: EditLog
    labels: Labels
    suggestions: Suggestions

    @property
    def points(self) -> np.ndarray:
        """The edit's (K, 2) points, in metres."""
        return self.edit.points * self.scene.pixel_size

    @property
    def cell_area(self) -> shapely.Polygon:
        """The edit's cell, in scene pixels."""
        return Grid.over(self.scene).area(self.edit.cell)

    def in_metres(self, outline: Any) -> Any:
        """An outline, or an array of them, from scene pixels to metres along the same axes."""
        return shapely.transform(outline, lambda points: points * self.scene.pixel_size)

    def in_pixels(self, outline: shapely.Geometry) -> shapely.Geometry:
        """The reverse of `in_metres`."""
        return shapely.transform(outline, lambda points: points / self.scene.pixel_size)

    def chosen(self) -> list[Item]:
        """The shapes that the edit names."""
        return [self._shape(name) for name in dict.fromkeys(self.edit.ids)]

    def buildings_at(self, area: shapely.Geometry) -> list[Item]:
        """The buildings that touch an area in scene pixels."""
        return [self.labels.buildings[i] for i in self.labels.index.query(area, "intersects")]

    def shapes_at(self, area: shapely.Geometry) -> list[Item]:
        """The buildings and open suggestions that touch an area in scene pixels."""
        return self.buildings_at(area) + self.suggestions.open_in(self.labels, area)

    def new(self, outline: shapely.Geometry, number: int = 0, tags: str | None = None) -> Item:
        """A shape from an outline in metres. The sender can tell its id from the edit's key."""
        return Item(f"{self.stamp.key}-{number}", Status.DRAWN, self._placed(outline), tags=tags)

    def reshaped(self, item: Item, outline: shapely.Geometry) -> Item:
        """`item` with a new outline, given in metres."""
        return replace(item, status=Status.DRAWN, outline=self._placed(outline), score=None)

    def unseen_author(self, items: list[Item]) -> str | None:
        """Who has changed one of `items` without the sender seeing it, if anybody."""
        return next(filter(None, (self.log.unseen_author(i, self.stamp) for i in items)), None)

    def refuse_unseen_changes(self) -> None:
        """Raise if somebody has changed a shape in the edit's cell since the sender saw it."""
        if self.stamp.seen is None:
            return
        area = self.cell_area
        changes = self.log.changes_between(self.stamp.seen, self.labels.revision)
        here = [i for i in changes if not i.id.startswith(CELL_PREFIX) and i.outline & area]
        if author := self.unseen_author(here):
            raise RooftraceError(f"{author} has just changed that cell. Look at it again first.")

    def _shape(self, name: str) -> Item:
        stored = self.labels.items.get(name)
        if stored and stored.status in (*BUILDING, Status.REJECTED, Status.DELETED):
            return stored
        suggestion = self.suggestions.named(name)
        if suggestion is None:
            raise RooftraceError("That shape is no longer there.")
        author = self.unseen_author(self.suggestions.closed_by(self.labels, name))
        if author and not self.edit.overrule:
            raise Clash(f"{author} has already mapped this roof, so your edit was not applied.")
        return suggestion

    def _placed(self, outline: shapely.Geometry) -> shapely.Geometry:
        """In scene pixels, sharing exactly the corners that it all but shares with neighbours."""
        if not outline.area >= outlines.LEAST_AREA_M2:
            raise RooftraceError("That shape is too small to be a building.")
        if not self.scene.frame.intersects(self.in_pixels(outline)):
            raise RooftraceError("That shape lies outside the imagery.")
        near = self.shapes_at(self.in_pixels(outline.envelope.buffer(1)))
        others = self.in_metres(outlines_of([i for i in near if i.id not in self.edit.ids]))
        welded = shapely.transform(outline, lambda points: outlines.welded(points, others))
        return self.in_pixels(welded if welded.is_valid else outline)
