"""Which roofs are cut by the edge of the imagery."""

import cv2
import numpy as np
import shapely

from rooftrace.engine.imagery.pixels import read_padded
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.rasterise import trace

# A traced wall may stop this far short of the edge that cuts its roof.
_REACH_METRES = 0.6
_STEP_METRES = 0.6
_BLOCK_STEPS, _COARSE_STEPS = 1024, 4.5
# Black that is narrower than this is a shadow.
_LEAST_NO_DATA = np.ones((5, 5), np.uint8)


def reaches_frame(outlines: np.ndarray, scene: Scene) -> np.ndarray:
    """(N,) bool: the outlines, in scene pixels, that touch or cross the scene's edge."""
    return _overhang(outlines, scene) > -_reach(scene)


def ends_at_frame(outlines: np.ndarray, scene: Scene) -> np.ndarray:
    """(N,) bool: the outlines, in scene pixels, that touch the scene's edge and stop there."""
    return np.abs(_overhang(outlines, scene)) < _reach(scene)


def reaches_no_data(outlines: np.ndarray, scene: Scene) -> np.ndarray:
    """(N,) bool: the outlines, within the scene and in its pixels, that touch no-data.

    Only the blocks that hold outlines are read, one at a time and reduced.
    """
    step, reach = max(_STEP_METRES / scene.gsd, 1), _reach(scene)
    boxes, touching = shapely.bounds(outlines).reshape(-1, 4), np.zeros(len(outlines), bool)
    columns, rows = (boxes[:, :2] // (_BLOCK_STEPS * step)).T
    order = np.lexsort((columns, rows))
    starts = np.flatnonzero(
        np.diff(columns[order]).astype(bool) | np.diff(rows[order]).astype(bool)
    )
    margin = reach + (len(_LEAST_NO_DATA) + 1) * step
    by_the_frame = _overhang(outlines, scene) > -3 * _COARSE_STEPS * step
    for members in np.split(order, starts + 1) if len(order) else []:
        # A coarse read is quick, above all from overviews, but it would miss a thin collar.
        corner, end = _area_around(boxes[members], margin, scene)
        if not _blank(_read(scene, corner, end, _COARSE_STEPS * step)).any():
            members = members[by_the_frame[members]]
        if len(members):
            gaps = _no_data(scene, *_area_around(boxes[members], margin, scene), step)
            near = shapely.STRtree(outlines[members]).query(gaps, "dwithin", reach + step)[1]
            touching[members[near]] = True
    return touching


def _area_around(boxes: np.ndarray, margin: float, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    corner = (boxes[:, :2].min(axis=0) - margin).clip(0)
    return corner, np.minimum(boxes[:, 2:].max(axis=0) + margin, (scene.width, scene.height))


def _read(scene: Scene, corner: np.ndarray, end: np.ndarray, step: float) -> np.ndarray:
    width, height = np.ceil((end - corner) / step).astype(int).tolist()
    return read_padded(scene, (*corner, *end), width, height)


def _blank(pixels: np.ndarray) -> np.ndarray:
    return cv2.inRange(pixels, (0, 0, 0), (0, 0, 0))


def _no_data(scene: Scene, corner: np.ndarray, end: np.ndarray, step: float) -> np.ndarray:
    """Polygons, in scene pixels, of the ground with no imagery between two corners."""
    blank = cv2.morphologyEx(
        _blank(_read(scene, corner, end, step)), cv2.MORPH_OPEN, _LEAST_NO_DATA
    )
    if not blank.any():
        return np.empty(0, object)
    gaps = shapely.get_parts(trace([(blank > 0, (0, 0))]))
    scale = (end - corner) / blank.shape[::-1]
    return shapely.transform(gaps, lambda points: points * scale + corner)


def _reach(scene: Scene) -> float:
    return max(_REACH_METRES / scene.gsd, 1)


def _overhang(outlines: np.ndarray, scene: Scene) -> np.ndarray:
    """(N,) pixels by which each outline passes the frame; negative if it stays inside."""
    boxes = shapely.bounds(outlines).reshape(-1, 4)
    return np.maximum(-boxes[:, :2], boxes[:, 2:] - (scene.width, scene.height)).max(axis=1)
