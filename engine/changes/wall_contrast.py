"""Whether the picture itself has edges along an outline, whatever the model makes of it."""

import numpy as np
import shapely

from rooftrace.engine.changes.evidence import BRIGHTNESS, Evidence
from rooftrace.engine.outlines.rings import as_complex, values_at

# Where each wall is sampled: shares of its length, and pixels to either side of it.
_ALONG, _ACROSS = np.linspace(0.1, 0.9, 9), np.arange(-3, 4)
# Keeps the noise in dark pixels from counting as a large ratio.
_HAZE = 10


def wall_contrast(outlines: np.ndarray, evidence: Evidence) -> np.ndarray:
    """(N,) the step in log brightness across each outline's walls, as a mean by their length."""
    parts, outline_of_part = shapely.get_parts(shapely.simplify(outlines, 1), return_index=True)
    points, part = shapely.get_coordinates(shapely.get_exterior_ring(parts), return_index=True)
    corners = as_complex(points)
    is_wall = (np.diff(part) == 0) & (np.diff(corners) != 0)
    starts, walls = corners[:-1][is_wall], np.diff(corners)[is_wall]
    lengths, owners = np.abs(walls), outline_of_part[part[1:][is_wall]]

    # (walls, across, along), as x + iy.
    offsets = _ALONG + 1j * _ACROSS[:, None] / lengths[:, None, None]
    samples = starts[:, None, None] + walls[:, None, None] * offsets
    levels = np.log(values_at(evidence.maps[:, :, BRIGHTNESS], samples) + _HAZE)
    # The median asks for a step along most of the wall, and the maximum lets the wall lie off.
    steps = np.abs(np.median(levels[:, 2:] - levels[:, :-2], axis=2)).max(axis=1)
    totals = np.bincount(owners, lengths, len(outlines))
    return np.bincount(owners, steps * lengths, len(outlines)) / totals.clip(min=1e-9)
