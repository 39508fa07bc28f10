"""Starting detections from a page, and showing how far they are."""

import time

import streamlit as st

from rooftrace.annotations.models.predictions import Run
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.web.served import optional_workspace

_PATIENCE_SECONDS = 1.5


@optional_workspace
def ensure_predictions(
    workspace: Workspace, record: SceneRecord, versions: list[Version], live: bool = False
) -> bool:
    """Whether all are there. If not, they are made in the background, and the page reruns when
    they are; with `live`, also now and then on the way."""
    predictions = workspace.predictions
    runs = [
        (version, predictions.start(record, version, session.device()))
        for version in {version.id: version for version in versions}.values()
        if predictions.finished(record, version) is None
    ]
    with st.container():
        with st.spinner("Finding buildings…"):
            for _, run in runs:
                run.ended.wait(run.started + _PATIENCE_SECONDS - time.monotonic())
        for version, run in runs:
            if run.error:
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.warning(session.plain(f"{session.version_title(version)}: {run.error}"))
                    if st.button("Resume", f"resume-{version.id}"):
                        predictions.start(record, version, session.device(), again=True)
                        st.rerun()
        if active := [(version, run) for version, run in runs if not run.ended.is_set()]:
            _watch(active, time.monotonic() if live else None)
    return all(run.ended.is_set() and not run.error for _, run in runs)


@st.fragment(run_every=0.5)
def _watch(runs: list[tuple[Version, Run]], shown_at: float | None) -> None:
    # The longer a run, the more there is to stitch, so the less often it is shown.
    stale = shown_at and time.monotonic() - shown_at > max(4, (shown_at - runs[0][1].started) / 3)
    if stale or any(run.ended.is_set() for _, run in runs):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for version, run in runs:
            doing = f"{run.share:.0%}" if run.sweep else "loading"
            st.progress(run.share, session.plain(f"{session.version_title(version)}: {doing}"))
        if st.button("Stop", "stop-detection"):
            for _, run in runs:
                run.cancelled = True
