"""The areas that pairs of outlines share, in NumPy where that is quicker than GEOS.

A vertical line meets a ring's leftward and rightward sides in turn. So the length of it that two
rings share is half the sum, over each pair of their sides, of the gap between the two sides, added
if they run opposite ways and subtracted if not. Integrating that along x gives the area.
"""

import numpy as np
import shapely

# The work grows with the product of the two numbers of sides. Beyond this, GEOS is quicker.
_MOST_PAIRS_OF_SIDES = 150
_PAIRS_AT_ONCE = 1000


def intersection_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(N,) the area that each of N valid outlines shares with its partner, to rounding error."""
    sides = np.column_stack([_sides_of_plain_rings(first), _sides_of_plain_rings(second)])
    is_quick = (sides.min(axis=1) > 0) & (sides.prod(axis=1) <= _MOST_PAIRS_OF_SIDES)
    areas = np.empty(len(first))
    areas[~is_quick] = shapely.area(shapely.intersection(first[~is_quick], second[~is_quick]))
    kinds = sides[:, 0] * _MOST_PAIRS_OF_SIDES + sides[:, 1]
    for kind in np.unique(kinds[is_quick]):
        alike = np.flatnonzero(is_quick & (kinds == kind))
        for start in range(0, len(alike), _PAIRS_AT_ONCE):
            batch = alike[start : start + _PAIRS_AT_ONCE]
            areas[batch] = _shared_by_rings(_rings(first[batch]), _rings(second[batch]))
    return areas


def _sides_of_plain_rings(outlines: np.ndarray) -> np.ndarray:
    """(N,) each outline's number of sides; 0 if it is empty, or has holes or several parts."""
    is_polygon = shapely.get_type_id(outlines) == shapely.GeometryType.POLYGON
    is_plain = is_polygon & (shapely.get_num_interior_rings(outlines) == 0)
    return np.where(is_plain, shapely.get_num_coordinates(outlines) - 1, 0).clip(min=0)


def _rings(outlines: np.ndarray) -> np.ndarray:
    """(2, K + 1, N): x and y of the closed rings of N outlines with K sides each."""
    return shapely.get_coordinates(outlines).reshape(len(outlines), -1, 2).T.copy()


def _shared_by_rings(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Below, the axes are the first's side, the second's side, and the pair.
    (xa, ya), (xb, yb) = first[:, :, None], second[:, None]
    run_a, run_b = np.diff(xa, axis=0), np.diff(xb, axis=1)
    slope_a = np.diff(ya, axis=0) / np.where(run_a == 0, np.inf, run_a)
    slope_b = np.diff(yb, axis=1) / np.where(run_b == 0, np.inf, run_b)
    left = np.maximum(np.minimum(xa[:-1], xa[1:]), np.minimum(xb[:, :-1], xb[:, 1:]))
    right = np.minimum(np.maximum(xa[:-1], xa[1:]), np.maximum(xb[:, :-1], xb[:, 1:]))
    width = (right - left).clip(min=0)
    left_gap = ya[:-1] + slope_a * (left - xa[:-1]) - yb[:, :-1] - slope_b * (left - xb[:, :-1])
    right_gap = left_gap + (slope_a - slope_b) * width
    # Two sides enclose a trapezium or, where they cross, two triangles.
    gaps = np.abs(left_gap) + np.abs(right_gap)
    crossing = (left_gap * right_gap).clip(max=0) / np.where(gaps == 0, 1, gaps)
    between = width * (gaps / 2 + crossing)
    return np.abs((between * np.sign(run_a) * np.sign(run_b)).sum(axis=(0, 1))) / 2
