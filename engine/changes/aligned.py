"""Earlier imagery, read in the pixels of the later."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from rooftrace.engine.imagery.display import Display
from rooftrace.engine.imagery.pixels import Bounds
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.outlines.geometry import polygonal
from rooftrace.engine.runtime.errors import RooftraceError


def same_proportions(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether two pictures of these widths and heights could show the same ground."""
    return math.isclose(first[0] / second[0], first[1] / second[1], rel_tol=0.02)


@dataclass(frozen=True)
class Aligned:
    """`earlier` with the size, grid and resolution of `later`. Black where it has no imagery."""

    earlier: Display
    later: Scene
    striped = False

    @property
    def width(self) -> int:
        """In pixels."""
        return self.later.width

    @property
    def height(self) -> int:
        """In pixels."""
        return self.later.height

    @property
    def pixel_size(self) -> tuple[float, float]:
        """Ground metres along x and along y."""
        return self.later.pixel_size

    def check(self) -> None:
        """Refuse two scenes that cannot be laid over each other, and say why."""
        earlier, later = self.earlier.scene, self.later
        grids = self._grids()
        if grids is None:
            if earlier.grid or later.grid:
                bare, placed = (later, earlier) if earlier.grid else (earlier, later)
                raise RooftraceError(
                    f"{placed.name} has a georeference and {bare.name} has none that fits it, so "
                    "they cannot be laid over each other. Georeference both."
                )
            if not same_proportions((earlier.width, earlier.height), (later.width, later.height)):
                raise RooftraceError(
                    f"{earlier.name} and {later.name} have no georeference and differ in shape, "
                    "so they cannot be laid over each other. Crop them to the same ground."
                )
            return
        edge = shapely.get_coordinates(earlier.frame.segmentize(earlier.frame.length / 64))
        edge = _between(edge, *grids)
        ground = shapely.Polygon(edge) if np.isfinite(edge).all() else shapely.Polygon()
        if not (polygonal(np.array([ground]))[0] & later.frame).area:
            raise RooftraceError(
                f"{earlier.name} and {later.name} do not overlap. Check that they show the same "
                "ground, and their CRS."
            )

    def read(self, bounds: Bounds, width: int, height: int) -> np.ndarray:
        """Any area of the later imagery's pixels, as (height, width, 3) uint8 RGB."""
        left, top, right, bottom = bounds
        corners = self._in_earlier(
            np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        )
        start, end = corners.min(axis=0), corners.max(axis=0)
        step = np.hypot(*(corners[[1, 3]] - corners[0]).T) / (width, height)
        size = np.round((end - start) / step).astype(int).clip(min=1)
        pixels = self.earlier.read((start[0], start[1], end[0], end[1]), *size.tolist())
        in_read = (corners - start) / (end - start) * size
        wanted = np.array([[0, 0], [width, 0], [width, height], [0, height]])
        # OpenCV puts integer coordinates at pixel centres, half a pixel from ours.
        matrix = cv2.getPerspectiveTransform(
            *((each - 0.5).astype(np.float32) for each in (in_read, wanted))
        )
        return cv2.warpPerspective(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)

    def _grids(self) -> tuple[Georeference, Georeference] | None:
        """The earlier and the later one's, if both lie on Earth or both on a site."""
        earlier, later = self.earlier.scene, self.later
        if earlier.georeference and later.georeference:
            return earlier.georeference, later.georeference
        if earlier.site_grid and later.site_grid:
            return Georeference(later.site_grid.crs, earlier.site_grid.transform), later.site_grid
        return None

    def _in_earlier(self, points: np.ndarray) -> np.ndarray:
        if grids := self._grids():
            return _between(points, grids[1], grids[0])
        earlier = self.earlier.scene
        return points * (earlier.width / self.width, earlier.height / self.height)


def _between(points: np.ndarray, source: Georeference, target: Georeference) -> np.ndarray:
    """(N, 2) pixels of one scene as pixels of another."""
    return target.points_to_pixels(source.points_to_map(points, target.crs), target.crs)
