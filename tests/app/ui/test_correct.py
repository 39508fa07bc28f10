import sys
import threading
from types import SimpleNamespace

from streamlit.testing.v1 import AppTest

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.buildings import Buildings


def correct_page(workspace):
    from rooftrace.app.ui.pages import correct

    correct.show(workspace)


def test_the_models_that_order_the_cells_wait_for_the_suggestions(workspace, town, monkeypatch):
    record, go_on = workspace.scenes.add_in_place([town.path]), threading.Event()

    def predict(_, pixels):
        go_on.wait(60)
        return [Buildings.of()] * len(pixels)

    def runs():
        versions = map(workspace.versions.get, (DEFAULT_MODEL, OUTLINE_MODEL, MASK_MODEL))
        return [workspace.predictions.scheduler.run_of(record, each) for each in versions]

    monkeypatch.setattr(Detector, "predict", predict)
    # The canvas's component can be imported only in a running server.
    canvas = SimpleNamespace(show_canvas=None)
    monkeypatch.setitem(sys.modules, "rooftrace.app.ui.components.canvas_panel", canvas)
    monkeypatch.setattr("rooftrace.app.ui.pages.correct.show_viewer", lambda *_, **__: None)
    app = AppTest.from_function(correct_page, args=(workspace,), default_timeout=60)
    app.session_state["scene"] = record.name
    assert not app.run().exception
    suggesting, *ordering = runs()
    assert suggesting and not any(ordering)
    go_on.set()
    assert suggesting.ended.wait(60) and not app.run().exception
    assert all(run.ended.wait(60) for run in runs())
