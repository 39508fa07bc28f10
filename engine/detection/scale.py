"""Estimating the ground resolution of a picture that states none."""

import numpy as np
import shapely

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.windows import GRID
from rooftrace.engine.imagery.pixels import Pixels, read_padded

CANDIDATES = 0.3 * 2 ** np.arange(-2, 1.6, 0.5)
_VIEW = 512
_PEAK_SHARPNESS = 6


def estimate_gsd(detector: Detector, picture: Pixels) -> float:
    """Metres per pixel: the scale at which the model is surest of the roofs that it sees."""
    confidences = np.array([_confidence(detector, picture, gsd) for gsd in CANDIDATES])
    if not confidences.any():
        return detector.model.config.gsd
    weights = (confidences / confidences.max()) ** _PEAK_SHARPNESS
    return round(float(np.exp(np.average(np.log(CANDIDATES), weights=weights))), 2)


def _confidence(detector: Detector, picture: Pixels, gsd: float) -> float:
    step = detector.model.config.gsd / gsd
    size = np.array([picture.width, picture.height])
    view = np.minimum(np.ceil(size / step / GRID) * GRID, _VIEW).astype(int)
    (left, top), (right, bottom) = (size - view * step) / 2, (size + view * step) / 2
    pixels = read_padded(picture, (left, top, right, bottom), *view.tolist())
    found = detector.predict(pixels[None])[0].above(0.2)
    areas = shapely.area(found.outlines)
    return float((areas * found.scores**2).sum() / (areas.sum() + 0.01 * view.prod()))
