"""What a model saw at each point of some imagery, kept so that any shape can be asked about."""

import shutil
import tempfile
from dataclasses import dataclass

import cv2
import numpy as np
import platformdirs
import shapely

from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.rasterise import masks_of
from rooftrace.engine.runtime.errors import RooftraceError

#: The channels of `Evidence.maps`.
ROOF, BORDER, BRIGHTNESS = range(3)
#: The brightness of no data. Any real pixel is brighter.
NO_DATA = 0
# Beyond these, deep shadow or cloud hides the ground.
_DARKEST, _BRIGHTEST = 32, 250


@dataclass(frozen=True)
class Readings:
    """Means under N shapes, each (N,) in 0-1."""

    #: The probability of a roof, over the part that has imagery.
    roof: np.ndarray
    #: The share that has imagery.
    imaged: np.ndarray
    #: The share where bare ground would show: it has imagery, neither black nor white.
    legible: np.ndarray


@dataclass(frozen=True)
class Evidence:
    """A model's maps and candidates for one scene. Both are in the maps' pixels."""

    #: (H, W, 3) uint8: the probabilities of a roof and of its border, and the brightness.
    maps: np.ndarray
    #: Every candidate, however low its score.
    found: Buildings
    #: The model's own least score for a building.
    threshold: float
    #: Metres across one pixel of the maps.
    gsd: float
    #: Scene pixels to one pixel of the maps, along x and y.
    scale: np.ndarray

    def crop(self, left: int, top: int, width: int, height: int) -> np.ndarray:
        """(height, width, 3) of the maps, with no data past their edges."""
        inside = self.maps[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        if inside.shape[:2] == (height, width):
            return inside
        padded = np.zeros((height, width, 3), np.uint8)
        row, column = max(-top, 0), max(-left, 0)
        padded[row : row + inside.shape[0], column : column + inside.shape[1]] = inside
        return padded

    def under(self, outlines: np.ndarray) -> Readings:
        """What the maps show under each of (N,) outlines."""
        means = np.zeros((len(outlines), 3))
        for index, (mask, (left, top)) in enumerate(masks_of(outlines)):
            crop = self.crop(left, top, mask.shape[1], mask.shape[0])
            means[index] = cv2.mean(_as_readings(crop), mask)[:3]
        roof, imaged, legible = means.T / 255
        return Readings(roof / imaged.clip(min=1e-6), imaged, legible)

    def square_metres(self, outlines: np.ndarray) -> np.ndarray:
        """(N,) areas."""
        return shapely.area(outlines) * self.gsd**2


def _reading_table() -> np.ndarray:
    levels = np.arange(256)
    legible = (levels >= _DARKEST) & (levels <= _BRIGHTEST)
    return np.stack([levels, 255 * (levels != NO_DATA), 255 * legible], 1)[None].astype(np.uint8)


_READING_TABLE = _reading_table()


def _as_readings(crop: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 in the order of `Readings`' fields."""
    return cv2.LUT(crop[:, :, [ROOF, BRIGHTNESS, BRIGHTNESS]], _READING_TABLE)


def blank_maps(width: int, height: int, pixels_to_fill: int) -> np.ndarray:
    """(height, width, 3) uint8 zeros in a temporary file, since a city's would not fit memory."""
    folder = platformdirs.user_cache_path("rooftrace", ensure_exists=True)
    # Writing to a mapped file on a full disk kills the process.
    if shutil.disk_usage(folder).free < 4 * pixels_to_fill:
        raise RooftraceError(
            f"Comparing this imagery needs {4 * pixels_to_fill / 1e9:.1f} GB free in {folder}. "
            "Make room, or compare a smaller area."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=(height, width, 3)))
