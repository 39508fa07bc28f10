"""A model's shapes, as far as people's work leaves them open."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from rooftrace.annotations.store.labels import BUILDING, Item, Labels, Status, outlines_of
from rooftrace.engine.outlines.buildings import Buildings


class Suggestions:
    """`key` names the prediction; it makes the ids, which are the same for everybody."""

    def __init__(self, key: str, found: Buildings, threshold: float) -> None:
        self.key, self.found = key, found.above(threshold)
        self.ids = [f"{key}-{position}" for position in range(len(self.found))]
        self._position = {name: position for position, name in enumerate(self.ids)}
        self._index = shapely.STRtree(self.found.outlines)
        self._settled_by: dict[tuple[str, int], list[int]] = {}
        self._open: WeakKeyDictionary[Labels, np.ndarray] = WeakKeyDictionary()

    def item(self, position: int) -> Item:
        outline, score = self.found.outlines[position], float(self.found.scores[position])
        return Item(self.ids[position], Status.SUGGESTED, outline, score)

    def position_of(self, name: str) -> int | None:
        return self._position.get(name)

    def open_mask(self, labels: Labels) -> np.ndarray:
        """True for each suggestion that still waits for a person."""
        if labels not in self._open:
            settled = self._settled_by
            items = labels.having(*BUILDING, Status.REJECTED, Status.DELETED, Status.DONE)
            self._learn([item for item in items if (item.id, item.revision) not in settled])
            waiting = np.ones(len(self.ids), dtype=bool)
            waiting[[at for item in items for at in settled[item.id, item.revision]]] = False
            self._open[labels] = waiting
        return self._open[labels]

    def open_at(self, labels: Labels, area: shapely.Geometry) -> np.ndarray:
        """The positions of the open suggestions that touch `area`."""
        touched = np.sort(self._index.query(area, "intersects"))
        return touched[self.open_mask(labels)[touched]]

    def open_in(self, labels: Labels, area: shapely.Geometry) -> list[Item]:
        return [self.item(position) for position in self.open_at(labels, area)]

    def settlers(self, labels: Labels, position: int) -> list[Item]:
        """The stored items that close one suggestion."""
        self.open_mask(labels)
        items = labels.items.values()
        return [i for i in items if position in self._settled_by.get((i.id, i.revision), ())]

    def _learn(self, items: list[Item]) -> None:
        outlines = outlines_of(items)
        ours, theirs = self._index.query(outlines)
        shared = shapely.area(outlines[ours] & self.found.outlines[theirs])
        areas = shapely.area(outlines)[ours], shapely.area(self.found.outlines[theirs])
        is_building = np.array([item.status in BUILDING for item in items], dtype=bool)[ours]
        # A roof is mapped once, so a building closes whatever lies on it. A refusal or a done
        # cell closes only what lies mostly within it.
        settles = np.where(is_building, shared > 0.45 * np.minimum(*areas), shared > 0.6 * areas[1])
        closed = defaultdict(list)
        for item, position in zip(ours[settles].tolist(), theirs[settles].tolist(), strict=True):
            closed[item].append(position)
        for index, item in enumerate(items):
            itself = [self._position[item.id]] if item.id in self._position else []
            self._settled_by[item.id, item.revision] = closed[index] + itself
