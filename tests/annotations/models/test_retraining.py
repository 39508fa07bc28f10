import errno
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pytest
import shapely
import torch
from affine import Affine

from rooftrace.annotations.models import snapshot
from rooftrace.annotations.models.snapshot import held_out_ground, write_snapshot
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, Labels, Status
from rooftrace.annotations.workspace import Workspace
from rooftrace.app import api
from rooftrace.engine.evaluation.matching import compare, mostly_within
from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.imagery.practice import PLACE, write_town
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models import checkpoint
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.models.unet import UNet
from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.training import worker
from rooftrace.engine.training.ground import prepare
from rooftrace.engine.training.job import Status as JobStatus
from rooftrace.engine.training.run import TrainingRun, train_model
from tests.harness import wait_until
from tests.imagery import variant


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
    checkpoint.save_model(parent, tmp_path / "parent.safetensors", {})
    run = TrainingRun(tmp_path / "parent.safetensors", read_dataset(tmp_path / "train"), steps=1)
    child, _ = train_model(run, id)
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
        (
            UNet,
            "losses",
            lambda *_: {"maps": torch.tensor(np.nan, requires_grad=True)},
            "not a number",
        ),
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


def finish(job, outcome):
    """End a prepared job as its process would have, without the training."""
    history = job.request.origin | {"check": {"outcome": outcome}}
    checkpoint.save_model(checkpoint.load_model(job.parent), job.result, history)
    job.report(JobStatus("done"))


def test_a_better_child_is_current_only_on_and_near_its_checked_ground(
    workspace, record, job_here, town, tmp_path
):
    near, far = (
        workspace.scenes.add_in_place([variant(town.path, tmp_path / f"{km}.tif", km * 1000)])
        for km in (4, 6)
    )
    finish(job_here, "better")
    versions = Workspace().versions
    chosen = [versions.current("unet", *ground).name for ground in ([record], [near], [far], [])]
    assert chosen == ["unet-v2", "unet-v2", "unet", "unet"]
    child = versions.get("unet@current")
    assert versions.where_current([record, near, far])[child.id] == "on town, 4, and within 5 km"
    versions.make_current(child)
    assert versions.current("unet", far) == child


def test_a_scene_that_was_learnt_but_not_checked_keeps_its_model(
    workspace, record, town, tmp_path, monkeypatch
):
    far = workspace.scenes.add_in_place([variant(town.path, tmp_path / "far.tif", 50_000)])
    drawn = truth_in(town.outlines, town.scene.frame)[:-1]
    workspace.scenes.log(far.id).append("draw", Stamp("first", "test"), lambda _: drawn)
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: None)
    finish(workspace.retraining.start(workspace.versions.get("unet"), [], 1, "cpu"), "better")
    versions = Workspace().versions
    assert versions.get("unet-v2").card.history["scenes"] == ["town", "far"]
    assert [versions.current("unet", each).name for each in (record, far)] == ["unet-v2", "unet"]


def test_a_parent_that_is_deleted_meanwhile_leaves_the_workspace_whole(
    workspace, record, tmp_path, monkeypatch
):
    """Its architecture has no shipped version, so for a while it has none at all."""
    weights = tmp_path / "theirs.safetensors"
    checkpoint.save_model(checkpoint.build_model(SPECS["unet-paper"].config), weights, {})
    workspace.versions.add("key", weights, "theirs")
    parent = workspace.versions.get("theirs")
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: None)
    job = workspace.retraining.start(parent, [], 1, "cpu")
    workspace.versions.remove(parent)
    workspace.versions.purge(*workspace.versions.in_bin())
    finish(job, "better")
    assert Workspace().retraining.result_of(job).name == "unet-paper-v2"


@pytest.mark.parametrize("damage", [b"", b'{"state": "do', b"[1]", b'{"other": 1}', b"\xff\xfe\0"])
def test_a_damaged_status_loses_no_model_and_blocks_nothing(workspace, job_here, damage):
    (job_here.folder / "status.json").write_bytes(damage)
    assert "damaged" in Workspace().retraining.status(job_here).message
    finish(job_here, "not better")
    (job_here.folder / "status.json").write_bytes(damage)
    assert Workspace().versions.get("unet-v2").parent == "unet"
    assert workspace.retraining.status(job_here).state == "done"


def test_a_damaged_result_is_named_and_the_workspace_opens(job_here):
    finish(job_here, "better")
    job_here.result.write_bytes(b"rot")
    status = Workspace().retraining.status(job_here)
    assert status.state == "failed" and "model.safetensors is damaged" in status.message


@pytest.mark.parametrize(("spent", "least", "most"), [(200, 300, 400), (590, 200, 200)])
def test_time_spent_before_training_counts_against_the_budget(
    job_here, monkeypatch, spent, least, most
):
    request = replace(job_here.request, minutes=10, asked_at=time.time() - spent)
    (job_here.folder / "request.json").write_text(json.dumps(asdict(request)))
    budgets = []

    def train_briefly(run, on_progress):
        budgets.append(round(run.minutes * 60))
        return train_model(replace(run, steps=1), on_progress)

    monkeypatch.setattr("rooftrace.engine.training.run.train_model", train_briefly)
    worker.work(job_here)
    assert least <= budgets[0] <= most
    assert int(re.search(r"took (\d+) s in all", job_here.status().message)[1]) >= spent


def test_the_report_scores_the_ground_that_the_check_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "_MOST_CHECKED_PIECES", 2)
    outlines = write_town(tmp_path / "town.tif", 900, 900, seed=3)
    scene = open_scene(tmp_path / "town.tif")
    labels = Labels(1, {item.id: item for item in truth_in(outlines, scene.frame)})
    write_snapshot(scene, labels, 0.3, tmp_path / "train", tmp_path / "check")
    snapshot.write_truth(scene, labels, 0.25, tmp_path / "report", held_out=True)
    checked, reported = (
        [
            mostly_within(each.outlines, each.complete).sum()
            for each in read_dataset(tmp_path / name)
        ]
        for name in ("check", "report")
    )
    assert checked == reported and sum(checked) > 0


@pytest.mark.parametrize("merged", [True, False])
def test_a_snapshot_says_whether_its_roofs_came_from_a_mask(town, tmp_path, merged):
    tags = json.dumps({"merged_roofs": merged})
    items = [Item(str(n), Status.IMPORTED, each, tags=tags) for n, each in enumerate(town.outlines)]
    labels = Labels(1, {item.id: item for item in items})
    write_snapshot(town.scene, labels, 0.3, tmp_path / "train", tmp_path / "check")
    assert [sample.merged_roofs for sample in read_dataset(tmp_path / "train")] == [merged]


def test_without_labels_there_is_nothing_to_start(rooftrace):
    result = rooftrace("retrain")
    assert result.status == 1 and "Correct some cells first" in result.err
