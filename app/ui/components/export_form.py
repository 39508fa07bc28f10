"""Downloading a scene's buildings, or its labelled ground as a dataset."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from rooftrace.annotations.exchange.exporting import layer_of_labels, squared_up, without_mapped
from rooftrace.annotations.exchange.formats.registry import FORMATS, layer_bytes
from rooftrace.annotations.exchange.placing import count_of
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui.components.dataset_download import show_dataset_download
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.model_pickers import pick_version, version_title
from rooftrace.app.ui.components.osm_export import show_osm_export
from rooftrace.app.ui.messages import plain
from rooftrace.engine.models.specs import DEFAULT_MODEL

_BUILDINGS, _DATASET, _OSM = "Buildings", "Dataset", "OSM changes"


def is_on_osm_changes(record: SceneRecord) -> bool:
    """Whether `show_export` will show the changes for OpenStreetMap, and so use its `beside`."""
    return bool(record.footprint) and st.session_state.get("export-what") == _OSM


def show_export(workspace: Workspace, record: SceneRecord, beside: DeltaGenerator) -> None:
    """With its defaults, one click gives the labels or, if there are none, the suggestions."""
    st.subheader("Export", anchor=False)
    wanted = st.segmented_control(
        "What",
        [_BUILDINGS, _DATASET, *([_OSM] if record.footprint else [])],
        default=_BUILDINGS,
        required=True,
        key="export-what",
        wrap=True,
        label_visibility="collapsed",
        persist_state="session",
    )
    if wanted == _BUILDINGS:
        _show_buildings(workspace, record)
    elif wanted == _OSM:
        show_osm_export(workspace, record, beside)
    else:
        show_dataset_download(workspace, record)


def _show_buildings(workspace: Workspace, record: SceneRecord) -> None:
    names = [name for name in FORMATS if record.footprint or name != "osm"]
    name = st.selectbox(
        "Format",
        names,
        format_func=lambda name: FORMATS[name].title,
        key="export-format",
        persist_state="session",
    )
    unlabelled = not workspace.scenes.progress(record).buildings
    with_suggestions = st.checkbox(
        "Add the suggestions that nobody has reviewed",
        unlabelled,
        key=f"export-suggestions-{record.id}-{unlabelled}",
        wrap=True,
    )
    download_place = st.container()
    with st.expander("More options", type="compact"):
        version = pick_version(
            workspace,
            "Suggestions from",
            "suggesting",
            DEFAULT_MODEL,
            record,
            disabled=not with_suggestions,
        )
        square = st.checkbox("Square up the suggestions", disabled=not with_suggestions)
        only_new = bool(record.footprint) and st.checkbox(
            "Leave out buildings that OpenStreetMap already has", wrap=True
        )
    with download_place:
        if with_suggestions and not ensure_predictions(workspace, record, [version]):
            return
        editing = workspace.predictions.edit_context(record, version)
        whole = layer = layer_of_labels(editing, record.credit, with_suggestions)
        if only_new:
            with st.spinner("Asking OpenStreetMap…"):
                layer = without_mapped(whole, workspace.overpass)
        st.download_button(
            f"Download {count_of(len(layer), 'building')}",
            lambda: layer_bytes(squared_up(layer) if square else layer, name),
            record.name + FORMATS[name].suffix,
            on_click="ignore",
            type="primary",
            icon=":material/download:",
            disabled=not len(layer),
        )
        if not len(whole):
            st.caption("There are no buildings yet. Accept or draw some in Correct.")
        elif not len(layer):
            st.caption("OpenStreetMap already has every one of these buildings.")
        elif layer.scene.measured_gsd is None:
            st.caption("The scale is an estimate, so areas are left blank. Set it in Compare.")
        if with_suggestions:
            st.caption(plain(f"Suggestions are from {version_title(version)}."))
        if record.credit:
            st.caption(plain(record.credit))
