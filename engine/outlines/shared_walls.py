"""Making neighbours share their walls, vertex for vertex, so that no two outlines overlap.

Their walls are aligned first. Where outlines then still overlap, the better one keeps the ground,
and each gets a vertex wherever a neighbour's corner meets its wall. Lengths are in pixels of about
0.3 m.
"""

from collections.abc import Iterator

import numpy as np
import shapely

from rooftrace.engine.outlines.aligning import TOUCHING, align
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import group_numbers, largest_parts, nearby_pairs, polygonal

# Nearer vertices become one. It is many times the rounding of OpenStreetMap's coordinates.
_WELD = 1.2
# A vertex this near a wall is meant to be on it.
_HAIR = 0.05
_LEAST_KEPT_SHARE = 0.5
_BATCH = 4000


def share_walls(found: Buildings, frame: shapely.Polygon) -> np.ndarray:
    """(N,) polygons that do not overlap, and have the same vertices wherever they touch.

    That holds for any choice among them too, such as a threshold's. They are cut to `frame`, the
    imagery's edge. One that loses most of its area to better ones comes back empty.
    """
    outlines = found.outlines.copy()
    for batch, pairs in _batches(outlines, TOUCHING):
        outlines[batch] = align(outlines[batch], pairs, found.scores[batch] ** 2, frame)
    # Welding moves both outlines of a pair.
    for batch, pairs in _batches(outlines, 2 * _WELD):
        close = batch[np.unique(pairs)]
        best_first = close[np.argsort(-found.scores[close], kind="stable")]
        outlines[best_first] = _without_overlaps(outlines[best_first])
    return outlines


def fit_against(
    outline: shapely.Polygon, neighbours: np.ndarray, frame: shapely.Polygon
) -> shapely.Polygon:
    """The outline with its walls on those of (N,) neighbours, which stay as they are.

    It is cut to `frame`, the imagery's edge, and may come back empty.
    """
    parts = shapely.get_parts(neighbours[shapely.dwithin(neighbours, outline, TOUCHING)])
    trust = np.append(1, np.full(len(parts), np.inf))
    outlines = np.append(outline, parts)
    aligned = align(outlines, _neighbours(outlines, TOUCHING), trust, frame)
    rest = aligned[0] - shapely.union_all(parts)
    # Opening it removes the slivers that are left between neighbours.
    body = rest.buffer(-_WELD, join_style="mitre").buffer(_WELD, join_style="mitre")
    return largest_parts(np.array([body.simplify(_WELD / 2)]))[0]


def _batches(outlines: np.ndarray, reach: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indices in batches of whole blocks, and each batch's own `_neighbours`.

    No block comes within `reach` of another, so they can be done apart, which keeps memory flat.
    """
    if not len(outlines):
        return
    pairs = _neighbours(outlines, reach)
    blocks = group_numbers(len(outlines), *pairs)
    batch_of = (np.cumsum(np.bincount(blocks)) // _BATCH)[blocks]
    for number in np.unique(batch_of):
        batch = np.flatnonzero(batch_of == number)
        yield batch, np.searchsorted(batch, pairs[:, batch_of[pairs[0]] == number])


def _neighbours(outlines: np.ndarray, reach: float) -> np.ndarray:
    """(2, K) indices of the pairs that come within `reach`, each once."""
    boxes = shapely.box(*(shapely.bounds(outlines) + np.array([-1, -1, 1, 1]) * reach / 2).T)
    pairs = nearby_pairs(boxes)
    return pairs[:, shapely.dwithin(*outlines[pairs], reach)]


def _without_overlaps(outlines: np.ndarray) -> np.ndarray:
    """A valid coverage, in which the earlier of two outlines keeps the ground that they share."""
    if not len(outlines):
        return outlines
    cleaned = shapely.coverage_clean(
        outlines, gap_width=TOUCHING, snapping_distance=_WELD, merge_strategy="min_index"
    )
    cleaned = largest_parts(polygonal(cleaned))
    cleaned[shapely.area(cleaned) < _LEAST_KEPT_SHARE * shapely.area(outlines)] = shapely.Polygon()
    return _mended(cleaned)


def _mended(outlines: np.ndarray) -> np.ndarray:
    """Cleaning leaves about one outline in 10,000 with a wall that misses a neighbour's vertex."""
    faulty = ~shapely.is_empty(shapely.coverage_invalid_edges(outlines, gap_width=_HAIR))
    for index in np.flatnonzero(faulty):
        near = shapely.dwithin(outlines, outlines[index], _HAIR)
        near[index] = False
        others = shapely.geometrycollections(outlines[near])
        outlines[index] = shapely.snap(outlines[index], others, _HAIR)
    return outlines
