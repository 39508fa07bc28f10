"""Correct: go through a scene cell by cell, on the sketch canvas or in the editor."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from rooftrace.annotations.editing.edits import Edit, EditContext
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.review.queue import next_cell, rank_cells
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components import sketch
from rooftrace.app.ui.components.colours import STATUS_COLOURS, show_legend
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.viewer import show_viewer
from rooftrace.app.web.served import publish_shapes
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.runtime.errors import RooftraceError

_HINTS = {
    "Canvas": "One cell at a time. The editor has zoom, dragging and keys.",
    "Editor": "Click a shape to select it, or drag a corner. Press **?** for the keys.",
}


def show(workspace: Workspace) -> None:
    record = session.required_scene(workspace)
    with st.container(horizontal=True, vertical_alignment="center"):
        way = st.segmented_control(
            "Way",
            _HINTS,
            default="Canvas",
            required=True,
            label_visibility="collapsed",
            key="way",
            bind="query-params",
        )
        version = session.pick_version(
            workspace,
            "Suggestions from",
            "suggesting",
            DEFAULT_MODEL,
            record,
            label_visibility="collapsed",
            width=210,
        )
        st.caption(_HINTS[way])
        if st.button("See it in Compare", icon=":material/arrow_forward:"):
            session.go_to("compare")
    needed = [
        version,
        *(workspace.versions.current(f, record) for f in (OUTLINE_MODEL, MASK_MODEL)),
    ]
    # Above the editor, a progress bar that went away would move the map under the user's hand.
    with st.sidebar if way == "Editor" else st.container():
        ready = ensure_predictions(workspace, record, needed)
    editing = workspace.predictions.edit_context(record, version, session.device())
    ranking = rank_cells(workspace.predictions.disagreement(record))
    if way == "Editor":
        _show_editor(workspace, record, version, editing, ranking)
    else:
        _show_canvas(workspace, record, editing, ranking, ready)


def _show_editor(
    workspace: Workspace,
    record: SceneRecord,
    version: Version,
    editing: EditContext,
    ranking: list[int],
) -> None:
    suggestions = editing.suggestions
    show_viewer(
        workspace,
        "editor",
        record,
        model=version.id,
        device=session.device(),
        author=session.author(),
        suggestions={
            "key": suggestions.key,
            "shapes": publish_shapes(f"{suggestions.key}-suggested", suggestions.found.outlines),
        },
        grid={"xs": editing.grid.xs.tolist(), "ys": editing.grid.ys.tolist()},
        ranking=ranking,
        colours=STATUS_COLOURS,
        lookAt=st.session_state.pop("look-at", None),
    )


@st.fragment
def _show_canvas(
    workspace: Workspace, record: SceneRecord, editing: EditContext, ranking: list[int], ready: bool
) -> None:
    key = f"cell-{record.id}-{len(ranking)}"
    if key not in st.session_state:
        if not ready and len(ranking) < 500:
            return  # The queue's order is a moment away.
        first = next_cell(ranking, editing.grid.done(editing.log.labels()))
        st.session_state[key] = ranking[0] if first is None else first
    cell = st.session_state[key]

    def move_on() -> None:
        following = next_cell(ranking, editing.grid.done(editing.log.labels()), cell)
        st.session_state[key] = cell if following is None else following

    def apply(kind: str) -> None:
        sketch.take_gestures(editing, record.id)
        if kind == "undo" and sketch.has_unfinished_quad():
            sketch.wipe_canvas()
            return
        try:
            editing.apply(Edit(kind, cell=cell), session.stamp("canvas"))
        except RooftraceError as error:
            st.session_state["canvas-error"] = str(error)
            return
        sketch.wipe_canvas()
        if kind == "finish":
            move_on()
        elif kind in ("undo", "redo") and (changed := editing.last_changed_cell(cell)) is not None:
            st.session_state[key] = changed

    sketch.take_gestures(editing, record.id)
    if error := st.session_state.pop("canvas-error", None):
        st.toast(session.plain(error), icon=":material/error:")
    with st.container(horizontal=True, gap="medium"):
        canvas, controls = (
            st.container(width=sketch.SIDE + 4, key="sketch-frame"),
            st.container(width=305),
        )
    with controls:
        tool = st.segmented_control(
            "Tool",
            sketch.TOOLS,
            default="Corners",
            required=True,
            width="stretch",
            key="tool",
            persist_state="session",
        )
        st.caption(sketch.TOOLS[tool][1])
    with canvas:
        sketch.show_sketch(editing, cell, tool)
    with controls:
        _show_controls(editing, cell, apply, move_on)
        _show_queue(editing, cell, key)
        _follow_others(workspace, record)


@st.fragment(run_every=2)
def _follow_others(workspace: Workspace, record: SceneRecord) -> None:
    if workspace.scenes.revision(record) != sketch.shown_revision():
        st.rerun()


def _show_controls(
    editing: EditContext, cell: int, apply: Callable[[str], None], move_on: Callable[[], None]
) -> None:
    labels = editing.log.labels()
    waiting = len(editing.suggestions.open_in(labels, editing.grid.area(cell)))
    can_undo, can_redo = map(bool, editing.log.stacks(session.author()))

    def button(label: str, kind: str, **options: Any) -> None:
        st.button(label, f"{kind}-{cell}", on_click=apply, args=(kind,), width="stretch", **options)

    show_legend({status.title(): colour for status, colour in STATUS_COLOURS.items()})
    if cell in editing.grid.done(labels):
        button("This cell is done. Reopen it", "reopen", icon=":material/lock_open:")
    else:
        title = f"Accept {waiting} and mark cell done" if waiting else "Mark cell done"
        button(title, "finish", type="primary", icon=":material/check:")
    with st.container(horizontal=True):
        button("Accept the rest", "accept-rest", disabled=not waiting)
        st.button("Next cell", on_click=move_on, width="stretch", icon=":material/skip_next:")
    with st.container(horizontal=True):
        button(
            "Undo",
            "undo",
            icon=":material/undo:",
            disabled=not (can_undo or sketch.has_unfinished_quad()),
        )
        button("Redo", "redo", icon=":material/redo:", disabled=not can_redo)
    st.caption(
        f":material/cloud_done: All saved. Buildings in this scene: {len(labels.buildings):,}."
    )


def _show_queue(editing: EditContext, cell: int, key: str) -> None:
    grid = editing.grid
    done = grid.done(editing.log.labels())
    st.progress(len(done) / len(grid), f"{len(done):,} of {len(grid):,} cells done")
    if len(done) == len(grid):
        st.success("Every cell is done. Retrain from the sidebar, or export the buildings.")
    row, column = divmod(cell, grid.columns)

    def jump() -> None:
        st.session_state[key] = (
            (st.session_state[f"row-{cell}"] - 1) * grid.columns
            + st.session_state[f"column-{cell}"]
            - 1
        )

    with st.container(horizontal=True, wrap=False):
        st.number_input(
            "Row", 1, len(grid) // grid.columns, row + 1, key=f"row-{cell}", on_change=jump
        )
        st.number_input("Column", 1, grid.columns, column + 1, key=f"column-{cell}", on_change=jump)
