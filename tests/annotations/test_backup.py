import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

from rooftrace.annotations.editing.edits import Edit
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.models.catalogue import SHIPPED


def editing_of(workspace, record):
    return workspace.predictions.edit_context(record, workspace.versions.get("tqr"))


@pytest.fixture
def linked(workspace, town, tmp_path):
    """A workspace with a copied scene, a scene opened in place, edits, and a current version."""
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    Image.fromarray(town.pixels).save(folder / "photo.png")
    (folder / "photo.pgw").write_text("0.5\n0\n0\n-0.5\n0\n0\n")
    scene_store = workspace.scenes
    for record in (
        scene_store.add_copies([town.path]),
        scene_store.add_in_place([folder / "photo.png"]),
    ):
        for outline in town.outlines[:3]:
            draw = Edit("draw", points=shapely.get_coordinates(outline)[:4])
            editing_of(workspace, record).apply(draw, Stamp("first", "test"))
    workspace.versions.add("key", SHIPPED["pcm"], "mine", current=True)
    return folder


def test_a_backup_moves_everything_to_another_machine(rooftrace, workspace, linked, town, tmp_path):
    (workspace.root / "token").write_text("secret")
    assert rooftrace("backup", tmp_path / "all.zip").status == 0
    assert "token" not in zipfile.ZipFile(tmp_path / "all.zip").namelist()
    assert Path(workspace.scenes.get("photo").paths[0]).parent == linked
    shutil.rmtree(workspace.root), shutil.rmtree(linked)
    assert "photo" in rooftrace("restore", tmp_path / "all.zip", "--workspace", tmp_path / "b").out
    moved = Workspace(tmp_path / "b")
    assert moved.versions.current("pcm").path.read_bytes() == SHIPPED["pcm"].read_bytes()
    for record, gsd in zip(moved.scenes.all(), (0.3, 0.5), strict=True):
        editing = editing_of(moved, record)
        assert np.array_equal(editing.scene.read(editing.scene.frame.bounds, 512, 384), town.pixels)
        assert editing.scene.gsd == pytest.approx(gsd, rel=0.01)
        editing.apply(Edit("undo"), Stamp("first", "test"))
        assert len(editing.log.labels().buildings) == 2


def test_neither_command_overwrites_work_or_takes_a_bad_file(
    rooftrace, workspace, linked, tmp_path
):
    good, bad, other = tmp_path / "good.zip", tmp_path / "bad.zip", tmp_path / "other"
    bad.write_text("somebody's work")
    assert "bad.zip exists already" in rooftrace("backup", bad).err
    for used in (linked / "photo.png", linked / "photo.pgw", workspace.database.path):
        assert "is an input" in rooftrace("backup", used, "--overwrite").err
    assert bad.read_text() == "somebody's work"
    assert rooftrace("backup", good).status == 0
    assert "exists already" in rooftrace("backup", good).err
    assert rooftrace("backup", good, "--no-linked", "--overwrite").status == 0
    assert not any("photo" in name for name in zipfile.ZipFile(good).namelist())
    assert "holds work already" in rooftrace("restore", good).err
    content = bytearray(good.read_bytes())
    content[len(content) // 2] ^= 255
    bad.write_bytes(content)
    assert "damaged" in rooftrace("restore", bad, "--workspace", other).err
    with zipfile.ZipFile(bad, "w") as archive:
        archive.writestr("rooftrace-backup.json", '{"format": 2}')
    assert "newer Rooftrace" in rooftrace("restore", bad, "--workspace", other).err
    assert not list(other.iterdir())


def test_a_backup_keeps_the_bin_and_does_not_take_another_image_for_a_scene(
    rooftrace, workspace, linked, town, tmp_path
):
    workspace.scenes.remove(workspace.scenes.get("town"))
    workspace.versions.remove(workspace.versions.get("mine"))
    Image.fromarray(town.pixels[::-1]).save(linked / "photo.png")
    assert "imagery of photo is missing" in rooftrace("backup", tmp_path / "all.zip").err
    rooftrace("restore", tmp_path / "all.zip", "--workspace", tmp_path / "b")
    moved = Workspace(tmp_path / "b")
    assert moved.scenes.restore(*moved.scenes.in_bin())
    assert moved.versions.restore(*moved.versions.in_bin())
    assert len(editing_of(moved, moved.scenes.get("town")).log.labels().buildings) == 3
    assert moved.versions.current("pcm").name == "mine"
    assert not moved.scenes.has_imagery(moved.scenes.get("photo"))


@pytest.mark.parametrize("room", [1_000, 200_000], ids=["for the database", "for the imagery"])
def test_a_backup_to_a_full_disk_says_so_and_leaves_the_old_one(rooftrace, linked, tmp_path, room):
    resource = pytest.importorskip("resource")
    out = tmp_path / "out" / "all.zip"
    out.parent.mkdir()
    out.write_text("the old backup")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        result = rooftrace("backup", out, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.status == 1 and f"{out} was not written" in result.err
    assert list(out.parent.iterdir()) == [out] and out.read_text() == "the old backup"
