"""Joining windows' results so that each building comes out once and whole."""

import numpy as np
import shapely

from rooftrace.engine.buildings import Buildings
from rooftrace.engine.detection.windows import OVERLAP, Window
from rooftrace.engine.geometry import linked_groups, overlaps, polygonal, quad_of, suppress

# A shape that comes this near its window's edge may go on beyond it.
_CUT_WITHIN = 4
_INWARD = np.array([1, 1, -1, -1])


def stitch(results: list[tuple[Window, Buildings]], as_quads: bool) -> Buildings:
    found = Buildings.join(buildings for _, buildings in results)
    if len(results) < 2 or not len(found):
        return found
    source = np.repeat(np.arange(len(results)), [len(buildings) for _, buildings in results])
    views = np.array([window.bounds for window, _ in results], dtype=float)[source]
    cores = np.array([window.core for window, _ in results])[source]
    boxes = shapely.bounds(found.outlines)
    core_depth = ((boxes - cores) * _INWARD).min(axis=1)
    touches_core = ((boxes[:, [2, 3, 0, 1]] - cores) * _INWARD > 0).all(axis=1)
    settled = core_depth > OVERLAP / 2
    seam = touches_core & ~settled
    joined = _join_seams(found[seam], source[seam], views[seam], cores[seam], as_quads)
    return Buildings.join([found[settled], joined[suppress(joined.outlines, joined.scores)]])


def _join_seams(
    found: Buildings, source: np.ndarray, views: np.ndarray, cores: np.ndarray, as_quads: bool
) -> Buildings:
    # The imagery's own edge, where the core is unbounded, cuts nothing.
    gaps = np.where(np.isinf(cores), np.inf, (shapely.bounds(found.outlines) - views) * _INWARD)
    clearance = gaps.min(axis=1)
    centres = shapely.get_coordinates(shapely.centroid(found.outlines))
    owned = ((centres >= cores[:, :2]) & (centres < cores[:, 2:])).all(axis=1)
    outlines, scores = [], []
    for members in _same_buildings(found, source, views):
        best = members[clearance[members].argmax()]
        if len(members) == 1 and not owned[best]:
            continue
        if len(members) == 1 or clearance[best] > _CUT_WITHIN:
            outlines.append(found.outlines[best])
            scores.append(found.scores[best])
        else:
            pieces = found[members]
            whole = shapely.union_all(pieces.outlines)
            outlines.append(shapely.Polygon(quad_of(whole)) if as_quads else whole)
            scores.append(np.average(pieces.scores, weights=shapely.area(pieces.outlines)))
    return Buildings.of(polygonal(np.array(outlines, dtype=object)), scores)


def _same_buildings(found: Buildings, source: np.ndarray, views: np.ndarray) -> list[np.ndarray]:
    """Groups of shapes from different windows that agree wherever both windows see."""
    i, j, _ = overlaps(found.outlines, found.outlines)
    i, j = i[source[i] != source[j]], j[source[i] != source[j]]
    both_see = shapely.box(*views[i].T) & shapely.box(*views[j].T)
    first, second = found.outlines[i] & both_see, found.outlines[j] & both_see
    shared = shapely.area(first & second)
    same = shared > 0.5 * (shapely.area(first) + shapely.area(second) - shared)
    return linked_groups(len(found), i[same], j[same])
