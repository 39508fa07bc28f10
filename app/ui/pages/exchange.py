"""Import and export: labels in, buildings out."""

import streamlit as st

from rooftrace.annotations import intake
from rooftrace.annotations.exchange.exporting import layer_of_labels, squared_up, without_mapped
from rooftrace.annotations.exchange.formats.registry import FORMATS, layer_bytes
from rooftrace.annotations.exchange.importing import Coverage
from rooftrace.annotations.store.labels import Status
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.app.ui import session
from rooftrace.app.ui.components.add_imagery import LABEL_SUFFIXES, save_upload
from rooftrace.app.ui.components.detection import ensure_predictions
from rooftrace.app.ui.components.offset_offer import offer_shift
from rooftrace.app.web.served import workspace
from rooftrace.engine.models.specs import DEFAULT_MODEL

_COVERAGES = {
    Coverage.EXTENT: "The area that they span",
    Coverage.SCENE: "The whole scene",
    Coverage.NONE: "Nowhere: some buildings are missing",
}
_FILE, _OPENSTREETMAP = "A file", "OpenStreetMap"


def show() -> None:
    record = session.required_scene()
    importing, exporting = st.columns(2, border=True)
    with importing, session.showing_errors():
        _show_import(record)
    with exporting, session.showing_errors():
        _show_export(record)
    with importing:
        if workspace().scenes.log(record.id).labels().having(Status.IMPORTED):
            ensure_predictions(record, [workspace().versions.current(DEFAULT_MODEL)])
            offer_shift(record)


def _show_import(record: SceneRecord) -> None:
    opened = workspace()
    st.subheader("Import labels", anchor=False)
    sources = [_FILE, _OPENSTREETMAP] if record.footprint else [_FILE]
    from_file = st.segmented_control("From", sources, default=_FILE, required=True) == _FILE
    file = None
    if from_file:
        file = st.file_uploader("Label file", LABEL_SUFFIXES)
        st.caption(
            "GeoJSON, GeoPackage, zipped Shapefile, KML, COCO, DOTA, YOLO-OBB or a mask image."
        )
    coverage = st.radio(
        "Where are these labels complete?",
        _COVERAGES,
        0 if from_file else 2,
        _COVERAGES.__getitem__,
        help="Only there is a model's extra shape scored as false, and bare ground learnt as such.",
    )
    if st.button("Import", type="primary", disabled=from_file and not file):
        with st.spinner("Importing…"), opened.scenes.staging() as folder:
            if file:
                summary = intake.import_file(
                    opened, record, save_upload(file, folder), session.author(), coverage
                )
            else:
                summary = intake.import_openstreetmap(opened, record, session.author(), coverage)
        session.tell_next(summary)
        st.rerun()


def _show_export(record: SceneRecord) -> None:
    opened = workspace()
    st.subheader("Export buildings", anchor=False)
    names = [name for name in FORMATS if record.footprint or name != "osm"]
    name = st.selectbox("Format", names, format_func=lambda name: FORMATS[name].title)
    with_suggestions = st.checkbox("Add a model's suggestions that nobody has reviewed", wrap=True)
    version, square = opened.versions.current(DEFAULT_MODEL), False
    if with_suggestions:
        version = session.pick_version("Suggestions from", "suggesting", DEFAULT_MODEL)
        square = st.checkbox("Square up the suggestions", help="Right angles, as mappers draw.")
        if not ensure_predictions(record, [version]):
            return
    layer = layer_of_labels(
        opened.predictions.edit_context(record, version), record.credit, with_suggestions
    )
    if record.footprint and st.checkbox(
        "Leave out buildings that OpenStreetMap already has", wrap=True
    ):
        with st.spinner("Asking OpenStreetMap…"):
            layer = without_mapped(layer, opened.overpass)
    st.download_button(
        f"Download {len(layer):,} buildings",
        lambda: layer_bytes(squared_up(layer) if square else layer, name),
        record.name + FORMATS[name].suffix,
        on_click="ignore",
        type="primary",
        icon=":material/download:",
        disabled=not len(layer),
    )
    if not len(layer):
        st.caption(
            "Nothing is labelled yet. Accept or draw buildings in Correct, or add the suggestions."
        )
    if record.credit:
        st.caption(session.plain(record.credit))
