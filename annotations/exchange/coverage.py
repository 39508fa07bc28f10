"""The ground on which an import claims that no building is missing."""

from enum import StrEnum

import cv2
import numpy as np
import shapely

from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines import rasterise
from rooftrace.engine.outlines.geometry import polygonal

#: Gaps between labels up to twice this are streets and yards. A wider one may hide a building.
CLOSING_METRES = 15
# Too narrow to hold most of a neighbour that the file leaves out.
_GROWTH_METRES = 3
_CELL_METRES, _TILE_CELLS, _HALO_CELLS = 1.5, 512, 26
_EXTENT_MARGIN_METRES = 15
_USUAL_BUILDING_METRES = 10


class Coverage(StrEnum):
    """Where a label file claims that no building is missing."""

    #: The ground that its shapes plainly fill.
    FILLED = "filled"
    #: The box around its shapes; the whole scene for a file made for this very image.
    EXTENT = "extent"
    SCENE = "scene"
    NONE = "none"


def filled_ground(outlines: np.ndarray, scene: Scene) -> shapely.Geometry:
    """The outlines' union, grown a little and with narrow gaps closed. All in scene pixels."""
    if not len(outlines):
        return shapely.Polygon()
    # On a grid, in tiles: buffering 100,000 polygons would take ten times as long.
    cell = _CELL_METRES / _gsd(outlines, scene)
    in_cells = shapely.transform(outlines, lambda points: points / cell)
    columns, rows = (np.arange(0, side / cell, _TILE_CELLS) for side in scene.frame.bounds[2:])
    corners = np.stack(np.meshgrid(columns, rows), axis=2).reshape(-1, 2)
    tiles = shapely.box(*(corners - _HALO_CELLS).T, *(corners + _TILE_CELLS + _HALO_CELLS).T)
    tile_of, members = shapely.STRtree(in_cells).query(tiles)
    used, starts = np.unique(tile_of, return_index=True)
    pieces = [
        _closed(in_cells[near], corners[tile])
        for tile, near in zip(used, np.split(members, starts[1:]), strict=False)
    ]
    ground = shapely.union_all([shapely.Polygon(), *pieces])
    return within_scene(shapely.transform(ground, lambda points: points * cell), scene)


def _closed(outlines: np.ndarray, corner: np.ndarray) -> shapely.Geometry:
    """The filled ground of the tile at `corner`. All in cells."""
    closing, growth = CLOSING_METRES / _CELL_METRES, _GROWTH_METRES / _CELL_METRES
    origin, side = corner - _HALO_CELLS, _TILE_CELLS + 2 * _HALO_CELLS
    bare = np.ones((side, side), np.uint8)
    walls = shapely.get_coordinates(shapely.segmentize(outlines, closing / 3)) - origin
    columns, rows = walls[((walls >= 0) & (walls < side)).all(axis=1)].astype(int).T
    bare[rows, columns] = 0
    # Closing fills a smaller roof from the points along its walls.
    large = outlines[shapely.area(outlines) > 2 * closing**2]
    rasterise.fill(bare, shapely.transform(large, lambda points: points - origin), 0)
    grown = cv2.distanceTransform(bare, cv2.DIST_L2, 5) <= closing + growth
    closed = cv2.distanceTransform(grown.view(np.uint8), cv2.DIST_L2, 5) > closing
    # Neighbouring tiles overlap a little, so that no slit is left between them.
    trim = _HALO_CELLS - 2
    return rasterise.trace([(closed[trim:-trim, trim:-trim].copy(), tuple(origin + trim))])[0]


def spanned_ground(outlines: np.ndarray, scene: Scene) -> shapely.Geometry:
    """The box around the outlines, with a margin. All in scene pixels."""
    box = shapely.box(*shapely.total_bounds(outlines))
    return within_scene(box.buffer(_EXTENT_MARGIN_METRES / scene.gsd, join_style="mitre"), scene)


def within_scene(area: shapely.Geometry, scene: Scene) -> shapely.Geometry:
    """The part of an area that lies on the scene, without the lines where it only touches."""
    return polygonal(np.array([area & scene.frame]))[0]


def _gsd(outlines: np.ndarray, scene: Scene) -> float:
    """Where nobody has stated the scale, the buildings' own size stands in for it."""
    usual_side = np.sqrt(np.median(shapely.area(outlines)))
    return scene.measured_gsd or _USUAL_BUILDING_METRES / usual_side
