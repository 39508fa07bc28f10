"""Turning outlines into rings of nodes that neighbours share. All is in metres."""

from collections import defaultdict
from collections.abc import Callable
from itertools import groupby

import numpy as np
import shapely

from rooftrace.annotations.exchange.openstreetmap.extract import Key
from rooftrace.engine.outlines.geometry import group_numbers

#: Points nearer than this are one node, and a node as near to a wall is on it.
SAME_SPOT_METRES = 0.04
#: More than rounding to OpenStreetMap's seven decimals can move a node.
_CLEARANCE_METRES = 0.03


class Noder:
    """`positions` starts with OpenStreetMap's nodes, and gains the new ones.

    `untouched` are the buildings that are not rewritten. Their corners are shared, but their walls
    cannot take a new node, so a corner that falls on one is set just clear of it.
    """

    def __init__(
        self, positions: dict[Key, np.ndarray], untouched: np.ndarray, new_key: Callable[[], Key]
    ) -> None:
        self.positions, self._new_key = dict(positions), new_key
        self._untouched = shapely.STRtree(untouched)

    def rings(self, rings: list[shapely.LinearRing], staying: set[Key]) -> list[list[Key]]:
        """Each ring's nodes, without the closing one. A wall takes in the nodes that lie on it:
        other rings' corners, and those of `staying`.
        """
        corners = [shapely.get_coordinates(ring)[:-1] for ring in rings]
        keys = iter(self._nodes_at(np.concatenate([np.empty((0, 2)), *corners])))
        noded = [[next(keys) for _ in ring] for ring in corners]
        candidates = sorted(staying.union(*noded))
        return [_without_repeats(ring) for ring in self._with_nodes_on_walls(noded, candidates)]

    def insert(self, ring: list[Key], node: Key) -> None:
        """Lead the ring's nearest wall through a node."""
        distances = shapely.distance(self._walls(ring), shapely.Point(self.positions[node]))
        ring.insert(int(distances.argmin()) + 1, node)

    def _nodes_at(self, corners: np.ndarray) -> list[Key]:
        points, old = shapely.points(corners), list(self.positions)
        ours, theirs = shapely.STRtree(self._points(old)).query_nearest(
            points, SAME_SPOT_METRES, all_matches=False
        )
        keys = {corner: old[node] for corner, node in zip(ours.tolist(), theirs, strict=True)}
        pairs = shapely.STRtree(points).query(points, "dwithin", SAME_SPOT_METRES)
        spots = group_numbers(len(points), *pairs).tolist()
        key_of_spot = {spots[corner]: key for corner, key in keys.items()}
        for corner, spot in enumerate(spots):
            if spot not in key_of_spot:
                key_of_spot[spot] = key = self._new_key()
                self.positions[key] = self._clear_of_untouched(points[corner])
        return [keys.get(corner, key_of_spot[spot]) for corner, spot in enumerate(spots)]

    def _clear_of_untouched(self, point: shapely.Point) -> np.ndarray:
        near = self._untouched.geometries[self._untouched.query(point, "dwithin", SAME_SPOT_METRES)]
        if len(near):
            edge = shapely.union_all(shapely.buffer(near, _CLEARANCE_METRES)).boundary
            way_out = shapely.shortest_line(edge, point)
            if way_out.length < _CLEARANCE_METRES + SAME_SPOT_METRES:
                return shapely.get_coordinates(way_out)[0]
        return shapely.get_coordinates(point)[0]

    def _with_nodes_on_walls(self, rings: list[list[Key]], nodes: list[Key]) -> list[list[Key]]:
        points = self._points(nodes)
        index = shapely.STRtree(points)
        filled: list[list[Key]] = []
        for ring in rings:
            walls, between, own = self._walls(ring), defaultdict(list), set(ring)
            for wall, node in index.query(walls, "dwithin", SAME_SPOT_METRES).T.tolist():
                if nodes[node] not in own:
                    own.add(nodes[node])
                    between[wall].append((walls[wall].project(points[node]), nodes[node]))
            filled.append([])
            for wall, start in enumerate(ring):
                filled[-1] += [start, *(node for _, node in sorted(between[wall]))]
        return filled

    def _points(self, nodes: list[Key]) -> np.ndarray:
        return shapely.points(np.reshape([self.positions[node] for node in nodes], (-1, 2)))

    def _walls(self, ring: list[Key]) -> np.ndarray:
        corners = np.array([self.positions[node] for node in ring])
        return shapely.linestrings(np.stack([corners, np.roll(corners, -1, axis=0)], axis=1))


def _without_repeats(ring: list[Key]) -> list[Key]:
    nodes = [node for node, _ in groupby(ring)]
    return nodes[:-1] if len(nodes) > 1 and nodes[0] == nodes[-1] else nodes
