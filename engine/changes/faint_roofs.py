"""Roofs that a model's map hints at, and that it gave no outline.

Alone such a hint means little. Where a second date shows that the ground has changed, it is enough.
"""

from itertools import product

import cv2
import numpy as np
import shapely

from rooftrace.engine.changes.evidence import ROOF, Evidence
from rooftrace.engine.models.masks import regions_of
from rooftrace.engine.outlines.rasterise import paint

_LEAST_ROOF = 0.22
_LEAST_WIDTH_METRES, _CLEARANCE_METRES, _LEAST_M2 = 3.0, 2.5, 40
# In the maps' pixels. Blocks overlap, so that each sees whole the roofs that are centred in it.
_BLOCK, _MARGIN = 1024, 64


def faint_roofs(evidence: Evidence, known: np.ndarray) -> np.ndarray:
    """(K,) rectangles in the maps' pixels, clear of the (N,) `known` outlines."""
    height, width = evidence.maps.shape[:2]
    index, side, found = shapely.STRtree(known), _BLOCK + 2 * _MARGIN, [np.empty(0, object)]
    for top, left in product(range(0, height, _BLOCK), range(0, width, _BLOCK)):
        x, y = left - _MARGIN, top - _MARGIN
        hinted = evidence.crop(x, y, side, side)[:, :, ROOF] > 255 * _LEAST_ROOF
        near = known[index.query(shapely.box(x, y, x + side, y + side))]
        taken = cv2.dilate(
            paint(near, (x, y), (side, side)), _disc(2 * _CLEARANCE_METRES, evidence)
        )
        free = (hinted & (taken == 0)).view(np.uint8)
        free = cv2.morphologyEx(free, cv2.MORPH_OPEN, _disc(_LEAST_WIDTH_METRES, evidence))
        regions = regions_of(free).moved(offset=(x, y)).outlines
        centres = shapely.get_coordinates(shapely.centroid(regions)) - (left, top)
        own = ((centres >= 0) & (centres < _BLOCK)).all(axis=1)
        found.append(regions[own & (evidence.square_metres(regions) >= _LEAST_M2)])
    return shapely.oriented_envelope(np.concatenate(found))


def _disc(metres: float, evidence: Evidence) -> np.ndarray:
    side = round(metres / evidence.gsd / 2) * 2 + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
