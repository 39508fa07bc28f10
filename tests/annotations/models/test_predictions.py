import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.journal import Journal


@pytest.fixture
def record(workspace, town):
    return workspace.scenes.add_in_place([town.path])


def test_a_damaged_prediction_is_made_again(workspace, record):
    predictions, version = workspace.predictions, workspace.versions.get("pcm")
    sound = predictions.wait_for(record, version)
    path = predictions.cache.path(record, version)
    content = path.read_bytes()
    third = len(content) // 3
    flipped = content[:third] + bytes(255 - byte for byte in content[third : 2 * third])
    for damaged in (b"", content[:-40], flipped + content[2 * third :], b"\xff" * 8 + content[8:]):
        path.write_bytes(damaged)
        assert predictions.finished(record, version) is None
        assert np.array_equal(
            predictions.wait_for(record, version).found.scores, sound.found.scores
        )


@given(st.floats(0, 0.999), st.sampled_from(["cut", "flip", "zero"]))
def test_a_damaged_journal_gives_only_sound_windows_and_works_on(tmp_path_factory, where, how):
    journal = Journal(tmp_path_factory.mktemp("journal") / "journal.db")
    results = {index: bytes([index]) * 3000 for index in range(3)}
    for index, content in results.items():
        journal.record(index, content)
    content = bytearray(journal.path.read_bytes())
    at = int(where * len(content))
    if how == "flip":
        content[at] ^= 255
    else:
        content[at:] = b"" if how == "cut" else bytes(len(content) - at)
    journal.path.write_bytes(content)
    assert journal.finished().items() <= results.items()
    journal.record(7, b"more")
    assert journal.finished()[7] == b"more"


def test_removal_in_another_process_stops_a_detection_and_restoring_allows_it(
    workspace, record, monkeypatch
):
    version, predict, removed = workspace.versions.get("pcm"), Detector.predict, threading.Event()
    monkeypatch.setattr(Detector, "predict", lambda *a: removed.wait(60) and predict(*a))
    run = workspace.predictions.scheduler.start(record, version, "cpu")
    assert workspace.predictions.scheduler.start(record, version, "cpu") is run
    Workspace().scenes.remove(record)
    removed.set()
    assert run.ended.wait(60) and not workspace.predictions.finished(record, version)
    workspace.scenes.restore(record)
    assert workspace.predictions.scheduler.start(record, version, "cpu").ended.wait(60)
    assert workspace.predictions.finished(record, version)
