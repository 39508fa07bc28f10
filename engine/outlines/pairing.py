"""Pairing two sets of outlines one to one."""

import numpy as np
import shapely

from rooftrace.engine.outlines.geometry import could_share, nearby_pairs
from rooftrace.engine.outlines.intersection_areas import intersection_areas

LEAST_IOU = 0.5


class Links:
    """Every pair of a first and a second outline that overlap enough to match, best first."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        i, j = nearby_pairs(first, second)
        areas = shapely.area(first)[i] + shapely.area(second)[j]
        least = areas * LEAST_IOU / (1 + LEAST_IOU)
        likely, shared = could_share(first[i], second[j], least), np.zeros(len(i))
        shared[likely] = intersection_areas(first[i[likely]], second[j[likely]])
        # GEOS decides where rounding could, so that the pairs are those that other tools find.
        close = np.flatnonzero(np.isclose(shared, least, rtol=1e-6))
        shared[close] = shapely.area(shapely.intersection(first[i[close]], second[j[close]]))
        ious = shared / (areas - shared)
        order = np.lexsort((j, i, ious))[::-1]
        order = order[ious[order] >= LEAST_IOU]
        self.pairs, self.ious = np.column_stack([i, j])[order], ious[order]

    def pair_up(self, allowed: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """(K, 2) indices of one-to-one pairs among the `allowed` links, and their IoU."""
        pairs, ious = self.pairs[allowed], self.ious[allowed]
        chosen = first_come(*pairs.T)
        return pairs[chosen], ious[chosen]


def first_come(i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Boolean over the links i[k]–j[k]: those with both ends still free when their turn comes."""
    chosen = (np.bincount(i)[i] == 1) & (np.bincount(j)[j] == 1)
    used_first, used_second = set(), set()
    for index in np.flatnonzero(~chosen):
        if i[index] not in used_first and j[index] not in used_second:
            used_first.add(i[index])
            used_second.add(j[index])
            chosen[index] = True
    return chosen


def pair_up(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 2) indices of one-to-one pairs at IoU 0.5 or more, best first, and their (K,) IoU."""
    return Links(first, second).pair_up()
