"""The Leaflet component: Compare's two panes, and the editor. Its code is in browser/."""

from pathlib import Path
from typing import Any

import streamlit as st

from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.outlines.frames import TILE

_LOADER = (Path(__file__).parents[2] / "browser" / "loader.js").read_text("utf-8")

_component = st.components.v2.component("rooftrace_viewer", js=_LOADER, isolate_styles=False)


def show_viewer(
    workspace: Workspace, view: str, record: SceneRecord, **settings: Any
) -> dict[str, Any] | None:
    """Show `compare` or `editor`. Returns the error that the user has just clicked, if any."""
    scene = workspace.scenes.open(record)
    key = f"{view}-{record.id}-{scene.fingerprint}"
    facts = {
        "id": record.id,
        "width": scene.width,
        "height": scene.height,
        "gsd": scene.gsd,
        # So that a tile is a whole number of screen pixels high.
        "aspect": round(TILE * scene.pixel_size[1] / scene.pixel_size[0]) / TILE,
        "version": scene.pixels_key,
        "credit": record.credit,
    }
    data = {"view": view, "scene": facts, **settings}
    clicked = _component(key=key, data=data, on_clicked_change=lambda: None).get("clicked")
    if clicked == st.session_state.get("last-clicked"):
        return None
    st.session_state["last-clicked"] = clicked
    return clicked
