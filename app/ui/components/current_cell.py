"""The cell that a tab is correcting. It is in the address too, so that a reload keeps it."""

import streamlit as st

from rooftrace.annotations.store.scene_record import SceneRecord


def current_cell(record: SceneRecord, cell_count: int) -> int | None:
    """None until a cell of this scene has been visited."""
    if "cells" not in st.session_state:
        linked = st.query_params.get("cell", "")
        st.session_state["cells"] = {record.id: int(linked)} if linked.isdecimal() else {}
    cell = st.session_state["cells"].get(record.id)
    if cell is None or cell >= cell_count:
        return None
    if st.query_params.get("cell") != str(cell):
        st.query_params["cell"] = str(cell)
    return cell


def set_cell(record: SceneRecord, cell: int) -> None:
    """Go to a cell, in the editor and on the canvas alike."""
    st.session_state.setdefault("cells", {})[record.id] = cell
