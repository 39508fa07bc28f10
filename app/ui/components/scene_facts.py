"""What was read from a scene's files, and the settings that overrule it."""

from dataclasses import replace

import streamlit as st

from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.web.served import optional_workspace
from rooftrace.engine.imagery.scene import COARSEST_GSD, FINEST_GSD


@optional_workspace
def describe(workspace: Workspace, record: SceneRecord) -> str:
    scene = workspace.scenes.open(record)
    how = " (estimated)" if record.gsd_estimated else " (set by you)" if record.gsd else ""
    facts = [
        f"{scene.width:,} × {scene.height:,} px",
        f"{scene.gsd:.3g} m a pixel{how}",
        scene.crs_name or "no georeference",
        f"bands {', '.join(map(str, scene.bands))} of {scene.band_count} ({scene.data_type})",
    ]
    return session.plain(" · ".join(facts))


@optional_workspace
def show_reading_settings(workspace: Workspace, record: SceneRecord) -> None:
    scene_store = workspace.scenes
    scene = scene_store.open(record)
    with (
        st.popover("Resolution and bands", icon=":material/tune:"),
        st.form(f"reading-{record.id}", border=False),
    ):
        shown = round(scene.gsd, 3)
        gsd = st.number_input("Metres per pixel", FINEST_GSD, COARSEST_GSD, shown, 0.05, "%.3f")
        red, green, blue = (
            column.selectbox(name, range(1, scene.band_count + 1), band - 1)
            for column, name, band in zip(
                st.columns(3), ("Red", "Green", "Blue"), scene.bands, strict=True
            )
        )
        with st.container(horizontal=True), session.showing_errors():
            if st.form_submit_button("Apply", type="primary"):
                scale = record if gsd == shown else replace(record, gsd=gsd, gsd_estimated=False)
                scene_store.update(replace(scale, bands=(red, green, blue)))
                st.rerun()
            if st.form_submit_button("As in the file"):
                scene_store.update(replace(record, gsd=None, gsd_estimated=False, bands=None))
                st.rerun()


def show_removal(workspace: Workspace, record: SceneRecord) -> None:
    scene_store = workspace.scenes
    with st.popover("Remove", icon=":material/delete:"):
        count = len(scene_store.log(record.id).labels().buildings)
        st.write(
            f"This removes {session.plain(record.name)} from the workspace, with its {count:,} "
            "labelled buildings and their history. It cannot be undone. Your own files stay."
        )
        if st.button("Remove scene and labels", type="primary"):
            scene_store.remove(record)
            session.go_to("map")
