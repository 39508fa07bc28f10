"""Right angles for outlines that were not fitted: another model's, or a person's."""

import numpy as np
import shapely

from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import polygonal, wall_directions
from rooftrace.engine.outlines.rings import Rings, corners_between, sum_by, unit
from rooftrace.engine.outlines.shared_walls import share_walls
from rooftrace.engine.outlines.walls import refit

# The size of the pixels that wall fitting is made for.
_PIXEL_METRES = 0.3
# A drawn wall that is further than this from the building's directions is a true slant.
_MOST_SLIP = np.radians(20)


def square_found(
    found: Buildings, pixel_size: tuple[float, float], frame: shapely.Polygon
) -> np.ndarray:
    """(N,) outlines with fitted and shared walls, as footprints have, in the same pixels.

    `pixel_size` is in ground metres along x and y, and `frame` is the imagery's edge. Parts and
    courtyards are kept. An outline that lies mostly under better ones comes back empty.
    """
    scale = np.array(pixel_size) / _PIXEL_METRES
    parts, owners = shapely.get_parts(found.moved(scale).outlines, return_index=True)
    filled = shapely.area(parts) > 0
    fitted = Buildings(refit(parts[filled]), found.scores[owners[filled]])
    shared = share_walls(fitted, shapely.transform(frame, lambda xy: xy * scale))
    outlines = np.full(len(found), shapely.Polygon())
    for part, owner in zip(shared, owners[filled], strict=True):
        outlines[owner] = part if outlines[owner].is_empty else outlines[owner] | part
    return shapely.transform(outlines, lambda xy: xy / scale)


def square_drawn(outline: shapely.Geometry) -> shapely.Geometry:
    """The same walls at right angles, but for true slants. A quad becomes a rectangle.

    The outline's units must be the same along x and y. Wings, notches and courtyards are kept,
    however small. One that squaring would ruin comes back as it is.
    """
    parts = shapely.get_parts(outline)
    rings = Rings.of(parts)
    main = np.exp(1j * wall_directions(np.array([outline]))[0])
    drawn = unit(rings.sides)
    nearest = main * 1j ** np.round(np.angle(drawn / main) / (np.pi / 2))
    in_quad = (rings.counts == 4) & (np.abs(rings.sums(nearest)) < 1e-6)
    squared = (np.abs(np.angle(drawn / nearest)) < _MOST_SLIP) | in_quad[rings.ring_of_point]
    directions = np.where(squared, nearest, drawn)

    # Sides that now run the same way, one after another, make one wall.
    starts = np.abs(directions - directions[rings.preceding]) > 1e-9
    wall = np.cumsum(starts) - 1
    wraps = wall < (np.cumsum(starts) - starts)[rings.starts][rings.ring_of_point]
    wall[wraps] = wall[rings.starts + rings.counts - 1][rings.ring_of_point][wraps]
    lengths = np.abs(rings.sides) + 1e-12
    middles = sum_by(wall, (rings.points + rings.sides / 2) * lengths, starts.sum())
    middles /= sum_by(wall, lengths, starts.sum())

    walls = Rings(middles, rings.sums(starts.astype(int)), rings.owners)
    corners = corners_between(walls, directions[starts], rings.points[starts], outline.length / 4)
    result = shapely.union_all(polygonal(corners.polygons(len(parts))))
    return result if 0.5 < result.area / outline.area < 2 else outline
