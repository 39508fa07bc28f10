"""Overlapping windows over imagery, in pixels at the model's resolution."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rooftrace.engine.imagery.pixels import Bounds, Imagery, read_padded
from rooftrace.engine.models.config import OVERLAP

if TYPE_CHECKING:
    from rooftrace.engine.models.base import BuildingModel

#: The shipped networks' coarsest stride.
GRID = 32


@dataclass(frozen=True)
class Window:
    """`bounds` is what the network sees; `core` is the part that no other window sees better."""

    bounds: tuple[int, int, int, int]
    core: Bounds


class WindowGrid:
    """The windows, at most `side` pixels wide, over imagery resampled to `gsd` metres per pixel."""

    def __init__(
        self, imagery: Imagery, gsd: float, side: int, stride: int = GRID, overlap: int = OVERLAP
    ) -> None:
        self.imagery = imagery
        self.width = resampled(imagery.width, imagery.pixel_size[0] / gsd)
        self.height = resampled(imagery.height, imagery.pixel_size[1] / gsd)
        #: Scene pixels to one model pixel, along x and y.
        self.scale = np.array([imagery.width / self.width, imagery.height / self.height])
        columns, rows = (_spans(n, side, stride, overlap) for n in (self.width, self.height))
        self.windows = [
            Window((left, top, right, bottom), (core_left, core_top, core_right, core_bottom))
            for top, bottom, core_top, core_bottom in rows
            for left, right, core_left, core_right in columns
        ]
        self._by_bands = imagery.striped and len(columns) > 1
        self._band: tuple[int, np.ndarray] | None = None

    @classmethod
    def for_model(cls, imagery: Imagery, model: "BuildingModel", side: int) -> "WindowGrid":
        """At the model's resolution, stride and overlap."""
        gsd = model.config.gsd_for(max(imagery.pixel_size))
        return cls(imagery, gsd, side, model.stride, model.overlap)

    def read_window(self, window: Window) -> np.ndarray:
        """(H, W, 3) uint8. Striped imagery is read a whole row of windows at a time."""
        if not self._by_bands:
            return self.read(window.bounds)
        left, top, right, bottom = window.bounds
        if self._band is None or self._band[0] != top:
            end = self.windows[-1].bounds[2]
            slices = [self.read((0, row, end, row + GRID)) for row in range(top, bottom, GRID)]
            self._band = top, np.concatenate(slices)[: bottom - top]
        return self._band[1][:, left:right]

    def read(self, bounds: tuple[int, int, int, int]) -> np.ndarray:
        """The area's pixels, black where it passes the imagery's edge."""
        left, top, right, bottom = bounds
        x, y = self.scale
        area = (left * x, top * y, right * x, bottom * y)
        return read_padded(self.imagery, area, right - left, bottom - top)


def resampled(length: int, factor: float) -> int:
    """A length in pixels after resampling by `factor`."""
    # A change of a few per cent would only blur the pixels.
    return length if abs(factor - 1) < 0.03 else max(round(length * factor), 1)


def _spans(
    length: int, largest: int, stride: int, overlap: int
) -> list[tuple[int, int, float, float]]:
    """Start, end, core start and core end of the fewest equal windows that cover `length`."""
    count = max(math.ceil((length - overlap) / (largest - overlap)), 1)
    side = math.ceil((length - overlap) / count / stride) * stride + overlap
    starts = [index * (side - overlap) for index in range(count)]
    starts = [start for start in starts if start == 0 or start + overlap < length]
    seams = [-math.inf, *(start + overlap / 2 for start in starts[1:]), math.inf]
    return [(start, start + side, seams[i], seams[i + 1]) for i, start in enumerate(starts)]
