"""Faults that OpenStreetMap's validators would find in a scene's buildings, and mending them."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import shapely

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.editing.tagging import OSM_ID_KEYS
from rooftrace.annotations.store.edit_log import EditLog, Stamp
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.outlines.geometry import overlaps, polygonal
from rooftrace.engine.outlines.rings import Rings
from rooftrace.engine.outlines.squaring import square_drawn
from rooftrace.engine.runtime.errors import RooftraceError

_TINY_M2 = 2
_SLIVER_METRES = 0.8
#: Thinner than this, an overlap is a wall that both share.
_HAIRLINE_METRES = 0.02
#: An overlap of more than this share of a building is for a person to settle.
_MOST_TRIMMED_SHARE = 0.2
#: The range, in degrees off a right angle, in which JOSM remarks on a corner.
_NEARLY_SQUARE = (1, 10)
_MOST_SQUARING_METRES = 1.0


class Check(StrEnum):
    """What is wrong, the gravest first."""

    OVERLAP = "Overlaps another building"
    TINY = "Tiny shape"
    SLIVER = "Sliver"
    NEARLY_SQUARE = "Nearly square corner"
    CUT = "Cut by the edge of the imagery"
    UNSEEN = "Suggestion that nobody has looked at"


@dataclass(frozen=True)
class Fault:
    """One shape's fault. `mended` is the shape put right, where that takes no judgement."""

    check: Check
    item: Item
    mended: Item | None = None


def find_faults(editing: EditContext, labels: Labels, truncated: np.ndarray) -> list[Fault]:
    """In the order of `Check`. `truncated` is (N,) bool over the labels' buildings.

    OpenStreetMap's own buildings count only as neighbours, until somebody reshapes them.
    """
    shapes = _Shapes(labels, editing.log, np.array(editing.scene.pixel_size))
    ours = np.flatnonzero(shapes.is_ours)
    tiny = shapely.area(shapes.metres[ours]) < _TINY_M2
    thin = shapely.is_empty(shapely.buffer(shapes.metres[ours], -_SLIVER_METRES / 2)) & ~tiny
    skewed = ours[~tiny & ~thin & _has_nearly_square_corner(shapes.metres[ours])]
    unseen = editing.suggestions.open_in(labels, editing.scene.frame)
    return [
        *shapes.overlapping(),
        *(Fault(Check.TINY, labels.buildings[index]) for index in ours[tiny]),
        *(Fault(Check.SLIVER, labels.buildings[index]) for index in ours[thin]),
        *(Fault(Check.NEARLY_SQUARE, labels.buildings[i], shapes.squared(i)) for i in skewed),
        *(Fault(Check.CUT, labels.buildings[index]) for index in ours[truncated[ours]]),
        *(Fault(Check.UNSEEN, item) for item in unseen),
    ]


def mend(log: EditLog, faults: list[Fault], stamp: Stamp) -> int:
    """Store the mended shapes as one step, and return how many there were."""
    # Of one shape's faults the gravest: its others have to be looked for afresh.
    first = {fault.item.id: fault for fault in reversed(faults) if fault.mended}

    def decide(labels: Labels) -> list[Item]:
        if any(labels.items[name].revision != f.item.revision for name, f in first.items()):
            raise RooftraceError("Those shapes have changed since they were checked. Look again.")
        return [fault.mended for fault in first.values() if fault.mended]

    return len(log.append("mending", replace(stamp, origin="checks: faulty shapes"), decide))


def _imported_outlines(log: EditLog) -> dict[str, shapely.Geometry]:
    """By id, the outline that each shape had until somebody first edited it after its import."""
    return {
        name: change.item.outline
        for name, history in log.histories("kind", "import").items()
        for change in history
        if change.item.status == Status.IMPORTED
    }


class _Shapes:
    """A scene's buildings, with their outlines in metres."""

    def __init__(self, labels: Labels, log: EditLog, scale: np.ndarray) -> None:
        self._items, self._scale = labels.buildings, scale
        self.metres = shapely.transform(outlines_of(self._items), lambda points: points * scale)
        self._index = shapely.STRtree(self.metres)
        self._from_osm = [not set(OSM_ID_KEYS).isdisjoint(i.attributes) for i in self._items]
        imported = _imported_outlines(log) if any(self._from_osm) else {}
        self.is_ours = [
            not from_osm or item.outline != imported.get(item.id)
            for item, from_osm in zip(self._items, self._from_osm, strict=True)
        ]

    def overlapping(self) -> list[Fault]:
        """Of each pair, the one that gives way: ours, new rather than edited, then the later."""

        def readiness(index: int) -> tuple[bool, bool, int]:
            return self.is_ours[index], not self._from_osm[index], self._items[index].revision

        under: dict[int, list[int]] = {}
        for pair in zip(*overlaps(self.metres)[:2], strict=True):
            stays, gives_way = sorted(pair, key=readiness)
            shared = self.metres[stays] & self.metres[gives_way]
            if self.is_ours[gives_way] and not shared.buffer(-_HAIRLINE_METRES / 2).is_empty:
                under.setdefault(gives_way, []).append(stays)
        return [
            Fault(Check.OVERLAP, self._items[index], self._trimmed(index, others))
            for index, others in under.items()
        ]

    def squared(self, index: int) -> Item | None:
        """None if that would move a shared wall, go far, or come near a neighbour."""
        before = self.metres[index]
        after = square_drawn(before)
        reach = 2 * _MOST_SQUARING_METRES
        near = self.metres[[i for i in self._index.query(before, "dwithin", reach) if i != index]]
        moves = before.hausdorff_distance(after)
        # A neighbour that is squared in the same step may come as far this way.
        is_free = (shapely.distance(near, before) > 2 * moves + _HAIRLINE_METRES).all()
        is_right = not _has_nearly_square_corner(np.array([after]))[0]
        is_safe = is_free and is_right and moves < _MOST_SQUARING_METRES
        return self._with_outline(index, after) if is_safe else None

    def _trimmed(self, index: int, others: list[int]) -> Item | None:
        before = self.metres[index]
        after = polygonal(np.array([before - shapely.union_all(self.metres[others])]))[0]
        is_whole = after.geom_type == "Polygon" and len(after.interiors) <= _courtyards(before)
        is_slight = after.area > (1 - _MOST_TRIMMED_SHARE) * before.area
        return self._with_outline(index, after) if is_whole and is_slight else None

    def _with_outline(self, index: int, metres: shapely.Geometry) -> Item:
        outline = shapely.transform(metres, lambda points: points / self._scale)
        return replace(self._items[index], status=Status.DRAWN, outline=outline, score=None)


def _courtyards(outline: shapely.Geometry) -> int:
    return int(shapely.get_num_interior_rings(shapely.get_parts(outline)).sum())


def _has_nearly_square_corner(outlines: np.ndarray) -> np.ndarray:
    """(N,) bool for (N,) outlines in metres."""
    parts, owners = shapely.get_parts(outlines, return_index=True)
    rings = Rings.of(parts)
    turns = np.degrees(np.abs(np.angle(rings.sides * np.conj(rings.sides[rings.preceding]))))
    least, most = _NEARLY_SQUARE
    is_near = (np.abs(turns - 90) > least) & (np.abs(turns - 90) < most)
    return np.isin(np.arange(len(outlines)), owners[rings.owner_of_point[is_near]])
