"""Whether the same ground looks alike on two dates, whatever the model makes of it."""

import cv2
import numpy as np
import shapely

from rooftrace.engine.changes.evidence import BRIGHTNESS, Evidence
from rooftrace.engine.outlines.rasterise import masks_of

# The rim takes in the roof's edge. The slack allows for a roof that leans another way.
_RIM_METRES, _SLACK_METRES = 1.0, 1.8


def likeness(
    outlines: np.ndarray, offsets: np.ndarray, before: Evidence, after: Evidence
) -> np.ndarray:
    """(N,) in 0-1: the correlation of the two dates' brightness under each of (N,) outlines.

    The outlines are in `after`'s pixels, and (N, 2) `offsets` lead there from `before`'s.
    """
    slack = round(_SLACK_METRES / after.gsd)
    rimmed = shapely.buffer(outlines, _RIM_METRES / after.gsd, join_style="mitre")
    result = np.zeros(len(outlines))
    for index, (mask, (left, top)) in enumerate(masks_of(rimmed)):
        height, width = mask.shape
        x, y = np.round((left, top) - offsets[index]).astype(int).tolist()
        earlier = before.crop(x, y, width, height)
        later = after.crop(left - slack, top - slack, width + 2 * slack, height + 2 * slack)
        planes = [crop[:, :, BRIGHTNESS].astype(np.float32) for crop in (later, earlier)]
        correlations = cv2.matchTemplate(planes[0], planes[1], cv2.TM_CCOEFF_NORMED, mask=mask)
        # Ground of one even tone correlates with nothing.
        result[index] = np.nan_to_num(correlations, posinf=0).max()
    return result.clip(0, 1)
