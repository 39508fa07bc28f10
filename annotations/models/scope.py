"""Where a version is current. One adapted to a place is worse elsewhere, so it stays near there."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy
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
    @lru_cache(4096)
    def from_json(cls, text: str) -> "Scope":
        """The inverse of `to_json`."""
        return cls(json.loads(text))

    def to_json(self) -> str:
        """As the database stores it."""
        return json.dumps(self.footprints)

    def covered(self, scenes: "SceneIndex") -> Iterator[SceneRecord]:
        """Those that are among these scenes or near one. With no georeference, none is near."""
        yield from (scenes.by_id[key] for key in self.footprints if key in scenes.by_id)
        located = [footprint for footprint in self.footprints.values() if footprint]
        for record, nearby in scenes.maybe_near(located):
            if record.id not in self.footprints:
                origin = np.array(record.footprint[0])
                own, *others = _in_kilometres(np.array([record.footprint, *nearby]), origin)
                if shapely.dwithin(own, others, NEAR_KM).any():
                    yield record


class SceneIndex:
    """Some scenes, arranged so that a scope finds its own among thousands without trying each."""

    def __init__(self, records: Sequence[SceneRecord]) -> None:
        self.by_id = {record.id: record for record in records}
        self._located = [record for record in records if record.footprint]
        self._kept = np.ones(len(self._located), bool)

    def remove(self, records: Iterable[SceneRecord]) -> None:
        """Leave these scenes out from now on."""
        for record in records:
            del self.by_id[record.id]
        self._kept = np.array([record.id in self.by_id for record in self._located], bool)

    def maybe_near(
        self, footprints: list[Footprint]
    ) -> Iterator[tuple[SceneRecord, list[Footprint]]]:
        """Each scene that may be near some of the `footprints`, with those."""
        if not footprints or not self._located:
            return
        (centres, radii), (other_centres, other_radii) = self._balls, _balls_around(footprints)
        gaps = scipy.spatial.distance.cdist(centres, other_centres) - radii[:, None] - other_radii
        close = gaps < 1.1 * NEAR_KM
        for index in np.flatnonzero(close.any(axis=1) & self._kept):
            yield self._located[index], [footprints[i] for i in np.flatnonzero(close[index])]

    @cached_property
    def _balls(self) -> tuple[np.ndarray, np.ndarray]:
        return _balls_around([record.footprint for record in self._located])


def _balls_around(footprints: list[Footprint]) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) centres and (N,) radii in km, about the Earth's centre, that enclose the corners."""
    longitude, latitude = np.moveaxis(np.radians(footprints), -1, 0)
    x, y = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude)
    corners = np.degrees(_KM_IN_A_DEGREE) * np.stack([x, y, np.sin(latitude)], axis=-1)
    centres = corners.mean(axis=1)
    return centres, np.linalg.norm(corners - centres[:, None], axis=-1).max(axis=1)


def _in_kilometres(corners: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(N,) polygons on a flat map about `origin`, from (N, 4, 2) longitudes and latitudes."""
    # Each is unwrapped about its own first corner, so that no meridian tears it.
    first = corners[:, :1]
    offsets = _wrapped(first - origin) + _wrapped(corners - first)
    scale = _KM_IN_A_DEGREE * np.array([np.cos(np.radians(origin[1])), 1])
    return shapely.polygons(offsets * scale)


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180
