import errno
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from affine import Affine

from rooftrace.annotations.models.snapshot import held_out_ground, write_snapshot
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, Labels, Status
from rooftrace.annotations.workspace import Workspace
from rooftrace.app import api
from rooftrace.engine.evaluation.matching import compare
from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.imagery.practice import PLACE, write_town
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models import checkpoint
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.recipe import FINE_TUNE
from rooftrace.engine.models.unet import UNet
from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.training import worker
from rooftrace.engine.training.crops import prepare
from rooftrace.engine.training.run import train_model
from tests.harness import wait_until


def truth_in(outlines, area):
    drawn = [
        Item(str(n), Status.DRAWN, each) for n, each in enumerate(outlines) if each.intersects(area)
    ]
    return [*drawn, Item("cell", Status.DONE, area)]


@pytest.fixture
def record(workspace, town):
    record = workspace.scenes.add_in_place([town.path])
    items = truth_in(town.outlines, town.scene.frame)
    workspace.scenes.log(record.id).append("draw", Stamp("first", "test"), lambda _: items)
    return record


@pytest.fixture
def processes(monkeypatch):
    """The workers that the test starts."""
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    yield started
    for process in started:
        process.kill()


@pytest.fixture
def job_here(workspace, record, monkeypatch):
    """A prepared job with no process, for `worker.work`."""
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", lambda *a, **k: None)
        return workspace.retraining.start(workspace.versions.get("unet"), [], 0.01, "cpu")


def test_held_out_ground_is_the_same_for_any_scene_over_it(town):
    finer = replace(
        town.scene,
        georeference=Georeference(PLACE.crs, PLACE.transform @ Affine(0.5, 0, 37, 0, 0.5, 11)),
    )
    held = [
        shapely.transform(held_out_ground(s, s.frame), s.georeference.points_to_map)
        for s in (town.scene, finer)
    ]
    both = shapely.transform(finer.frame, finer.georeference.points_to_map)
    assert (held[0] & both).area > 0
    assert ((held[0] ^ held[1]) & both).area < 1e-4 * both.area
    wide = shapely.box(0, 0, 3000, 3000)
    assert (held_out_ground(town.scene, wide) & wide).area / wide.area == pytest.approx(
        0.2, abs=0.01
    )


def test_loss_counts_only_on_done_cells_and_judged_shapes_and_never_on_the_check(town, tmp_path):
    quarter, held = shapely.box(0, 0, 256, 192), held_out_ground(town.scene, town.scene.frame)
    free = [each for each in town.outlines if not each.intersects(held | quarter)]
    judged = [
        Item("yes", Status.ACCEPTED, free[0]),
        Item("no", Status.REJECTED, free[1]),
        Item("slip", Status.DELETED, free[2]),
    ]
    labels = Labels(1, {item.id: item for item in truth_in(town.outlines, quarter) + judged})
    write_snapshot(town.scene, labels, 0.3, tmp_path / "train", tmp_path / "check")
    (training,), (check,) = read_dataset(tmp_path / "train"), read_dataset(tmp_path / "check")
    known = prepare(training, 0.3).known
    assert [known[int(each.centroid.y), int(each.centroid.x)] for each in free] == [1, 1] + [0] * (
        len(free) - 2
    )
    assert check.complete.area == pytest.approx((quarter & held).area, rel=0.01)
    assert (check.complete & training.complete).area < 1


@pytest.mark.parametrize("model", ["tqr", "unet"])
def test_a_quarter_labelled_scene_does_not_unlearn_the_other_roofs(tmp_path, model):
    outlines = write_town(tmp_path / "town.tif", 640, 640, seed=3)
    scene, quarter = open_scene(tmp_path / "town.tif"), shapely.box(0, 0, 320, 320)
    labels = Labels(1, {item.id: item for item in truth_in(outlines, quarter)})
    write_snapshot(scene, labels, 0.3, tmp_path / "train", tmp_path / "check")
    api.train(tmp_path / "train", model, minutes=0.15, out=tmp_path / "child.safetensors")
    found = api.detect(scene.paths, tmp_path / "child.safetensors").buildings
    rest = compare(found.outlines, outlines, scene.frame, 0.09, scene.frame - quarter)
    assert rest.buildings.recall > 0.95


@pytest.mark.parametrize(("side", "refitted"), [(900, True), (200, False)])
def test_the_threshold_is_refitted_only_on_enough_complete_truth(tmp_path, side, refitted):
    outlines = write_town(tmp_path / "town.tif", 900, 900, seed=3)
    items = [Item(str(number), Status.DRAWN, each) for number, each in enumerate(outlines)]
    items.append(Item("cell", Status.DONE, shapely.box(0, 0, side, side)))
    labels, scene = Labels(1, {item.id: item for item in items}), open_scene(tmp_path / "town.tif")
    write_snapshot(scene, labels, 0.3, tmp_path / "train", tmp_path / "check")
    parent = checkpoint.load_model(SHIPPED["unet"])
    parent.config = replace(parent.config, threshold=0.99)
    child, _ = train_model(parent, read_dataset(tmp_path / "train"), FINE_TUNE, 0.001, id)
    assert (child.config.threshold < 0.99) == refitted


