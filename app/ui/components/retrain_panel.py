"""The sidebar's Retrain panel."""

import streamlit as st

from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.curves import show_curves
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.training.job import Job, Status

_BUDGETS = {0.25: "15 s", 0.5: "30 s", 1: "1 min", 2: "2 min", 5: "5 min", 15: "15 min", 60: "1 h"}


def show_retrain_panel(workspace: Workspace) -> None:
    retraining = workspace.retraining
    with st.container(border=True):
        st.markdown("**Retrain**")
        job = retraining.latest()
        status = retraining.status(job) if job else None
        if job and status and status.active:
            _show_progress(workspace, job)
            return
        if job and status:
            _show_outcome(workspace, job, status)
        _show_form(workspace)


def _show_form(workspace: Workspace) -> None:
    parent = session.pick_version(workspace, "Model", "retrain-model", DEFAULT_MODEL)
    records = {record.name: record for record in workspace.scenes.all()}
    names = st.multiselect("Scenes", records, placeholder="All with labels")
    minutes = st.select_slider(
        "Time budget",
        _BUDGETS,
        2,
        format_func=_BUDGETS.__getitem__,
        key="budget",
        persist_state="session",
    )
    if st.button(
        "Start retraining", icon=":material/model_training:", width="stretch", disabled=not records
    ):
        with session.showing_errors():
            with st.spinner("Gathering your corrections…"):
                workspace.retraining.start(
                    parent, [records[name] for name in names], minutes, session.device()
                )
            st.rerun()


@st.fragment(run_every=1)
def _show_progress(workspace: Workspace, job: Job) -> None:
    status = workspace.retraining.status(job)
    if not status.active:
        st.rerun()
    minutes, seconds = divmod(round(status.seconds_left or 0), 60)
    doing = {
        "starting": "Starting…",
        "training": f"Training, {minutes}:{seconds:02} left",
        "checking": "Checking against the parent…",
    }
    st.progress(status.share, "Cancelling…" if job.cancelled else doing[status.state])
    show_curves(status.curve, height=250, legend_columns=2)
    st.button("Cancel", on_click=job.cancel, disabled=job.cancelled, width="stretch")


def _show_outcome(workspace: Workspace, job: Job, status: Status) -> None:
    if status.state != "done":
        (st.error if status.state == "failed" else st.caption)(session.plain(status.message))
        return
    if (child := workspace.retraining.result_of(job)) is None:
        return
    check = child.card.history["check"]
    is_current = workspace.versions.current(child.architecture).id == child.id
    st.markdown(
        f"**{session.plain(child.name)}** is {'now current' if is_current else 'in the pickers'}."
    )
    if check["after"] is not None:
        gain = check["after"] - check["before"]
        st.metric("Held-out F1", f"{check['before']:.2f} → {check['after']:.2f}", f"{gain:+.2f}")
    st.caption(session.plain(check["reason"]))
    if st.button("See before and after", type="primary", width="stretch"):
        session.go_to("compare", left=child.parent, right=child.id)
