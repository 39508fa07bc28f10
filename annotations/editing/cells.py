"""A scene as a grid of cells, each open or done."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from rooftrace.annotations.store.labels import Labels, Status, outlines_of
from rooftrace.engine.imagery.pixels import Bounds, Imagery
from rooftrace.engine.outlines.geometry import prepared

CELL_METRES = 50
CELL_PREFIX = "cell-"


def cell_id(area: shapely.Polygon) -> str:
    """The id of the item that holds the state of the cell with this area."""
    return CELL_PREFIX + "-".join(f"{edge:.0f}" for edge in area.bounds)


@dataclass(frozen=True)
class Grid:
    """Cells are numbered row by row. `xs` and `ys` are their edges, in scene pixels."""

    xs: np.ndarray
    ys: np.ndarray

    @classmethod
    def over(cls, imagery: Imagery) -> "Grid":
        """Cells as near to `CELL_METRES` wide as fill the imagery evenly."""
        xs, ys = (
            np.linspace(0, length, max(round(length * size / CELL_METRES), 1) + 1).round()
            for length, size in zip(
                (imagery.width, imagery.height), imagery.pixel_size, strict=True
            )
        )
        return cls(xs, ys)

    @cached_property
    def columns(self) -> int:
        """How many cells make a row."""
        return len(self.xs) - 1

    def __len__(self) -> int:
        return self.columns * (len(self.ys) - 1)

    def bounds(self, cell: int) -> Bounds:
        """Left, top, right, bottom."""
        row, column = divmod(cell, self.columns)
        (left, right), (top, bottom) = self.xs[column : column + 2], self.ys[row : row + 2]
        return float(left), float(top), float(right), float(bottom)

    def area(self, cell: int) -> shapely.Polygon:
        """The cell as a rectangle."""
        return shapely.box(*self.bounds(cell))

    def cells_at(self, points: np.ndarray) -> np.ndarray:
        """(N,) cells of (N, 2) points. One outside the scene gets the nearest cell."""
        columns = np.searchsorted(self.xs[1:-1], points[:, 0], side="right")
        rows = np.searchsorted(self.ys[1:-1], points[:, 1], side="right")
        return rows * self.columns + columns

    def cells_of(self, outlines: np.ndarray) -> np.ndarray:
        """(N,) cells in which the outlines' centroids lie."""
        return self.cells_at(shapely.get_coordinates(shapely.centroid(outlines)))

    def cells_in(self, area: shapely.Geometry) -> np.ndarray:
        """(N,) cells that share some ground with an area in scene pixels."""
        area = prepared(area)
        if area.is_empty:
            return np.empty(0, int)
        first, last = self.cells_at(np.reshape(area.bounds, (2, 2)))
        rows = np.arange(first // self.columns, last // self.columns + 1)
        columns = np.arange(first % self.columns, last % self.columns + 1)
        cells = (rows[:, None] * self.columns + columns).ravel()
        # Less a pixel, so that a cell that only borders on the area is not in it.
        return cells[shapely.intersects(area, self._areas(cells, inset=1))]

    def done(self, labels: Labels) -> list[int]:
        """By area, so that work stays done when a change of resolution moves the grid."""
        candidates = np.unique(self.cells_of(outlines_of(labels.having(Status.DONE))))
        return candidates[shapely.covers(prepared(labels.done), self._areas(candidates))].tolist()

    def _areas(self, cells: np.ndarray, inset: float = 0) -> np.ndarray:
        rows, columns = np.divmod(cells, self.columns)
        left, right = self.xs[columns] + inset, self.xs[columns + 1] - inset
        return shapely.box(left, self.ys[rows] + inset, right, self.ys[rows + 1] - inset)
