"""How gestures become outlines. Shapes are in metres on the ground, where angles are true."""

import numpy as np
import shapely
import shapely.ops

from rooftrace.engine.outlines import geometry
from rooftrace.engine.runtime.errors import RooftraceError

LEAST_AREA_M2 = 0.25
#: Points nearer than this are one corner. It covers the rounding of what the browser is sent.
_SAME_CORNER_METRES = 0.04
#: A merge closes the gap between two walls up to this width.
_WIDEST_GAP_METRES = 1.5
#: A ring whose walls cross is taken without the loop that they make, if that is this small.
_MOST_LOOP_SHARE = 0.1


def from_corners(corners: np.ndarray) -> shapely.Polygon:
    """One simple polygon from (K, 2) corners. Four may come in any order."""
    steps = np.hypot(*(corners - np.roll(corners, 1, axis=0)).T)
    corners = corners[steps > _SAME_CORNER_METRES]
    if len(corners) < 3:
        raise RooftraceError("A shape needs three corners or more.")
    outline = shapely.Polygon(corners)
    if len(corners) == 4 and not outline.is_valid:
        outline = shapely.Polygon(geometry.order_corners(corners[None])[0])
    if outline.is_valid:
        return outline
    parts = shapely.get_parts(geometry.polygonal(np.array([outline])))
    areas = shapely.area(parts)
    if not areas.sum() or areas.max() < (1 - _MOST_LOOP_SHARE) * areas.sum():
        raise RooftraceError("That shape's walls cross each other.")
    return parts[areas.argmax()]


def from_rings(rings: list[np.ndarray], before: shapely.Geometry) -> shapely.Geometry:
    """What an outline becomes when its rings, each (K, 2), are moved. It must not fall apart."""
    outline = geometry.odd_cover([from_corners(ring) for ring in rings])
    if shapely.get_num_geometries(outline) > shapely.get_num_geometries(before):
        raise RooftraceError("That would break the shape into pieces. Use Split for that.")
    return outline


def welded(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(K, 2) points, each moved onto a corner of the outlines `others` if it all but lies there."""
    corners = shapely.get_coordinates(others)
    ours, theirs = shapely.STRtree(shapely.points(corners)).query_nearest(
        shapely.points(points), _SAME_CORNER_METRES, all_matches=False
    )
    points = points.copy()
    points[ours] = corners[theirs]
    return points


def merged(outlines: np.ndarray) -> shapely.Geometry:
    """The union of the outlines, with the narrow gaps between them filled."""
    union, half = shapely.union_all(outlines), _WIDEST_GAP_METRES / 2
    closed = union.buffer(half, join_style="mitre").buffer(-half, join_style="mitre")
    fillings = shapely.get_parts(closed - union)
    # A narrow notch within one outline is a part of its shape, and no gap.
    between = shapely.dwithin(fillings[:, None], outlines, 1e-6).sum(axis=1) > 1
    gaps = shapely.buffer(fillings[between], 1e-6, join_style="mitre")
    whole = shapely.union_all([union, *gaps]).simplify(_SAME_CORNER_METRES)
    if shapely.get_num_geometries(whole) > shapely.get_num_geometries(outlines).max():
        raise RooftraceError("Those shapes do not touch, so they cannot be one building.")
    return whole


def split(outline: shapely.Geometry, line: np.ndarray) -> list[shapely.Polygon]:
    """The pieces, largest first, that the (K, 2) line cuts. An end inside runs on to the wall."""
    line = shapely.get_coordinates(shapely.remove_repeated_points(shapely.LineString(line)))
    if not np.ptp(line, axis=0).any():
        raise RooftraceError("Draw a line across the shape.")
    line = welded(line, np.array([outline]))
    start, end = _way_out(outline, line[1], line[0]), _way_out(outline, line[-2], line[-1])
    pieces = _pieces(shapely.ops.split(outline, shapely.LineString([start, *line, end])))
    if len(pieces) <= shapely.get_num_geometries(outline):
        raise RooftraceError("That line does not cut the shape in two.")
    return pieces


def cut(outline: shapely.Geometry, hole: shapely.Polygon) -> list[shapely.Polygon]:
    """What is left, largest first, when a courtyard or a notch is cut out."""
    pieces = _pieces(outline - hole)
    if not pieces:
        raise RooftraceError("That would leave nothing of the shape. Delete it instead.")
    return pieces


def _pieces(area: shapely.Geometry) -> list[shapely.Polygon]:
    parts = [part for part in shapely.get_parts(area) if part.area >= LEAST_AREA_M2]
    # Without the corners that a cut leaves in the middle of a straight wall.
    return sorted(shapely.simplify(parts, 1e-6), key=shapely.area, reverse=True)


def _way_out(outline: shapely.Geometry, before: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Where the line from `before` through `end` is first clear of the outline."""
    direction = (end - before) / (np.hypot(*(end - before)) or 1)
    ray = shapely.LineString([end, end + direction * outline.length])
    inside = shapely.get_parts(ray & outline.buffer(_SAME_CORNER_METRES, join_style="mitre"))
    from_end = inside[shapely.dwithin(inside, shapely.Point(end), 1e-9)]
    return end + direction * shapely.length(from_end).sum()
