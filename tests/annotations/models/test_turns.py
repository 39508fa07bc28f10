import threading
from contextlib import ExitStack

from rooftrace.annotations.models.turns import MOST_IN_FLIGHT, TURN_SECONDS, Turns
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.outlines.buildings import Buildings
from tests.harness import wait_until
from tests.imagery import variant


def test_a_new_or_panned_scene_goes_first_and_none_starves():
    now = [0.0]
    turns = Turns(lambda: now[0])

    def turn_after(seconds, scenes):
        now[0] += seconds
        scene = next(scene for scene in scenes if turns.admit(scene))
        turns.release()
        return scene

    with ExitStack() as running:
        for scene in "abc":
            running.enter_context(turns.taking_part(scene, 50))
        served = [turn_after(1, "abc") for _ in range(90)]
        assert all(served.count(scene) > 24 for scene in "abc")
        with turns.taking_part("new", 50):
            assert {turn_after(1, ["a", "b", "c", "new"]) for _ in range(20)} == {"new"}
        waiting = min(set("abc") - {turn_after(0, "abc")})
        turns.looked_at(waiting)
        assert turn_after(0, "abc") == turn_after(2 * TURN_SECONDS, "abc") == waiting


def test_a_new_scene_waits_for_few_windows_of_busy_ones(workspace, town, tmp_path, monkeypatch):
    write_town(wide := tmp_path / "wide.tif", 3000, 200, seed=1)
    busy = [variant(wide, tmp_path / f"{number}.tif") for number in range(6)]
    *busy, new = (workspace.scenes.add_in_place([path]) for path in [*busy, town.path])
    scheduler, version = workspace.predictions.scheduler, workspace.versions.get("pcm")
    go_on, heights, joined = threading.Event(), [], []

    def predict(_, pixels):
        go_on.wait(60)
        heights.append(pixels.shape[1])
        return [Buildings.of()] * len(pixels)

    admit = Turns.admit
    monkeypatch.setattr(Turns, "admit", lambda *given: joined.append(given[1]) or admit(*given))
    monkeypatch.setattr("rooftrace.annotations.models.turns.TURN_SECONDS", 600)
    monkeypatch.setattr(Detector, "predict", predict)
    runs = []
    for record in [*busy, new]:
        runs.append(scheduler.start(record, version, "cpu"))
        wait_until(lambda record=record: record.id in joined)
    go_on.set()
    assert all(run.ended.wait(60) and not run.error for run in runs)
    assert len(heights) > 12 and heights.index(max(heights)) <= MOST_IN_FLIGHT


def test_a_small_scene_keeps_its_turn_when_a_larger_one_is_opened_after_it():
    now = [0.0]
    turns = Turns(lambda: now[0])
    with turns.taking_part("earlier", 50), turns.taking_part("small", 4):
        assert turns.admit("small")
        turns.release()
        now[0] += 1
        with turns.taking_part("later", 50):
            assert not turns.admit("later") and turns.admit("small")
            turns.release()
            now[0] += TURN_SECONDS
            assert not turns.admit("small") and turns.admit("later")
