"""Where a version is current. One adapted to a place is worse elsewhere, so it stays near there."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely

from rooftrace.annotations.store.identity import Footprint
from rooftrace.annotations.store.scene_record import SceneRecord

NEAR_KM = 5
_KM_IN_A_DEGREE = 111.2


@dataclass(frozen=True)
class Scope:
    """Some scenes, and all that lie within `NEAR_KM` of them."""

    #: By the scenes' ids. Kept here, so that the ground stays when a scene is removed.
    footprints: dict[str, Footprint]

    @classmethod
    def of(cls, records: Iterable[SceneRecord]) -> "Scope":
        """The scope around these scenes."""
        return cls({record.id: record.footprint for record in records})

    @classmethod
    def from_json(cls, text: str) -> "Scope":
        """The inverse of `to_json`."""
        return cls(json.loads(text))

    def to_json(self) -> str:
        """As the database stores it."""
        return json.dumps(self.footprints)

    def covers(self, record: SceneRecord) -> bool:
        """Whether the scene is one of these or near one. With no georeference, it is near none."""
        if record.id in self.footprints:
            return True
        located = [footprint for footprint in self.footprints.values() if footprint]
        if not record.footprint or not located:
            return False
        origin = np.array(record.footprint[0])
        own, *others = _in_kilometres(np.array([record.footprint, *located]), origin)
        return bool(shapely.dwithin(own, others, NEAR_KM).any())


def _in_kilometres(corners: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N,) polygons on a flat map about `origin`, from (N, 4, 2) longitudes and latitudes."""
    # Each is unwrapped about its own first corner, so that no meridian tears it.
    first = corners[:, :1]
    offsets = _wrapped(first - origin) + _wrapped(corners - first)
    scale = _KM_IN_A_DEGREE * np.array([np.cos(np.radians(origin[1])), 1])
    return shapely.polygons(offsets * scale)


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180
