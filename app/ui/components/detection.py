"""Starting detections from a page, and showing how far they are."""

import time

import streamlit as st

from rooftrace.annotations.models.detection_run import DetectionRun
from rooftrace.annotations.models.version import Version
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.large_models import is_cleared_to_run
from rooftrace.app.ui.components.model_pickers import version_title
from rooftrace.app.ui.messages import plain

_PATIENCE_SECONDS = 1.5
_LEAST_SECONDS_BETWEEN_OVERLAYS = 2
_YOUNG_SECONDS = 5
_Runs = list[tuple[Version, DetectionRun]]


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
                if scheduler.run_of(record, version) or is_cleared_to_run(version):
                    runs.append((version, scheduler.start(record, version, session.device())))
        with st.spinner("Finding buildings…"):
            for _, run in runs:
                run.ended.wait(run.started + _PATIENCE_SECONDS - time.monotonic())
        for version, run in runs:
            if run.error:
                with st.container(horizontal=True, vertical_alignment="center"):
                    st.warning(plain(f"{version_title(version)}: {run.error}"))
                    if st.button("Resume", f"resume-{record.id}-{version.id}"):
                        scheduler.start(record, version, session.device(), again=True)
                        st.rerun()
        if active := [(version, run) for version, run in runs if not run.ended.is_set()]:
            # Every look costs the server a run, so a long detection is looked at less often.
            is_young = time.monotonic() - active[0][1].started < _YOUNG_SECONDS
            watch = st.fragment(_watch, run_every=0.5 if is_young else 2)
            watch(record, active, time.monotonic() if live else None, _work_done(active))
    # A run that ended after its progress was drawn counts on the next rerun, or a page that goes
    # on to ask for other versions would draw a second Stop button with the same key.
    return not active and sum(not run.error for _, run in runs) == len(missing)


def _work_done(runs: _Runs) -> float:
    return sum(run.share or 0.0 for _, run in runs)


def _watch(record: SceneRecord, runs: _Runs, shown_at: float | None, work_shown: float) -> None:
    """Progress bars. With `shown_at`, the page is rerun now and then while there is more to see."""
    if any(run.ended.is_set() for _, run in runs):
        session.refresh()
    if shown_at and _work_done(runs) > work_shown:
        # The longer a run, the more there is to stitch, so the less often it is shown.
        pause = max(_LEAST_SECONDS_BETWEEN_OVERLAYS, (shown_at - runs[0][1].started) / 2)
        if time.monotonic() - shown_at > pause:
            session.refresh()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for version, run in runs:
            share = run.share
            doing = "loading" if share is None else f"{share:.0%}"
            st.progress(share or 0.0, plain(f"{version_title(version)}: {doing}"))
        if st.button("Stop", f"stop-detection-{record.id}"):
            for _, run in runs:
                run.cancelled = True
