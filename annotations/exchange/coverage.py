"""The ground on which an import claims that no building is missing."""

from enum import StrEnum

import numpy as np
import shapely

from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import polygonal

#: Gaps between labels up to twice this are streets and yards. A wider one may hide a building.
CLOSING_METRES = 15
# Too narrow to hold most of a neighbour that the file leaves out.
_GROWTH_METRES = 3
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
    gsd = _gsd(outlines, scene)
    closing, growth = CLOSING_METRES / gsd, _GROWTH_METRES / gsd
    grown = shapely.buffer(shapely.convex_hull(outlines), closing + growth, quad_segs=2)
    closed = shapely.union_all(grown).buffer(-closing, quad_segs=2)
    return within_scene(closed.simplify(0.2 * growth), scene)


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
