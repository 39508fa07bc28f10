"""White margins that a mosaic does not declare as no-data."""

import cv2
import numpy as np

# Lossy compression leaves white a little darker.
_LEAST_WHITE = 250
_LEAST_SHARE_OF_EDGE = 0.1
# Compression ripples a margin within one block of the imagery, and no farther.
_RIPPLE_KERNEL = np.ones((31, 31), np.uint8)
_MOST_SPECKLED_SHARE = 0.002


def is_white(pixels: np.ndarray) -> np.ndarray:
    """(H, W) bool from (H, W, 3) uint8."""
    return cv2.inRange(pixels, (_LEAST_WHITE,) * 3, (255,) * 3) > 0


def corners_of(picture: np.ndarray) -> np.ndarray:
    """The four corner pixels of an (H, W, ...) array, as (2, 2, ...)."""
    return picture[np.ix_([0, -1], [0, -1])]


def white_margins(pixels: np.ndarray) -> np.ndarray:
    """(H, W) bool over a whole picture, (H, W, 3) uint8: the white that reaches its corners.

    A glaring roof is as white, but it is speckled, or does not run along much of the edge.
    """
    _, regions = cv2.connectedComponents(is_white(pixels).view(np.uint8), connectivity=4)
    at_corners = corners_of(regions)
    margins = np.isin(regions, at_corners[at_corners > 0])
    edge = np.concatenate([margins[0], margins[-1], margins[:, 0], margins[:, -1]])
    if edge.mean() < _LEAST_SHARE_OF_EDGE or _is_speckled(pixels, margins):
        return np.zeros_like(margins)
    return margins


def _is_speckled(pixels: np.ndarray, region: np.ndarray) -> bool:
    """Whether the inside of an (H, W) bool region is anything but one flat value."""
    inside = cv2.erode(region.view(np.uint8), _RIPPLE_KERNEL) > 0
    counts = np.bincount(pixels[inside].min(axis=1), minlength=1)
    return bool(counts.max() < (1 - _MOST_SPECKLED_SHARE) * counts.sum())
