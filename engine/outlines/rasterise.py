"""Between outlines and pixels."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

import cv2
import numpy as np
import shapely

from rooftrace.engine.outlines.geometry import odd_cover, polygonal

_SUBPIXEL_BITS = 4
_TOLERANCE = 0.8
_TWO_BY_TWO = np.ones((2, 2), np.uint8)


def _fixed_point_rings(outlines: np.ndarray) -> list[list[np.ndarray]]:
    """For each of (N,) outlines, its rings as OpenCV draws them."""
    parts, outline_of_part = shapely.get_parts(outlines, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    # OpenCV puts integer coordinates at pixel centres, half a pixel from ours.
    points = np.round((shapely.get_coordinates(rings) - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    spans = pairwise([0, *np.cumsum(shapely.get_num_coordinates(rings)).tolist()])
    by_outline: list[list[np.ndarray]] = [[] for _ in outlines]
    for owner, (start, end) in zip(outline_of_part[part_of_ring].tolist(), spans, strict=True):
        by_outline[owner].append(points[start:end])
    return by_outline


def fill(canvas: np.ndarray, outlines: np.ndarray, value: int | tuple[int, ...]) -> None:
    """Paint the outlines' areas, holes left out, onto an 8-bit canvas."""
    # OpenCV also paints every pixel that the boundary crosses, which would fatten each shape.
    for rings in _fixed_point_rings(shapely.buffer(outlines, -0.45, join_style="mitre")):
        if rings:
            cv2.fillPoly(canvas, rings, value, shift=_SUBPIXEL_BITS)


def stroke(
    canvas: np.ndarray,
    outlines: np.ndarray,
    value: int | tuple[int, ...],
    thickness: int = 1,
    smooth: bool = False,
) -> None:
    """Paint the outlines' boundaries onto an 8-bit canvas."""
    line = cv2.LINE_AA if smooth else cv2.LINE_8
    rings = list(chain.from_iterable(_fixed_point_rings(outlines)))
    cv2.polylines(canvas, rings, True, value, thickness, line, _SUBPIXEL_BITS)


def paint(outlines: np.ndarray, corner: tuple[int, int], shape: tuple[int, int]) -> np.ndarray:
    """(H, W) uint8 with its corner at x, y: 1 inside the outlines, and 0 on their walls."""
    rings = list(chain.from_iterable(_fixed_point_rings(outlines)))
    return _interior(rings, np.array(corner), shape)


def masks_of(outlines: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
    """For each of (N,) outlines, its interior as a small uint8 mask, and the mask's corner x, y."""
    boxes = shapely.bounds(outlines).reshape(-1, 4)
    corners = np.floor(boxes[:, :2]).astype(np.int32)
    sizes = (np.floor(boxes[:, 2:]).astype(int) - corners + 1).tolist()
    for rings, corner, size in zip(_fixed_point_rings(outlines), corners, sizes, strict=True):
        mask = _interior(rings, corner, (size[1], size[0]))
        # A sliver is all wall.
        yield mask if cv2.hasNonZero(mask) else np.ones_like(mask), (int(corner[0]), int(corner[1]))


def _interior(rings: list[np.ndarray], corner: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    origin = corner.astype(np.int32) << _SUBPIXEL_BITS
    local, canvas = [ring - origin for ring in rings], np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, local, [1], shift=_SUBPIXEL_BITS)
    cv2.polylines(canvas, local, True, [0], shift=_SUBPIXEL_BITS)
    return canvas


def rgb(colour: str) -> tuple[int, ...]:
    """From #rrggbb."""
    return tuple(bytes.fromhex(colour[1:]))


def trace(masks: Iterable[tuple[np.ndarray, tuple[int, int]]], least_hole: int = 0) -> np.ndarray:
    """The simplified outline of each boolean mask with its corner at x, y.

    It keeps the holes of `least_hole` pixels or more.
    """
    rings: list[np.ndarray] = [np.empty((0, 1, 2))]
    corners, counts = [], []
    for mask, corner in masks:
        contours, _ = cv2.findContours(_lattice(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        if len(contours) > 1:
            # A hole's signed area is positive, and the lattice has four points to a pixel.
            contours = [c for c in contours if not 0 < cv2.contourArea(c, True) < 4 * least_hole]
        rings += map(_simplified, contours)
        corners += [corner] * len(contours)
        counts.append(len(contours))
    owners = np.repeat(np.arange(len(corners)), np.array([len(ring) for ring in rings[1:]], int))
    points = np.concatenate(rings)[:, 0] / 2 + np.reshape(corners, (-1, 2))[owners]
    areas = shapely.polygons(shapely.linearrings(points, indices=owners)) if corners else []
    areas = iter(polygonal(np.array(areas, dtype=object)))
    return np.fromiter((odd_cover(list(islice(areas, count))) for count in counts), object)


def _lattice(mask: np.ndarray) -> np.ndarray:
    """The points half a pixel apart that lie in or on a mask. Its contours follow pixels' edges."""
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return cv2.dilate(cv2.copyMakeBorder(doubled, 0, 1, 0, 1, cv2.BORDER_CONSTANT), _TWO_BY_TWO)


def _simplified(doubled: np.ndarray) -> np.ndarray:
    fewer = cv2.approxPolyDP(doubled, 2 * _TOLERANCE, closed=True)
    return fewer if len(fewer) >= 4 else doubled
