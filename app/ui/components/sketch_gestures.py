"""Reading gestures out of the sketch canvas's Fabric.js drawing. Points are canvas pixels."""

from typing import Any, NamedTuple

import numpy as np


class Tool(NamedTuple):
    """The canvas's drawing mode for a tool, and what to tell the user."""

    mode: str
    instruction: str


TOOLS = {
    "Corners": Tool("point", "Click a roof's four corners to add or redraw it."),
    "Polygon": Tool("point", "Click a roof's corners in turn, then the first one again."),
    "Strike": Tool("freedraw", "Draw a line through a shape, or tap it, to delete it."),
    "Loop": Tool("freedraw", "Tap a roof, or loop it. The model outlines it."),
    "Box": Tool("rect", "Drag a box around a roof. The model outlines it."),
}
_TAP_PIXELS = 8
_SAME_CORNER_PIXELS = 5


class Gesture(NamedTuple):
    """A kind of edit, and its (K, 2) points."""

    kind: str
    points: np.ndarray


def gestures_of(objects: list[dict[str, Any]], tool: str) -> tuple[list[Gesture], list[np.ndarray]]:
    """The finished gestures among a drawing's objects, and the corners of an unfinished shape."""
    strokes = [_points(each) for each in objects]
    if TOOLS[tool].mode == "point":
        return _shapes_of([stroke[0] for stroke in strokes], is_quad=tool == "Corners")
    gestures = []
    for stroke in strokes:
        is_tap = np.ptp(stroke, axis=0).max() < _TAP_PIXELS
        kind = "strike" if tool == "Strike" else "fit"
        gestures.append(Gesture(kind, stroke[:1] if is_tap else stroke))
    return gestures, []


def _shapes_of(clicks: list[np.ndarray], is_quad: bool) -> tuple[list[Gesture], list[np.ndarray]]:
    shapes: list[Gesture] = []
    corners: list[np.ndarray] = []
    for number, click in enumerate(clicks):
        if number and _is_near(click, clicks[number - 1], _SAME_CORNER_PIXELS):
            continue  # A double click.
        closes = not is_quad and len(corners) >= 3 and _is_near(click, corners[0], _TAP_PIXELS)
        repeats = any(_is_near(click, corner, _SAME_CORNER_PIXELS) for corner in corners)
        if not closes and not repeats:
            corners.append(click)
        if closes or (is_quad and len(corners) == 4):
            shapes.append(Gesture("draw", np.array(corners)))
            corners = []
    return shapes, corners


def _is_near(first: np.ndarray, second: np.ndarray, reach: float) -> bool:
    return bool(np.hypot(*(first - second)) < reach)


def _points(drawn: dict[str, Any]) -> np.ndarray:
    """(K, 2): a path's nodes, a rectangle's corners, or a dot's centre."""
    if "path" in drawn:
        return np.array([command[-2:] for command in drawn["path"]], dtype=float)
    size = np.array([drawn["width"], drawn["height"]]) + drawn["strokeWidth"]
    anchor = np.array([0.5 if drawn[axis] == "center" else 0 for axis in ("originX", "originY")])
    start = np.array([drawn["left"], drawn["top"]]) - size * anchor
    shares = [(0.5, 0.5)] if "radius" in drawn else [(0, 0), (1, 0), (1, 1), (0, 1)]
    return start + size * np.array(shares)
