"""Map: see, choose and add scenes."""

import shapely
import streamlit as st

from rooftrace.annotations.store.labels import Status
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components import add_imagery, online_imagery, recycle_bin, scene_facts
from rooftrace.app.ui.components.colours import STATUS_COLOURS, show_legend
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.locate import show_locate
from rooftrace.app.web import warm_up
from rooftrace.engine.runtime.errors import RooftraceError

# A larger scene waits until it is opened in Compare.
_MOST_M2_DETECTED_UNASKED = 1e6


def _show_download(workspace: Workspace) -> None:
    online_imagery.show_download(workspace, st.session_state.get("area"))


_PANELS = {
    "Upload": add_imagery.show_upload,
    "Library": add_imagery.show_library,
    "Samples": add_imagery.show_samples,
    "Online": _show_download,
}


def show(workspace: Workspace) -> None:
    """The page."""
    with st.container():
        record = _show_heading(workspace)
    map_column, add_column = st.columns([5, 3], gap="medium")
    # Before the map, whose first report starts a rerun that would swallow a click on a button.
    with add_column, st.container(border=True):
        way = st.segmented_control(
            "Add imagery", _PANELS, default="Upload", required=True, width="stretch"
        )
        online = way == "Online"
        centre = online_imagery.pick_place() if online else None
        _PANELS[way](workspace)
    with add_column:
        recycle_bin.show_bin(workspace.scenes)
    with map_column:
        # Only now, so that the rest of the first screen does not wait for folium to load.
        warm_up.let_first_scripts_load()
        from rooftrace.app.ui.components.world_map import show_world_map

        corner, area = (st.session_state.get(key) if online else None for key in ("corner", "area"))
        clicked = show_world_map(workspace, record, centre, corner, area)
        show_legend(
            {
                "Labelled": STATUS_COLOURS[Status.DRAWN],
                "Suggested": STATUS_COLOURS[Status.SUGGESTED],
            }
        )
    if clicked and clicked != st.session_state.get("last-map-click"):
        st.session_state["last-map-click"] = clicked
        if online:
            online_imagery.take_corner(clicked)
            st.rerun()
        _select_at(workspace, clicked, record)


def _show_heading(workspace: Workspace) -> SceneRecord | None:
    if record := session.named_scene(workspace):
        try:
            record = session.ready_to_view(workspace, record)
        except RooftraceError as error:
            _show_unreadable(workspace, record, error)
            return None
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(gap=None, key="heading"):
            if record is None:
                st.subheader("Map the buildings in your imagery", anchor=False)
                st.caption(
                    "Add imagery, compare two models on it, correct their outlines, and retrain."
                )
            else:
                st.subheader(session.plain(record.name), anchor=False)
                st.caption(scene_facts.describe(workspace, record))
        if record is None:
            add_imagery.show_practice_button(workspace, type="primary")
            return None
        scene_facts.show_reading_settings(workspace, record)
        scene_facts.show_removal(workspace, record)
        if st.button("Compare models", type="primary", icon=":material/arrow_forward:"):
            session.go_to("compare")
    scene = workspace.scenes.open(record)
    if not record.footprint:
        st.info("This picture has no georeference, so it is not on the map. Everything else works.")
    elif scene.frame.area * scene.pixel_area <= _MOST_M2_DETECTED_UNASKED:
        ensure_predictions(workspace, record, [workspace.versions.default(record)])
    return record


def _show_unreadable(workspace: Workspace, record: SceneRecord, error: RooftraceError) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(session.plain(record.name), anchor=False)
        scene_facts.show_removal(workspace, record)
    st.error(session.plain(error))
    show_locate(workspace, record)


def _select_at(
    workspace: Workspace, point: tuple[float, float], selected: SceneRecord | None
) -> None:
    """Select a scene under the click. Leaflet reports a click on a marker at the marker's point."""
    for record in workspace.scenes.all():
        hit = record.footprint and shapely.Polygon(record.footprint).dwithin(
            shapely.Point(point), 1e-7
        )
        if hit and record != selected:
            session.go_to("map", scene=record.name)
