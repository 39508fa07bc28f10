"""The sidebar's Retrain panel."""

import streamlit as st

from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.curves import show_curves
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.training.job import Job, Status

_BUDGETS = {0.25: "15 s", 0.5: "30 s", 1: "1 min", 2: "2 min", 5: "5 min", 15: "15 min", 60: "1 h"}


def show_retrain_panel(workspace: Workspace) -> None:
    """The running job, or else the last one's outcome and the form for the next."""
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
    records = {record.name: record for record in workspace.scenes.all()}
    model_place = st.container()
    names = st.multiselect("Scenes", records, placeholder="All with labels", key="retrain-scenes")
    chosen = [records[name] for name in names if name in records]
    with model_place:
        ground = chosen or workspace.retraining.usual_scenes()
        parent = session.pick_version(workspace, "Model", "retrain-model", DEFAULT_MODEL, *ground)
    minutes = st.select_slider(
        "Time budget",
        _BUDGETS,
        2,
        format_func=_BUDGETS.__getitem__,
        help="For all of it: gathering your corrections, training and the check.",
        key="budget",
        persist_state="session",
    )
    # If the model or a scene has gone meanwhile, the click must not start another job instead.
    key = "-".join(["retrain", parent.id, *(record.id for record in chosen)])
    icon = ":material/model_training:"
    if st.button("Start retraining", key, icon=icon, width="stretch", disabled=not records):
        with session.showing_errors():
            session.ensure_encoder(parent)
            with st.spinner("Gathering your corrections…"):
                workspace.retraining.start(parent, chosen, minutes, session.device())
            st.rerun()


@st.fragment(run_every=1)
def _show_progress(workspace: Workspace, job: Job) -> None:
    status = workspace.retraining.status(job)
    if not status.active:
        session.refresh()
    minutes, seconds = divmod(round(status.seconds_left or 0), 60)
    doing = {
        "starting": "Starting…",
        "training": f"Training, {minutes}:{seconds:02} left",
        "checking": "Checking against the parent…",
    }
    st.progress(status.share, "Cancelling…" if job.cancelled else doing[status.state])
    show_curves(status.curve, height=250, legend_columns=2)
    st.button(
        "Cancel",
        f"cancel-{job.folder.name}",
        on_click=job.cancel,
        disabled=job.cancelled,
        width="stretch",
    )


def _show_outcome(workspace: Workspace, job: Job, status: Status) -> None:
    if status.state != "done":
        (st.error if status.state == "failed" else st.caption)(session.plain(status.message))
        return
    if (child := workspace.retraining.result_of(job)) is None:
        return
    check = child.card.history["check"]
    where = workspace.versions.where_current(child, workspace.scenes.all())
    standing = f"is current {where}." if where else "is in the pickers."
    st.markdown(f"**{session.plain(child.name)}** {session.plain(standing)}")
    if check["after"] is not None:
        gain = check["after"] - check["before"]
        st.metric("Held-out F1", f"{check['before']:.2f} → {check['after']:.2f}", f"{gain:+.2f}")
    st.caption(session.plain(status.message or check["reason"]))
    if child.parent not in [version.id for version in workspace.versions.all()]:
        st.caption("Its parent has been deleted, so there is no before and after to show.")
    elif st.button("See before and after", f"see-{child.id}", type="primary", width="stretch"):
        session.go_to("compare", left=child.parent, right=child.id)
