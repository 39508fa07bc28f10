from dataclasses import asdict

from streamlit.testing.v1 import AppTest

from rooftrace.engine.evaluation.check import Check
from rooftrace.engine.models import checkpoint
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.training.job import Job, Status


def failing_page():
    import streamlit as st

    from rooftrace.app.ui import messages, session
    from rooftrace.engine.runtime.errors import RooftraceError

    messages.show("map")
    with session.showing_errors():
        if st.button("Fail", "fail"):
            raise RooftraceError("It failed")
    if st.session_state.pop("detection-ended", False):
        session.refresh()


def test_an_error_outlasts_a_rerun_that_the_user_did_not_ask_for():
    app = AppTest.from_function(failing_page, default_timeout=60).run()
    app.button("fail").click().run()
    app.session_state["detection-ended"] = True
    assert [error.value for error in app.run().error] == ["It failed"]
    app.button[0].click().run()
    assert not app.error


def retrain_panel(workspace):
    from rooftrace.app.ui.components.retrain_panel import show_retrain_panel

    show_retrain_panel(workspace)


def test_before_and_after_is_offered_only_while_the_parent_is_there(workspace):
    workspace.versions.add("parent", SHIPPED["pcm"], "parent")
    job = Job(workspace.root / "runs" / "job")
    history = {"parent_id": "parent", "check": asdict(Check("unjudged", "Too little truth", 0))}
    checkpoint.save_model(checkpoint.load_model(SHIPPED["pcm"]), job.result, history)
    job.report(Status("done"))
    (job.folder / "log.txt").touch()
    app = AppTest.from_function(retrain_panel, args=(workspace,), default_timeout=60)
    assert [each.label for each in app.run().button] == [
        "Retrain for 2 min",
        "See before and after",
    ]
    workspace.versions.remove(workspace.versions.get("parent"))
    assert [each.label for each in app.run().button] == ["Retrain for 2 min"]