def test_retrain_adds_a_version_whose_predictions_are_its_own(rooftrace, workspace, record):
    result = rooftrace("retrain", "--model", "unet", "--minutes", 0.02)
    assert result.status == 0 and "Too little truth" in result.out
    parent, child = workspace.versions.get("unet"), workspace.versions.get("unet-v2")
    assert workspace.versions.current("unet") == parent and child.parent == "unet"
    assert child.card.history["scenes"] == ["town"]
    before, after = (workspace.predictions.wait_for(record, version) for version in (parent, child))
    assert before.key != after.key and not np.array_equal(before.found.scores, after.found.scores)


def test_two_starts_make_one_job_which_outlives_the_app_and_can_be_cancelled(record, processes):
    def start(_):
        workspace = Workspace()
        try:
            return workspace.retraining.start(workspace.versions.get("unet"), [], 5, "cpu")
        except RooftraceError as error:
            return str(error)

    with ThreadPoolExecutor(2) as pool:
        refusals = [each for each in pool.map(start, range(2)) if isinstance(each, str)]
    assert len(processes) == 1 and "already training" in refusals[0]
    restarted = Workspace()
    job = restarted.retraining.latest()
    wait_until(lambda: job.status().state == "training")
    job.cancel()
    wait_until(lambda: job.status().state == "cancelled")
    assert len(restarted.versions.all()) == len(SHIPPED)


def test_a_killed_job_says_so_and_blocks_nothing(workspace, record, processes):
    job = workspace.retraining.start(workspace.versions.get("unet"), [], 5, "cpu")
    wait_until(lambda: job.status().state == "training")
    processes[0].kill()
    wait_until(lambda: job.status().state == "failed")
    assert "killed" in job.status().message
    assert workspace.retraining.start(workspace.versions.get("unet"), [], 5, "cpu").status().active


def fail_with(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    ("owner", "name", "fault", "message"),
    [
        (UNet, "losses", lambda *_: {"maps": torch.tensor(np.nan)}, "not a number"),
        (
            UNet,
            "losses",
            fail_with(torch.OutOfMemoryError("CUDA out of memory")),
            "ran out of memory",
        ),
        (
            checkpoint,
            "write_atomically",
            fail_with(OSError(errno.ENOSPC, "No space")),
            "disk is full",
        ),
    ],
)
def test_a_failure_ends_in_a_clear_state(
    workspace, record, job_here, monkeypatch, owner, name, fault, message
):
    revision = workspace.scenes.revision(record)
    monkeypatch.setattr(owner, name, fault)
    worker.work(job_here)
    status = workspace.retraining.status(job_here)
    assert status.state == "failed" and message in status.message
    assert [version.id for version in workspace.versions.all()] == list(SHIPPED)
    assert workspace.scenes.revision(record) == revision


def test_a_better_child_becomes_current_and_can_be_rolled_back(workspace, job_here):
    worker.work(job_here)
    history = checkpoint.read_card(job_here.result).history
    history["check"]["outcome"] = "better"
    checkpoint.save_model(
        checkpoint.load_model(job_here.result), job_here.result, json.loads(json.dumps(history))
    )
    version_store = Workspace().versions
    child = version_store.current("unet")
    assert child.name == "unet-v2" and version_store.get("unet@current") == child
    version_store.roll_back("unet")
    assert Workspace().versions.current("unet").id == "unet"
    version_store.rename(child, "hill town")
    with pytest.raises(RooftraceError):
        version_store.rename(child, "tqr")
    version_store.make_current(version_store.get("hill town"))
    version_store.delete(child)
    assert [version.id for version in Workspace().versions.all()] == list(SHIPPED)
    assert version_store.current("unet").id == "unet" and not child.path.exists()


def test_there_is_a_current_model_at_every_moment_of_a_deletion(workspace, monkeypatch):
    version_store = workspace.versions
    version_store.add("key", SHIPPED["tqr"], "mine", current=True)
    mine, listing = version_store.get("mine"), version_store.all

    def list_and_then_delete():
        versions = listing()
        version_store.delete(mine)
        return versions

    monkeypatch.setattr(version_store, "all", list_and_then_delete)
    assert [version_store.current("tqr").name for _ in range(2)] == ["mine", "tqr"]


def test_a_damaged_current_model_gives_way_to_the_one_before(workspace):
    version_store = workspace.versions
    version_store.add("key", SHIPPED["tqr"], "mine", current=True)
    version_store.current("tqr").path.write_bytes(b"rot")
    assert version_store.current("tqr").id == "tqr"
    assert [version.name for version in version_store.damaged()] == ["mine"]


def test_without_labels_there_is_nothing_to_start(rooftrace):
    result = rooftrace("retrain")
    assert result.status == 1 and "Correct some cells first" in result.err
