"""Counting buildings by zone."""

import numpy as np
import shapely

#: The zone of a building that lies in none.
NO_ZONE = -1


def zones_of(centres: np.ndarray, zones: np.ndarray) -> np.ndarray:
    """(N,) the one zone of each of (N, 2) centres: of several, the smallest, and then the first."""
    order = np.argsort(shapely.area(zones), kind="stable")
    ranks, points = shapely.STRtree(shapely.points(centres)).query(zones[order], "intersects")
    best = np.full(len(centres), len(zones))
    np.minimum.at(best, points, ranks)
    return np.append(order, NO_ZONE)[best]


def add_up(
    zones: np.ndarray, kinds: np.ndarray, areas: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Counts and summed areas, by zone and kind, from each building's (N,) indices and area."""
    counts, sums, inside = np.zeros(shape, int), np.zeros(shape), zones != NO_ZONE
    np.add.at(counts, (zones[inside], kinds[inside]), 1)
    np.add.at(sums, (zones[inside], kinds[inside]), areas[inside])
    return counts, sums
