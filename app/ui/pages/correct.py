"""Correct: go through a scene cell by cell, in the editor or on the sketch canvas."""

from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from rooftrace.annotations.editing.adopting import adopting
from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.editing.operations import JUDGEMENTS, OPERATIONS
from rooftrace.annotations.editing.tagging import OSM_ID_KEYS, PRESETS
from rooftrace.annotations.review.progress import cells_to_map
from rooftrace.annotations.review.queue import rank_cells
from rooftrace.annotations.store.references import Reference
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.canvas_panel import show_canvas
from rooftrace.app.ui.components.chosen_scene import required_scene
from rooftrace.app.ui.components.colours import HELD_COLOUR, STAGE_COLOURS, STATUS_COLOURS
from rooftrace.app.ui.components.current_cell import current_cell, set_cell
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.model_pickers import Source, pick_source
from rooftrace.app.ui.components.team_presence import team_settings, works_in_team
from rooftrace.app.ui.components.viewer import show_viewer
from rooftrace.app.web.served import publish_shapes
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.geometry import rings_of


def show(workspace: Workspace) -> None:
    """The page."""
    record = required_scene(workspace)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="ways"):
        way = st.segmented_control(
            "Way",
            ["Editor", "Canvas"],
            default="Editor",
            required=True,
            label_visibility="collapsed",
            key="way",
            bind="query-params",
        )
        source = pick_source(
            workspace,
            "Suggestions from",
            "suggesting",
            DEFAULT_MODEL,
            record,
            label_visibility="collapsed",
            width=200,
        )
    version = workspace.versions.default(record) if isinstance(source, Reference) else source
    compared = [workspace.versions.current(role, record) for role in (OUTLINE_MODEL, MASK_MODEL)]
    # Above the imagery, a progress bar that went away would move it under the user's hand.
    with st.sidebar:
        has_suggestions = ensure_predictions(workspace, record, [version])
        # These only order the cells, and beside them the suggestions would take thrice as long.
        ready = has_suggestions and ensure_predictions(workspace, record, compared)
    editing = workspace.predictions.edit_context(record, version, session.device())
    if isinstance(source, Reference):
        editing = adopting(editing, workspace.references, source)
    project = workspace.projects.of_scene(record.id)
    wanted = set(cells_to_map(editing.scene, project) or range(len(editing.grid)))
    ranking = rank_cells(workspace.predictions.disagreement(record))
    ranking = [cell for cell in ranking if cell in wanted]
    if way == "Editor":
        team = team_settings(editing.scene, project) if works_in_team(workspace) else None
        _show_editor(workspace, record, source, editing, ranking, team)
    else:
        show_canvas(record, editing, ranking, ready, workspace.reservations)


@st.fragment
def _show_editor(
    workspace: Workspace,
    record: SceneRecord,
    source: Source,
    editing: EditContext,
    ranking: list[int],
    team: dict[str, Any] | None,
) -> None:
    suggestions = editing.suggestions
    show_viewer(
        workspace,
        "editor",
        record,
        on_cell=partial(_follow_editor, record),
        model=source.id,
        device=session.device(),
        author=session.author(),
        suggestions={
            "key": suggestions.key,
            "shapes": publish_shapes(f"{suggestions.key}-suggested", suggestions.found.outlines),
        },
        grid={"xs": editing.grid.xs.tolist(), "ys": editing.grid.ys.tolist()},
        ranking=ranking,
        cell=current_cell(record, len(editing.grid)),
        team=team,
        stageColours=STAGE_COLOURS,
        heldColour=HELD_COLOUR,
        presets=PRESETS,
        fixedTags=OSM_ID_KEYS,
        colours=STATUS_COLOURS,
        judgements=JUDGEMENTS,
        editNames={kind: operation.name for kind, operation in OPERATIONS.items()},
        clicked=_clicked_in_compare(editing),
    )


def _follow_editor(record: SceneRecord, cell: int) -> None:
    set_cell(record, cell)
    st.session_state.pop("look-at", None)


def _clicked_in_compare(editing: EditContext) -> dict[str, Any] | None:
    """A model's shape comes with its outline, since the editor may not be suggesting it."""
    clicked = st.session_state.get("look-at")
    if clicked is None or clicked["isLabel"]:
        return clicked
    item = editing.suggestions.with_bounds(clicked["box"])
    if item is None:
        return clicked
    rings = rings_of(np.array([item.outline]))[0]
    return clicked | {"shape": {"id": item.id, "status": item.status, "rings": rings}}
