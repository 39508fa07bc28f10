"""Offering to shift imported labels that lie off the roofs."""

from functools import lru_cache

import streamlit as st

from rooftrace.annotations.offset import Offset, estimate_offset, shift_imported
from rooftrace.annotations.scenes import SceneRecord
from rooftrace.annotations.versions import Version
from rooftrace.app import session
from rooftrace.app.served import workspace


@lru_cache(8)
def _offset(record: SceneRecord, version: Version, revision: int) -> Offset | None:
    return estimate_offset(workspace().predictions.desk(record, version))


def offer_shift(record: SceneRecord) -> None:
    opened = workspace()
    version, log = opened.versions.current("tqr"), opened.scenes.log(record.id)
    if opened.predictions.finished(record, version) is None:
        return
    revision = log.labels().revision
    if offset := _offset(record, version, revision):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(
                f"The imported labels lie off the roofs. Moving them {offset.words} fits better."
            )
            # Keyed by the revision, so that a double click cannot shift them twice.
            if st.button("Shift the labels", f"shift-{revision}"):
                shift_imported(log, offset, session.stamp("import", revision))
                session.tell_next("The labels were shifted. Undo, in Correct, moves them back.")
                st.rerun()
