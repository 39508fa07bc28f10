"""Outlines as bytes for the browser, where published.js unpacks them.

All are little-endian 32-bit integers: the number of shapes and of rings, each shape's number of
rings, each ring's number of points, and then every point's x and y step from the one before, in
tenths of a pixel. Steps compress to half the size of positions. A ring ends on its first point.
"""

import numpy as np
import shapely


def pack_shapes(outlines: np.ndarray) -> bytes:
    """From (N,) polygons or multipolygons in scene pixels."""
    points = shapely.get_num_coordinates(outlines)
    is_polygon = shapely.get_type_id(outlines) == shapely.GeometryType.POLYGON
    # Taking a shape apart is slow, and most are a single ring.
    is_simple = is_polygon & (shapely.get_num_interior_rings(outlines) == 0) & (points > 0)
    others = np.flatnonzero(~is_simple)
    parts, owner_of_part = shapely.get_parts(outlines[others], return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    owners = np.concatenate([np.flatnonzero(is_simple), others[owner_of_part[part_of_ring]]])
    lengths = np.concatenate([points[is_simple], shapely.get_num_coordinates(rings)])
    tenths = np.rint(shapely.get_coordinates(outlines) * 10)
    numbers = [
        np.array([len(outlines), len(owners)]),
        np.bincount(owners, minlength=len(outlines)),
        lengths[np.argsort(owners, kind="stable")],
        np.diff(tenths, axis=0, prepend=0).ravel(),
    ]
    return np.concatenate(numbers).astype("<i4").tobytes()
