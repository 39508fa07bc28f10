"""The sketch canvas: one magnified cell. It only takes gestures; the shapes are its background."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
import shapely
import streamlit as st
from streamlit_drawable_canvas import st_canvas

from rooftrace.annotations.editing.edits import Edit, EditContext
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.annotations.store.labels import BUILDING, Status, outlines_of
from rooftrace.app.ui import session
from rooftrace.app.ui.components.colours import STATUS_COLOURS
from rooftrace.engine.imagery.display import encode_jpeg
from rooftrace.engine.imagery.pixels import read_padded
from rooftrace.engine.outlines.rasterise import rgb, stroke
from rooftrace.engine.runtime.errors import RooftraceError

SIDE = 590
#: Each tool's drawing mode and instruction.
TOOLS = {
    "Corners": ("point", "Click a roof's four corners to add a quad, or to replace the one there."),
    "Strike": ("freedraw", "Draw a line through a shape to delete it."),
    "Loop": ("freedraw", "Tap a roof, or draw a rough loop around it, and the model fits a quad."),
    "Box": ("rect", "Drag a rough box around a roof, and the model fits a quad."),
}
_MARGIN = 0.14
_TAP_PIXELS = 8
_SHARPNESS = 2
# The canvas's toolbar sits above it, and would undo strokes and not edits: crop it away. In a
# narrow frame the canvas shrinks; tan(atan2(a, b)) is how CSS divides two lengths.
_STYLE = f"""<style>
.st-key-sketch-frame {{ overflow: hidden; gap: 0; container-type: inline-size; }}
.st-key-sketch-frame .stBidiComponentIsolated {{ zoom: min(1, tan(atan2(100cqw, {SIDE + 4}px))); }}
</style>"""


@dataclass(frozen=True)
class _View:
    """What was on screen. A canvas point lies at `origin + point * step` in the scene."""

    cell: int
    tool: str
    origin: np.ndarray
    step: np.ndarray
    revision: int


@dataclass
class _Canvas:
    key: str
    view: _View | None = None
    #: The drawing's objects that have been turned into gestures.
    taken: list[Any] = field(default_factory=list)
    corners: list[np.ndarray] = field(default_factory=list)
    wipes: int = 0


def wipe_canvas() -> None:
    if canvas := st.session_state.get("sketch"):
        canvas.corners, canvas.wipes = [], canvas.wipes + 1


def shown_revision() -> int:
    return st.session_state["sketch"].view.revision


def has_unfinished_quad() -> bool:
    return bool(st.session_state["sketch"].corners)


def take_gestures(editing: EditContext, scene_id: str) -> None:
    """Store what has been drawn since the last run, as meant in the view that it was drawn on."""
    canvas: _Canvas | None = st.session_state.get("sketch")
    if canvas is None or canvas.key != f"sketch-{scene_id}":
        st.session_state["sketch"] = _Canvas(f"sketch-{scene_id}")
    elif view := canvas.view:
        drawing = (st.session_state.get(canvas.key) or {}).get("drawing") or {}
        # Streamlit may end this run at any `st` call, so all is stored before anything is shown.
        stamp, errors = session.stamp("canvas", view.revision), []
        for kind, points in _gestures(canvas, drawing.get("raw", {}).get("objects", []), view.tool):
            try:
                editing.apply(
                    Edit(kind, points=view.origin + points * view.step),
                    replace(stamp, key=new_id()),
                )
            except RooftraceError as error:
                errors.append(error)
        for problem in errors:
            st.toast(session.plain(problem), icon=":material/error:")


def show_sketch(editing: EditContext, cell: int, tool: str) -> None:
    left, top, right, bottom = editing.grid.bounds(cell)
    pixel_size = np.array(editing.scene.pixel_size)
    metres = (np.array([right - left, bottom - top]) * pixel_size).max()
    step = metres * (1 + 2 * _MARGIN) / SIDE / pixel_size
    origin = np.array([left + right, top + bottom]) / 2 - step * SIDE / 2
    canvas: _Canvas = st.session_state["sketch"]
    if canvas.view and (canvas.view.cell, canvas.view.tool) != (cell, tool):
        wipe_canvas()
    canvas.view = _View(cell, tool, origin, step, editing.log.labels().revision)
    st.html(_STYLE)
    st_canvas(
        fill_color="#ffffff" if tool == "Corners" else "#ffffff22",
        stroke_color="#ef4444" if tool == "Strike" else "#ffffff",
        stroke_width=1 if tool == "Corners" else 3,
        point_display_radius=2,
        background_image=_background(editing, cell, origin, step),
        drawing_mode=TOOLS[tool][0],
        # A new initial drawing is the only way to clear the canvas.
        initial_drawing={"objects": [], "wipes": canvas.wipes},
        width=SIDE,
        height=SIDE,
        key=canvas.key,
    )


def _gestures(canvas: _Canvas, objects: list[Any], tool: str) -> Iterator[tuple[str, np.ndarray]]:
    """The kind of edit and the canvas points of each gesture not yet taken."""
    drawn = [points.tolist() for points in map(_points, objects)]
    known = len(canvas.taken) if drawn[: len(canvas.taken)] == canvas.taken else 0
    canvas.taken = drawn
    for points in map(np.array, drawn[known:]):
        if tool == "Corners":
            # The dots stay: wiping them could take the next roof's first clicks with it.
            canvas.corners.append(points[0])
            if len(canvas.corners) == 4:
                corners, canvas.corners = canvas.corners, []
                yield "draw", np.array(corners)
        else:
            canvas.wipes += 1
            is_tap = np.ptp(points, axis=0).max() < _TAP_PIXELS
            yield "strike" if tool == "Strike" else "fit", points[:1] if is_tap else points


def _points(drawn: dict[str, Any]) -> np.ndarray:
    """A Fabric.js object's points: a path's nodes, a rectangle's corners, a dot's centre."""
    if "path" in drawn:
        return np.array([command[-2:] for command in drawn["path"]], dtype=float)
    size = np.array([drawn["width"], drawn["height"]]) + drawn["strokeWidth"]
    anchors = {"left": 0, "top": 0, "center": 0.5}
    start = (drawn["left"], drawn["top"]) - size * (
        anchors[drawn["originX"]],
        anchors[drawn["originY"]],
    )
    shares = [(0.5, 0.5)] if "radius" in drawn else [(0, 0), (1, 0), (1, 1), (0, 1)]
    return start + size * np.array(shares)


def _background(editing: EditContext, cell: int, origin: np.ndarray, step: np.ndarray) -> bytes:
    end, side, step = origin + step * SIDE, SIDE * _SHARPNESS, step / _SHARPNESS
    pixels = read_padded(editing.scene, (origin[0], origin[1], end[0], end[1]), side, side)
    (left, top), (right, bottom) = (
        (np.reshape(editing.grid.bounds(cell), (2, 2)) - origin) / step
    ).astype(int)
    shown = cv2.convertScaleAbs(pixels, alpha=0.6)
    shown[top:bottom, left:right] = pixels[top:bottom, left:right]
    labels, view = editing.log.labels(), shapely.box(*origin, *end)
    items = [labels.buildings[i] for i in labels.index.query(view)] + editing.suggestions.open_in(
        labels, view
    )
    for status in (Status.SUGGESTED, *BUILDING):
        outlines = outlines_of([item for item in items if item.status == status])
        outlines = shapely.transform(outlines, lambda points: (points - origin) / step)
        stroke(shown, outlines, rgb(STATUS_COLOURS[status]), thickness=2, smooth=True)
    return encode_jpeg(shown)
