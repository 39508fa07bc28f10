"""Starting detections from a page, and showing how far they are."""

import time

import streamlit as st

from rooftrace.annotations.models.detection_run import DetectionRun
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session

_PATIENCE_SECONDS = 1.5


def ensure_predictions(
    workspace: Workspace, record: SceneRecord, versions: list[Version], live: bool = False
) -> bool:
    """Whether these versions' predictions are all there. If not, they are made in the background.

    The page reruns when they are done; with `live`, also now and then on the way.
    """
    predictions, scheduler = workspace.predictions, workspace.predictions.scheduler
    unique = {version.id: version for version in versions}.values()
    missing = [version for version in unique if predictions.finished(record, version) is None]
    with st.container():
        runs = []
        for version in missing:
            with session.showing_errors():
                session.ensure_encoder(version)
                runs.append((version, scheduler.start(record, version, session.device())))
        with st.spinner("Finding buildings…"):
            for _, run in runs:
                run.ended.wait(run.started + _PATIENCE_SECONDS - time.monotonic())
        for version, run in runs:
            if run.error:
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.warning(session.plain(f"{session.version_title(version)}: {run.error}"))
                    if st.button("Resume", f"resume-{record.id}-{version.id}"):
                        scheduler.start(record, version, session.device(), again=True)
                        st.rerun()
        if active := [(version, run) for version, run in runs if not run.ended.is_set()]:
            _watch(record, active, time.monotonic() if live else None)
    return len(runs) == len(missing) and all(r.ended.is_set() and not r.error for _, r in runs)


@st.fragment(run_every=0.5)
def _watch(
    record: SceneRecord, runs: list[tuple[Version, DetectionRun]], shown_at: float | None
) -> None:
    # The longer a run, the more there is to stitch, so the less often it is shown.
    stale = shown_at and time.monotonic() - shown_at > max(4, (shown_at - runs[0][1].started) / 3)
    if stale or any(run.ended.is_set() for _, run in runs):
        session.refresh()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for version, run in runs:
            share = run.share
            doing = "loading" if share is None else f"{share:.0%}"
            st.progress(share or 0.0, session.plain(f"{session.version_title(version)}: {doing}"))
        if st.button("Stop", f"stop-detection-{record.id}"):
            for _, run in runs:
                run.cancelled = True
