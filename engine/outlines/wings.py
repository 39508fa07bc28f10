"""Adding a wing to an outline, and taking one off."""

import numpy as np
import shapely
from shapely import ops

from rooftrace.engine.outlines.rings import Rings, as_xy, unit

# In pixels: far less than any wall, and far more than rounding.
_HAIR = 0.01


def with_wing(outline: shapely.Polygon, wing: shapely.Polygon) -> shapely.Polygon | None:
    """The two as one polygon, with no vertex left where they met. None if they share no wall."""
    joined = shapely.union_all(shapely.buffer([outline, wing], _HAIR, join_style="mitre"))
    joined = joined.buffer(-_HAIR, join_style="mitre").simplify(5 * _HAIR)
    return joined if isinstance(joined, shapely.Polygon) else None


def without_wing(outline: shapely.Polygon, point: shapely.Point) -> shapely.Polygon | None:
    """The outline less the wing under `point`, or None if that is its main body.

    A wing is the lesser part that a wall cuts off when it is carried on past an inside corner.
    Of several, the one with the shortest cut is taken.
    """
    for cut in sorted(_cuts(outline), key=shapely.length):
        pieces = sorted(ops.split(outline, cut).geoms, key=shapely.area)
        if len(pieces) == 2 and pieces[0].covers(point):
            return pieces[1].simplify(5 * _HAIR)
    return None


def _cuts(outline: shapely.Polygon) -> list[shapely.LineString]:
    """Each wall that ends at an inside corner, carried on to just past the next wall."""
    rings = Rings.of(np.array([outline]))
    leaving = unit(rings.sides)
    arriving = leaving[rings.preceding]
    cuts = []
    for corner in np.flatnonzero((leaving / arriving).imag < -0.1):
        start = rings.points[corner]
        for direction in (arriving[corner], -leaving[corner]):
            ray = shapely.LineString(as_xy(start + direction * np.array([_HAIR, outline.length])))
            reach = shapely.Point(start.real, start.imag).distance(ray & outline.boundary)
            cuts.append(shapely.LineString(as_xy(start + direction * np.array([0, reach + _HAIR]))))
    return cuts
