"""Offering to shift imported labels that lie off the roofs."""

from functools import lru_cache

import streamlit as st

from rooftrace.annotations.exchange.offset import Offset, estimate_offset, shift_imported
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.app.ui import session
from rooftrace.app.web.served import workspace
from rooftrace.engine.models.specs import DEFAULT_MODEL


@lru_cache(8)
def _offset(record: SceneRecord, version: Version, revision: int) -> Offset | None:
    return estimate_offset(workspace().predictions.edit_context(record, version))


def offer_shift(record: SceneRecord) -> None:
    opened = workspace()
    version, log = opened.versions.current(DEFAULT_MODEL), opened.scenes.log(record.id)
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
