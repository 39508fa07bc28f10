"""How far a register lies off the roofs, place by place.

The ground is cut into cells. Each cell's shapes are slid over the model's maps, which scores every
shift at once. A cell then adds its neighbours' scores to its own, so that a few shapes, or a street
that is gone, take the shift of the ground around them.
"""

import cv2
import numpy as np
import scipy
import shapely

from rooftrace.engine.changes.evidence import BORDER, ROOF, Evidence
from rooftrace.engine.outlines.rasterise import paint

#: The largest offset that is looked for, along each axis.
MOST_METRES = 12.0
_CELL_METRES = 80.0
# A neighbouring cell's say halves over this distance.
_NEIGHBOUR_METRES, _MOST_NEIGHBOURS = 50.0, 24
# Walls are matched by what sets them off from the ground this near.
_CONTRAST_METRES = 2.0
# A shift of `MOST_METRES` must fit better than none by about two houses' worth, in m².
_PRICE_OF_LARGEST_SHIFT = 60.0


def local_offsets(outlines: np.ndarray, evidence: Evidence) -> np.ndarray:
    """(N, 2) x, y that put each of (N,) outlines on its roof. All is in the maps' pixels."""
    if not len(outlines):
        return np.empty((0, 2))
    reach = round(MOST_METRES / evidence.gsd)
    boxes = shapely.bounds(outlines)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 * evidence.gsd
    _, cell_of, counts = np.unique(
        centres // _CELL_METRES, axis=0, return_inverse=True, return_counts=True
    )
    members = np.split(np.argsort(cell_of, kind="stable"), np.cumsum(counts)[:-1])
    fits = np.stack([_fits(outlines[each], evidence, reach) for each in members])

    places = np.array([centres[each].mean(axis=0) for each in members])
    nearest = list(range(1, min(_MOST_NEIGHBOURS, len(places)) + 1))
    distances, neighbours = scipy.spatial.KDTree(places).query(places, nearest)
    weights = (0.5 ** (distances / _NEIGHBOUR_METRES)).astype(np.float32)
    steps = np.arange(-reach, reach + 1) / reach
    prices = _PRICE_OF_LARGEST_SHIFT * np.hypot(steps, steps[:, None])
    peaks = [
        _peak(np.tensordot(weight, fits[near], 1) - prices)
        for weight, near in zip(weights, neighbours, strict=True)
    ]
    return np.array(peaks)[cell_of] - reach


def shifted(outlines: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each of (N,) outlines moved by its own row of (N, 2) `offsets`."""
    points, owners = shapely.get_coordinates(outlines, return_index=True)
    return shapely.set_coordinates(outlines.copy(), points + offsets[owners])


def _fits(outlines: np.ndarray, evidence: Evidence, reach: int) -> np.ndarray:
    """(2 reach + 1, 2 reach + 1) float32, in m²: how well the outlines fit at each y, x shift."""
    blur = _CONTRAST_METRES / evidence.gsd
    bounds = shapely.total_bounds(outlines).reshape(2, 2).clip(0, evidence.maps.shape[1::-1])
    left, top = np.floor(bounds[0] - 2 * blur).astype(int).tolist()
    width, height = np.ceil(bounds[1] + 2 * blur - (left, top)).astype(int).tolist()
    interiors = paint(outlines, (left, top), (height, width)).astype(np.float32)
    template = interiors - cv2.GaussianBlur(interiors, (0, 0), blur)

    crop = evidence.crop(left - reach, top - reach, width + 2 * reach, height + 2 * reach)
    seen = crop[:, :, ROOF].astype(np.float32) * (1 - crop[:, :, BORDER] / np.float32(510))
    return cv2.matchTemplate(seen, template, cv2.TM_CCORR) * (evidence.gsd**2 / 255)


def _peak(scores: np.ndarray) -> np.ndarray:
    """The x, y of the highest score, to a fraction of a pixel."""
    peak = np.array(cv2.minMaxLoc(scores)[3], float)
    column, row = peak.astype(int)
    for axis, line in enumerate((scores[row], scores[:, column])):
        at = int(peak[axis])
        if 0 < at < len(line) - 1:
            before, here, after = line[at - 1 : at + 2]
            peak[axis] += (after - before) / max(2 * (2 * here - before - after), 1e-9)
    return peak
