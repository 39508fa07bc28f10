"""How far a scene's labelling is, read without loading its buildings."""

import sqlite3
from dataclasses import dataclass

import shapely

from rooftrace.annotations.store.labels import BUILDING, Status
from rooftrace.annotations.store.scene_record import SceneRecord

# SQLite takes the other columns from the row that holds the maximum.
_LATEST_STATES = """
    SELECT status, CASE WHEN status IN (?2, ?3) THEN outline END, MAX(operation)
    FROM changes JOIN operations ON operations.id = operation WHERE scene = ?1 GROUP BY item
"""


@dataclass(frozen=True)
class Progress:
    """A scene's labelled buildings, and the share of its area, in 0-1, with none missing."""

    buildings: int
    complete_share: float

    @classmethod
    def read(cls, connection: sqlite3.Connection, record: SceneRecord) -> "Progress":
        """From the scene's edit log."""
        values = (record.id, Status.DONE, Status.COVERED)
        rows = connection.execute(_LATEST_STATES, values).fetchall()
        complete = shapely.union_all([shapely.from_wkb(area) for _, area, _ in rows if area])
        width, height = record.size
        buildings = sum(status in BUILDING for status, _, _ in rows)
        return cls(buildings, complete.area / (width * height))

    @property
    def percentage(self) -> str:
        """`complete_share` rounded, but never to 0% for some, nor to 100% for less than all."""
        if 0 < self.complete_share < 0.005:
            return "<1%"
        return "99%" if 0.99 < self.complete_share < 0.9999 else f"{self.complete_share:.0%}"
