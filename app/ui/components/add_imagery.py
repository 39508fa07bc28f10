"""Adding scenes from uploads, the library folder and the samples."""

from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from rooftrace.annotations import intake
from rooftrace.annotations.exchange.formats.geojson import written_here
from rooftrace.annotations.exchange.formats.registry import READERS
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.app.ui import session
from rooftrace.app.web.served import library, workspace
from rooftrace.engine.imagery.samples import public_samples
from rooftrace.engine.imagery.scene import (
    IMAGE_SUFFIXES,
    SIDECAR_SUFFIXES,
    find_images,
    group_adjacent,
    open_scene,
)
from rooftrace.engine.runtime.errors import RooftraceError

#: A lone .shp is no use without the files beside it.
LABEL_SUFFIXES = [suffix for suffix in READERS if suffix != ".shp"]


def save_upload(upload: UploadedFile, folder: Path) -> Path:
    path = folder / Path(upload.name.replace("\\", "/")).name
    path.write_bytes(upload.getbuffer())
    return path


def open_new_scene(record: SceneRecord, page: str = "compare") -> None:
    session.go_to(page, scene=record.name, place="")


def show_upload() -> None:
    files = st.file_uploader(
        "Imagery",
        [*IMAGE_SUFFIXES, *SIDECAR_SUFFIXES],
        accept_multiple_files=True,
        help="GeoTIFF, JPEG 2000, PNG, JPEG or WebP, with any world file. "
        "Adjacent files form one scene.",
    )
    labels = st.file_uploader(
        "Labels (optional)", LABEL_SUFFIXES, help="To score the models against."
    )
    if not st.button("Add and compare", type="primary", disabled=not files, width="stretch"):
        return
    scene_store = workspace().scenes
    with (
        session.showing_errors(),
        scene_store.staging() as folder,
        scene_store.staging() as other,
        st.spinner("Reading…"),
    ):
        paths = [save_upload(file, folder) for file in files]
        groups = group_adjacent([path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES])
        if not groups:
            raise RooftraceError(
                "None of these files is an image. Add the image with its world file."
            )
        if labels and len(groups) > 1:
            raise RooftraceError(
                "These images make several scenes. Add one at a time with its labels."
            )
        for group in groups[1:]:
            open_scene(group)  # So that one bad file stores none of them.
        records = [scene_store.add_copies(group) for group in groups]
        if labels:
            _import(records[0], save_upload(labels, other))
        open_new_scene(records[0])


def _import(record: SceneRecord, labels: Path) -> None:
    try:
        session.tell_next(intake.import_file(workspace(), record, labels, session.author()))
    except RooftraceError as error:
        session.tell_next(f"The imagery was added without labels. {error}", "error")


@st.cache_data(ttl=20, show_spinner="Listing the library…")
def _library_images(folder: Path) -> list[Path]:
    readable = filter(workspace().scenes.may_read, find_images(folder))
    return [path.relative_to(folder) for path in readable]


def show_library() -> None:
    if (folder := library()) is None:
        st.caption("To open files of any size where they lie, start the app with a folder:")
        st.code("rooftrace serve --library DIR", language=None)
        return
    images = _library_images(folder)
    chosen = st.selectbox("File in the library", images, None, Path.as_posix)
    joined = st.checkbox("With the adjacent files in its folder", value=True)
    st.caption("It is read in place and never changed. A .geojson of its name is imported too.")
    if (
        st.button("Open and compare", type="primary", disabled=not chosen, width="stretch")
        and chosen
    ):
        scene_store = workspace().scenes
        siblings = [folder / each for each in images if each.parent == chosen.parent]
        with session.showing_errors(), st.spinner("Reading…"):
            groups = group_adjacent(siblings if joined else [folder / chosen])
            group = next(each for each in groups if folder / chosen in each)
            record = scene_store.add_in_place(group)
            is_new = not scene_store.revision(record)
            for labels in (path.with_suffix(".geojson") for path in group):
                if (
                    is_new
                    and scene_store.may_read(labels)
                    and labels.is_file()
                    and not written_here(labels)
                ):
                    _import(record, labels)
            open_new_scene(record)


def show_practice_button(**options: Any) -> None:
    if st.button("Try the practice town", icon=":material/play_arrow:", **options):
        with st.spinner("Generating the town…"):
            record = intake.add_practice_town(workspace())
        open_new_scene(record)


def show_samples() -> None:
    show_practice_button(key="practice-sample", width="stretch")
    st.caption("Generated, with labels in its west. Needs no network.")
    for sample in public_samples():
        if st.button(
            f"{sample.name} ({sample.megabytes:.1f} MB)",
            icon=":material/download:",
            width="stretch",
        ):
            with session.showing_errors():
                with session.progress("Downloading…") as show:
                    record = intake.add_sample(workspace(), sample, session.author(), show)
                open_new_scene(record)
        st.caption(session.plain(sample.credit))
