"""Downloading fully labelled ground as a dataset for other tools."""

import io
import zipfile

import streamlit as st

from rooftrace.annotations.exchange.chips import USUAL_SIDE, Chip, labelled_scenes, plan_chips
from rooftrace.annotations.exchange.dataset_writing import DATASET_FORMATS, write_dataset
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui.messages import plain
from rooftrace.engine.runtime.errors import RooftraceError

# A download is held in memory, and a chip takes about half a megabyte.
_MOST_CHIPS = 2000


def show_dataset_download(workspace: Workspace, record: SceneRecord) -> None:
    """For `record`, or for every labelled scene."""
    format = st.selectbox(
        "Dataset format", DATASET_FORMATS, format_func=DATASET_FORMATS.__getitem__
    )
    everything = st.checkbox("With every labelled scene")
    records = workspace.scenes.edited() if everything else [record]
    key = [(each, workspace.scenes.revision(each)) for each in records]
    try:
        if st.session_state.get("chips", (None,))[0] != key:
            chips = plan_chips(labelled_scenes(workspace.scenes, records), USUAL_SIDE)
            st.session_state["chips"] = key, chips
    except RooftraceError as error:
        st.caption(plain(error))
        return
    chips = st.session_state["chips"][1]
    if len(chips) > _MOST_CHIPS:
        st.caption(f"{len(chips):,} chips are too many for a download. Write them to a folder:")
        st.code(f"rooftrace dataset --out FOLDER --format {format}", language=None)
        return
    st.download_button(
        f"Download {len(chips):,} chips",
        lambda: _zipped(workspace, chips, format),
        f"{'workspace' if everything else record.name}-{format}.zip",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )
    st.caption("Only fully labelled ground goes in. A fifth of the chips is for validation.")


def _zipped(workspace: Workspace, chips: list[Chip], format: str) -> bytes:
    content = io.BytesIO()
    with workspace.scenes.staging() as folder, zipfile.ZipFile(content, "w") as archive:
        write_dataset(chips, folder, format)
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()
