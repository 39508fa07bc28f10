"""Stepping through a scene's faults before it goes to OpenStreetMap."""

import time
from collections import Counter

import shapely
import streamlit as st

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.exchange.exporting import faults_of
from rooftrace.annotations.exchange.placing import count_of
from rooftrace.annotations.review.checks import Check, Fault, mend
from rooftrace.annotations.store.edit_log import EditLog
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.team_picture import Picture

_FAULTY, _MENDED, _NEIGHBOUR = "#ef4444", "#4ade80", "#22d3ee"
_MARGIN_METRES = 8


def show_checks(workspace: Workspace, record: SceneRecord, editing: EditContext) -> None:
    """The faults by kind, and one of them at a time."""
    faults = faults_of(editing)
    if not faults:
        st.markdown(":material/check: The checks find nothing.")
        return
    counts = Counter(fault.check for fault in faults)
    mendable = [fault for fault in faults if fault.mended]
    st.markdown("\n".join(f"- {check}: **{count:,}**" for check, count in counts.items()))
    if mendable:
        label = f"Mend {count_of(len({fault.item.id for fault in mendable}), 'shape')}"
        meaning = "Trims slight overlaps, and squares buildings that stand free."
        _mend_button(label, editing.log, mendable, help=meaning)
    stepper = st.expander("Step through them", key="osm-faults", on_change="rerun")
    if stepper.open:
        with stepper:
            _show_fault(workspace, record, editing, faults)


def _show_fault(
    workspace: Workspace, record: SceneRecord, editing: EditContext, faults: list[Fault]
) -> None:
    key = f"fault-{record.id}"
    position = st.session_state.get(key, 0) % len(faults)
    fault, scene = faults[position], editing.scene
    st.caption(f"{position + 1:,} of {len(faults):,}: {fault.check}")
    with st.container(horizontal=True):
        for label, step in (("Back", -1), ("Next", 1)):
            st.button(label, on_click=st.session_state.update, args=({key: position + step},))
        if fault.mended:
            _mend_button("Mend it", editing.log, [fault])
        if st.button("Open in the editor", f"open-{fault.item.id}"):
            outline = fault.item.outline
            place = {"point": outline.point_on_surface().coords[0], "box": outline.bounds}
            place |= {"isLabel": fault.check != Check.UNSEEN, "time": time.time()}
            session.go_to("correct", **{"way": "Editor", "look-at": place})
    around = shapely.envelope(fault.item.outline.buffer(_MARGIN_METRES / scene.gsd)) & scene.frame
    picture, labels = Picture(workspace.scenes.display(record), around.bounds), editing.log.labels()
    picture.outline(labels.outlines[labels.index.query(around)], _NEIGHBOUR)
    picture.outline([fault.item.outline], _FAULTY)
    if fault.mended:
        picture.outline([fault.mended.outline], _MENDED)
    st.image(picture.pixels, width=360)


def _mend_button(label: str, log: EditLog, faults: list[Fault], **options: str) -> None:
    def act() -> str:
        count = mend(log, faults, session.stamp("checks"))
        return f"Mended {count_of(count, 'shape')}. Undo, in Correct, takes that back."

    shapes = hash(tuple((fault.item.id, fault.item.revision) for fault in faults))
    session.action_button(label, f"{label}-{shapes}", act, **options)
