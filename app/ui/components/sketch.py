"""The sketch canvas: one magnified cell. It only takes gestures; the shapes are its background."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import cv2
import numpy as np
import shapely
import streamlit as st
from streamlit_drawable_canvas import st_canvas

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.editing.request import Edit
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.annotations.store.labels import outlines_of
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.app.ui import session
from rooftrace.app.ui.components.colours import STATUS_COLOURS
from rooftrace.app.ui.components.sketch_gestures import TOOLS, gestures_of
from rooftrace.engine.imagery.display import encode_jpeg
from rooftrace.engine.imagery.pixels import read_padded
from rooftrace.engine.outlines.rasterise import rgb, stroke
from rooftrace.engine.runtime.errors import RooftraceError

SIDE = 590
_MARGIN = 0.14
_SHARPNESS = 2
_WHITE = (255, 255, 255)
# The canvas's toolbar sits above it, and would undo strokes and not edits: crop it away. In a
# narrow frame the canvas shrinks; tan(atan2(a, b)) is how CSS divides two lengths.
_STYLE = f"""<style>
.st-key-sketch-frame {{ overflow: hidden; gap: 0; container-type: inline-size; }}
.st-key-sketch-frame > * > * {{ zoom: min(1, tan(atan2(100cqw, {SIDE + 4}px))); }}
</style>"""


@dataclass(frozen=True)
class _Sheet:
    """What the strokes since the last wipe were drawn on.

    It lies hidden in the drawing, so strokes that arrive late, even at a restarted server, are
    applied where they were meant, and once.
    """

    cell: int
    tool: str
    key: str = field(default_factory=new_id)


@dataclass
class Sketch:
    """One tab's canvas for one scene."""

    key: str
    #: The revision of the shapes on screen.
    revision: int = 0
    #: Canvas points of the shape that is being clicked out.
    corners: list[np.ndarray] = field(default_factory=list)
    #: Why the last gestures or buttons did nothing. They stay until the next.
    problems: list[str] = field(default_factory=list)
    _sheet: _Sheet | None = None
    _taken: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, record: SceneRecord) -> "Sketch":
        """This tab's."""
        return st.session_state.setdefault(f"sketch-of-{record.id}", cls(f"sketch-{record.id}"))

    def wipe(self) -> None:
        """Clear the strokes, any unfinished shape, and the messages."""
        self._sheet, self.corners, self.problems = None, [], []

    def take_gestures(self, editing: EditContext) -> bool:
        """Store what has been drawn since the last call. Returns whether there was anything."""
        drawing = (st.session_state.get(self.key) or {}).get("drawing") or {}
        objects = drawing.get("raw", {}).get("objects")
        if not objects:
            self.corners = []
            return False
        sheet = _Sheet(**json.loads(objects[0]["text"]))
        gestures, corners = gestures_of(objects[1:], sheet.tool)
        if sheet == self._sheet:
            self.corners = corners
        # Not by number: a canvas that comes back from another page has lost its strokes.
        keyed = {f"{sheet.key}-{zlib.crc32(each.points.tobytes())}": each for each in gestures}
        new = {key: gesture for key, gesture in keyed.items() if key not in self._taken}
        if not new:
            return False
        origin, step = _placement(editing, sheet.cell)
        # Streamlit may end this run at any `st` call, so none stands between the edits.
        stamp, problems = session.stamp("canvas", self.revision), []
        for key, (kind, points) in new.items():
            try:
                editing.apply(Edit(kind, points=origin + points * step), replace(stamp, key=key))
            except RooftraceError as error:
                problems.append(str(error))
            self._taken.add(key)
        # Dots stay: wiping them could take the next roof's first clicks with it.
        if TOOLS[sheet.tool].mode != "point":
            self.wipe()
        self.problems = problems
        return True

    def show(self, editing: EditContext, cell: int, tool: str) -> None:
        """The canvas, over the cell's imagery and shapes."""
        if self._sheet and (self._sheet.cell, self._sheet.tool) != (cell, tool):
            self.wipe()
        self._sheet = self._sheet or _Sheet(cell, tool)
        self.revision = editing.log.labels().revision
        hidden: dict[str, Any] = {"type": "Text", "visible": False}
        makes_dots = TOOLS[tool].mode == "point"
        st.html(_STYLE)
        st_canvas(
            fill_color="#ffffff" if makes_dots else "#ffffff22",
            stroke_color="#ef4444" if tool == "Strike" else "#ffffff",
            stroke_width=1 if makes_dots else 3,
            point_display_radius=2,
            background_image=_background(editing, cell, self.corners),
            drawing_mode=TOOLS[tool].mode,
            # A new initial drawing is the only way to clear the canvas.
            initial_drawing={"objects": [hidden | {"text": json.dumps(asdict(self._sheet))}]},
            width=SIDE,
            height=SIDE,
            key=self.key,
        )
        # A session that replaces a lost one can read the drawing only now.
        if self.take_gestures(editing):
            st.rerun()


def _placement(editing: EditContext, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """A canvas point lies at `origin + point * step` in scene pixels. Both are (2,)."""
    start, end = np.reshape(editing.grid.bounds(cell), (2, 2))
    pixel_size = np.array(editing.scene.pixel_size)
    metres = ((end - start) * pixel_size).max()
    step = metres * (1 + 2 * _MARGIN) / SIDE / pixel_size
    return (start + end) / 2 - step * SIDE / 2, step


def _background(editing: EditContext, cell: int, corners: list[np.ndarray]) -> bytes:
    origin, step = _placement(editing, cell)
    end, side = origin + step * SIDE, SIDE * _SHARPNESS

    def on_picture(points: np.ndarray) -> np.ndarray:
        return (points - origin) / step * _SHARPNESS

    pixels = read_padded(editing.scene, (origin[0], origin[1], end[0], end[1]), side, side)
    cell_corners = np.reshape(editing.grid.bounds(cell), (2, 2))
    (left, top), (right, bottom) = on_picture(cell_corners).astype(int)
    shown = cv2.convertScaleAbs(pixels, alpha=0.6)
    shown[top:bottom, left:right] = pixels[top:bottom, left:right]
    labels, view = editing.log.labels(), shapely.box(*origin, *end)
    items = [labels.buildings[i] for i in labels.index.query(view)]
    items += editing.suggestions.open_in(labels, view)
    for status, colour in STATUS_COLOURS.items():
        outlines = outlines_of([item for item in items if item.status == status])
        stroke(shown, shapely.transform(outlines, on_picture), rgb(colour), 2, smooth=True)
    if corners:
        walls = (np.array(corners) * _SHARPNESS).astype(np.int32)
        cv2.polylines(shown, [walls], False, _WHITE, 2, cv2.LINE_AA)
        cv2.circle(shown, walls[0].tolist(), 8 * _SHARPNESS, _WHITE, 2, cv2.LINE_AA)
    return encode_jpeg(shown)
