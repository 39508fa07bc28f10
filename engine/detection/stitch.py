"""Joining windows' results so that each building comes out once and whole."""

from collections.abc import Iterable

import numpy as np
import shapely

from rooftrace.engine.detection.windows import Window, WindowGrid
from rooftrace.engine.models.base import BuildingModel
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import (
    largest_parts,
    linked_groups,
    nearby_pairs,
    polygonal,
    quad_of,
    shared_areas,
    suppress,
)
from rooftrace.engine.outlines.shared_walls import share_walls
from rooftrace.engine.outlines.walls import refit

# A shape that comes this near its window's edge may go on beyond it.
_CUT_WITHIN = 4
_INWARD = np.array([1, 1, -1, -1])


def stitch(
    results: Iterable[tuple[Window, Buildings]],
    model: BuildingModel,
    grid: WindowGrid,
    least: float,
) -> Buildings:
    """From each window's own pixels to the imagery's, keeping what scores `least` or more."""
    if not model.shares_walls:
        return _join_windows(results, model, least).moved(grid.scale)
    # With every candidate, so that an outline is the same whatever the threshold.
    found = _join_windows(results, model, 0.0)
    outlines = share_walls(found, shapely.box(0, 0, grid.width, grid.height))
    shared = Buildings(outlines, found.scores)[~shapely.is_empty(outlines)]
    return shared.above(least).moved(grid.scale)


def _join_windows(
    results: Iterable[tuple[Window, Buildings]], model: BuildingModel, least: float
) -> Buildings:
    """Each building once, in the grid's pixels.

    Only shapes near a seam are held back, so memory stays close to the size of the answer.
    """
    settled, windows, on_seams = [], [], []
    for window, found in results:
        origin = np.array(window.bounds[:2])
        boxes = shapely.bounds(found.outlines) + np.tile(origin, 2)
        # A neighbour sees as far into this core as this window sees out of it.
        margins = np.subtract(window.core, window.bounds) * _INWARD
        deep = ((boxes - window.core) * _INWARD > margins).all(axis=1)
        touches_core = ((boxes[:, [2, 3, 0, 1]] - window.core) * _INWARD > 0).all(axis=1)
        settled.append(found[deep].above(least).moved(offset=origin))
        windows.append(window)
        on_seams.append(found[touches_core & ~deep].moved(offset=origin))
    source = np.repeat(np.arange(len(windows)), [len(found) for found in on_seams])
    if len(source):
        views = np.array([window.bounds for window in windows], dtype=float)[source]
        cores = np.array([window.core for window in windows])[source]
        joined = _join_seams(Buildings.join(on_seams), source, views, cores, model).above(least)
        # Where two windows part a roof differently, one part must not oust the whole footprint.
        ranks = joined.scores * (shapely.area(joined.outlines) if model.shares_walls else 1)
        settled.append(joined[suppress(joined.outlines, ranks)])
    return Buildings.join(settled)


def _join_seams(
    found: Buildings, source: np.ndarray, views: np.ndarray, cores: np.ndarray, model: BuildingModel
) -> Buildings:
    """One shape for each building: from the window that sees it whole, or from all its pieces.

    Each shape has the index of its window in `source`, and that window's (4,) view and core.
    """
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
            outlines.append(_as_drawn_by(model, shapely.union_all(pieces.outlines)))
            scores.append(np.average(pieces.scores, weights=shapely.area(pieces.outlines)))
    return Buildings.of(polygonal(np.array(outlines, dtype=object)), scores)


def _as_drawn_by(model: BuildingModel, union: shapely.Geometry) -> shapely.Geometry:
    """The union of a building's pieces, without the steps where they meet."""
    if model.draws_quads:
        return shapely.Polygon(quad_of(union))
    if model.shares_walls:
        return refit(largest_parts(np.array([union])))[0]
    return union


def _same_buildings(found: Buildings, source: np.ndarray, views: np.ndarray) -> list[np.ndarray]:
    """Groups of shapes from different windows that agree wherever both windows see."""
    i, j = nearby_pairs(found.outlines)
    i, j = i[source[i] != source[j]], j[source[i] != source[j]]
    both_see = np.where(_INWARD > 0, np.maximum(views[i], views[j]), np.minimum(views[i], views[j]))
    first, second = found.outlines[i], found.outlines[j]
    for shapes in (first, second):
        beyond = ((shapely.bounds(shapes) - both_see) * _INWARD < 0).any(axis=1)
        # A wall along the cut leaves a line beside the areas, which GEOS cannot always overlay.
        shapes[beyond] = polygonal(shapes[beyond] & shapely.box(*both_see[beyond].T))
    # An IoU above a half means sharing more than a third of the two areas' sum.
    least = (shapely.area(first) + shapely.area(second)) / 3
    same = shared_areas(first, second, least) > least
    return linked_groups(len(found), i[same], j[same])
