"""White margins that a mosaic does not declare as no-data."""

import cv2
import numpy as np

# Lossy compression leaves white a little darker.
_LEAST_WHITE = 250
_LEAST_SHARE_OF_EDGE = 0.1


def is_white(pixels: np.ndarray) -> np.ndarray:
    """(H, W) bool from (H, W, 3) uint8."""
    return cv2.inRange(pixels, (_LEAST_WHITE,) * 3, (255,) * 3) > 0


def corners_of(picture: np.ndarray) -> np.ndarray:
    """The four corner pixels of an (H, W, ...) array, as (2, 2, ...)."""
    return picture[np.ix_([0, -1], [0, -1])]


def white_margins(pixels: np.ndarray) -> np.ndarray:
    """(H, W) bool over a whole picture, (H, W, 3) uint8: the white that reaches its corners.

    A glaring roof is as white, but it does not run along much of the picture's edge.
    """
    _, regions = cv2.connectedComponents(is_white(pixels).view(np.uint8), connectivity=4)
    at_corners = corners_of(regions)
    margins = np.isin(regions, at_corners[at_corners > 0])
    edge = np.concatenate([margins[0], margins[-1], margins[:, 0], margins[:, -1]])
    return margins if edge.mean() >= _LEAST_SHARE_OF_EDGE else np.zeros_like(margins)
