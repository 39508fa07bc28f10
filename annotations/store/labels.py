"""What people have said about one scene, as it stood at one revision."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely


class Status(StrEnum):
    """What an item is. The values are stored, so they never change."""

    #: A model's shape that nobody has judged. Never stored.
    SUGGESTED = "suggested"
    #: A model's shape that a person took as it was.
    ACCEPTED = "accepted"
    DRAWN = "drawn"
    IMPORTED = "imported"
    #: A model's shape that a person says is no building.
    REJECTED = "rejected"
    #: A person's shape, taken away. It says nothing about the ground under it.
    DELETED = "deleted"
    #: An area with no building missing: a finished cell, or what imported labels cover.
    DONE = "done"
    COVERED = "covered"
    #: A cell that a validator has opened again.
    SENT_BACK = "sent back"
    #: A remark pinned to a spot.
    NOTE = "note"
    #: As if it had never been.
    ABSENT = "absent"


BUILDING = (Status.ACCEPTED, Status.DRAWN, Status.IMPORTED)


@dataclass(frozen=True, eq=False, slots=True)
class Item:
    """A shape or an area, in scene pixels."""

    id: str
    status: Status
    outline: shapely.Geometry
    score: float | None = None
    #: As JSON: a building's tags, a cell's mappers and validator, or a note's text and author.
    tags: str | None = None
    #: The operation that last changed it.
    revision: int = 0

    @property
    def attributes(self) -> dict[str, Any]:
        """`tags`, parsed."""
        return json.loads(self.tags or "{}", parse_constant=str)


def outlines_of(items: list[Item] | tuple[Item, ...]) -> np.ndarray:
    """(N,) shapely geometries, in scene pixels."""
    return np.fromiter((item.outline for item in items), dtype=object, count=len(items))


@dataclass(frozen=True, eq=False)
class Labels:
    """Every item of a scene by its id, as it stood after the operation `revision`."""

    revision: int = 0
    items: dict[str, Item] = field(default_factory=dict)

    def having(self, *statuses: Status) -> list[Item]:
        """The items with any of these statuses, oldest first."""
        return [item for item in self.items.values() if item.status in statuses]

    @cached_property
    def buildings(self) -> list[Item]:
        """The accepted, drawn and imported shapes."""
        return self.having(*BUILDING)

    @cached_property
    def outlines(self) -> np.ndarray:
        """(N,) polygons in scene pixels, in the order of `buildings`."""
        return outlines_of(self.buildings)

    @cached_property
    def index(self) -> shapely.STRtree:
        """A spatial index of `outlines`."""
        return shapely.STRtree(self.outlines)

    @cached_property
    def done(self) -> shapely.Geometry:
        """The union of the finished cells, in scene pixels."""
        return _union(tuple(self.having(Status.DONE)))

    @cached_property
    def complete(self) -> shapely.Geometry:
        """Where the truth is whole. Only here is a shape false, or bare ground background."""
        return _union(tuple(self.having(Status.DONE, Status.COVERED)))

    @cached_property
    def accepted_share(self) -> float:
        """How much of the truth is a model's own output, which flatters that model."""
        return len(self.having(Status.ACCEPTED)) / max(len(self.buildings), 1)


@lru_cache(16)
def _union(areas: tuple[Item, ...]) -> shapely.Geometry:
    return shapely.union_all(outlines_of(areas)) if areas else shapely.Polygon()
