import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image

from rooftrace.annotations.editing.edits import Edit
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.workspace import Workspace
from rooftrace.app import api
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.runtime.errors import RooftraceError

STORED = Path(__file__).parents[1] / "stored"


def desk_of(workspace, record):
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
            desk_of(workspace, record).apply(draw, Stamp("first", "test"))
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
        editing = desk_of(moved, record)
        assert np.array_equal(editing.scene.read(editing.scene.frame.bounds, 512, 384), town.pixels)
        assert editing.scene.gsd == pytest.approx(gsd, rel=0.01)
        editing.apply(Edit("undo"), Stamp("first", "test"))
        assert len(editing.log.labels().buildings) == 2


def test_neither_command_overwrites_work_or_takes_a_bad_file(rooftrace, linked, tmp_path):
    good, bad, other = tmp_path / "good.zip", tmp_path / "bad.zip", tmp_path / "other"
    bad.write_text("somebody's work")
    assert "is not a backup" in rooftrace("backup", bad).err
    assert bad.read_text() == "somebody's work"
    assert rooftrace("backup", good, "--no-linked").status == 0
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


def test_a_workspace_from_a_newer_release_is_refused_untouched(workspace):
    with closing(sqlite3.connect(workspace.root / "workspace.db")) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = {path: path.read_bytes() for path in workspace.root.iterdir()}
    with pytest.raises(RooftraceError, match="newer Rooftrace"):
        Workspace()
    assert {path: path.read_bytes() for path in workspace.root.iterdir()} == before


def test_a_workspace_of_format_1_opens_whole(rooftrace, town):
    assert rooftrace("restore", STORED / "workspace-1.zip").status == 0
    workspace = Workspace()
    (record,) = workspace.scenes.all()
    editing = desk_of(workspace, record)
    labels = editing.log.labels()
    assert (record.name, record.size, record.credit) == ("town", (160, 128), "Generated")
    assert [(item.status, item.outline.bounds, item.tags) for item in labels.buildings] == [
        ("imported", (10, 10, 40, 30), json.dumps({"name": "Schule Süd"})),
        ("drawn", (60, 60, 100, 90), None),
    ]
    assert labels.complete.equals(editing.scene.frame)
    editing.apply(Edit("undo"), Stamp("second", "test"))
    assert editing.log.labels().complete.is_empty
    assert workspace.versions.current("pcm").name == "stored"
    assert len(api.detect(town.path, "stored", threshold=0)) > 0
