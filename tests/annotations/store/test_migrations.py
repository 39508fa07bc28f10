import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rooftrace.annotations.editing.edits import Edit
from rooftrace.annotations.review.states import validated_marks
from rooftrace.annotations.store import database
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.identity import content_digest
from rooftrace.annotations.store.labels import Status
from rooftrace.annotations.store.migrations import MIGRATIONS, WORKSPACE_FORMAT
from rooftrace.annotations.workspace import Workspace, workspace_root
from rooftrace.app import api
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError
from tests.imagery import variant

STORED = Path(__file__).parents[2] / "stored"


def sql(query, *values, file="workspace.db"):
    with closing(sqlite3.connect(workspace_root() / file)) as connection, connection:
        return connection.execute(query, values).fetchall()


def unpack(number):
    """A backup holds the workspace's files as they lay."""
    shutil.unpack_archive(STORED / f"workspace-{number}.zip", workspace_root())


@pytest.mark.parametrize("way", ["restored", "in place"])
@pytest.mark.parametrize("number", range(1, WORKSPACE_FORMAT + 1))
def test_a_workspace_of_every_format_opens_whole(rooftrace, town, number, way):
    if way == "restored":
        assert rooftrace("restore", STORED / f"workspace-{number}.zip").status == 0
    else:
        unpack(number)
    workspace = Workspace()
    (record,) = workspace.scenes.all()
    editing = workspace.predictions.edit_context(record, workspace.versions.default(record))
    labels = editing.log.labels()
    assert (record.name, record.size, record.credit) == ("town", (160, 128), "Generated")
    assert record.content == content_digest(editing.scene.paths)
    assert [(item.status, item.outline.bounds, item.tags) for item in labels.buildings] == [
        ("imported", (10, 10, 40, 30), json.dumps({"name": "Schule Süd"})),
        ("drawn", (60, 60, 100, 90), None),
    ]
    assert labels.complete.equals(editing.scene.frame)
    editing.apply(Edit("undo"), Stamp("second", "test"))
    assert editing.log.labels().complete.is_empty
    assert workspace.versions.current("pcm", record).name == "stored"
    assert len(api.detect(town.path, "stored", threshold=0)) > 0
    assert sql("PRAGMA journal_mode") == [("delete",)]


def test_format_2_keeps_its_bin_and_where_a_version_is_current():
    unpack(2)
    workspace = Workspace()
    assert [each.name for each in workspace.scenes.in_bin()] == ["removed"]
    assert [each.name for each in workspace.versions.in_bin()] == ["pcm-v2"]
    assert workspace.versions.current("pcm").name == "pcm"


def test_format_2_keeps_a_reference_layer_its_comparison_and_a_decision():
    unpack(2)
    workspace = Workspace()
    record, comparisons = workspace.scenes.get("town"), workspace.comparisons
    (reference,) = workspace.references.on(record)
    layer = comparisons.result(comparisons.store.latest(record.id, reference.id)).layer()
    assert layer.outlines[0].bounds == (100, 10, 130, 40)
    table = layer.table()
    assert [table[name][0] for name in ("ref", "change", "decision")] == [
        "B1",
        "demolished",
        "confirmed",
    ]


def test_format_2_keeps_a_project_a_validated_cell_and_a_note():
    unpack(2)
    workspace = Workspace()
    record = workspace.scenes.get("town")
    project = workspace.projects.of_scene(record.id)
    assert (project.name, project.organiser, project.tasks[0].number) == ("Floods", "first", 7)
    labels = workspace.scenes.log(workspace.scenes.in_bin()[0].id).labels()
    assert [mark.attributes["validator"] for mark in validated_marks(labels)] == ["checker"]
    assert [note.attributes["text"] for note in labels.having(Status.NOTE)] == ["A shed"]


def test_an_upgrade_gives_a_new_workspace_s_schema_and_keeps_a_copy_of_the_old(tmp_path):
    unpack(1)
    assert sql("PRAGMA journal_mode") == [("wal",)]
    changes = sql("SELECT * FROM changes")
    Workspace(), Workspace(tmp_path / "new")
    columns = "SELECT m.name, c.* FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c"
    assert set(sql(columns)) == set(sql(columns, file=tmp_path / "new" / "workspace.db"))
    assert sql("PRAGMA user_version", file="workspace-format-1.db") == [(1,)]
    assert sql("SELECT * FROM changes", file="workspace-format-1.db") == changes


def test_a_step_that_fails_half_way_changes_nothing(monkeypatch):
    unpack(1)
    schema = sql("SELECT sql FROM sqlite_master")
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (MIGRATIONS[0], (*MIGRATIONS[1], "FAIL")))
        with pytest.raises(RooftraceError):
            Workspace()
    assert sql("PRAGMA user_version") == [(1,)] and sql("SELECT sql FROM sqlite_master") == schema
    assert len(Workspace().scenes.all()) == 1


def test_no_upgrade_happens_under_an_older_server():
    unpack(1)
    with closing(sqlite3.connect(workspace_root() / "workspace.db")) as older:
        older.execute("PRAGMA user_version").fetchall()
        with pytest.raises(RooftraceError, match="another Rooftrace has it open"):
            Workspace()
    assert sql("PRAGMA user_version") == [(1,)]


def test_a_retrained_model_goes_on_suggesting_on_its_scenes_after_an_upgrade(town, tmp_path):
    unpack(1)
    shutil.copy(SHIPPED["tqr"], workspace_root() / "models" / "job.safetensors")
    sql("INSERT INTO models VALUES ('job', 'tqr-v7', 'tqr', '2026-01-01T00:00:00+00:00', 0)")
    sql("INSERT INTO current_models (architecture, model) VALUES ('tqr', 'job')")
    workspace = Workspace()
    versions, (old,) = workspace.versions, workspace.scenes.all()
    far = workspace.scenes.add_in_place([variant(town.path, tmp_path / "far.tif", 50_000)])
    assert [versions.default(each).name for each in (old, far)] == ["tqr-v7", DEFAULT_MODEL]
    assert versions.get("tqr@current").name == "tqr-v7" and versions.next_name("tqr") == "tqr-v8"


def test_a_scene_that_was_opened_in_place_is_known_by_its_content_after_an_upgrade(tmp_path):
    unpack(1)
    image = next(workspace_root().rglob("town.tif")).rename(tmp_path / "town.tif")
    sql("UPDATE scenes SET facts = json_set(facts, '$.paths[0]', ?)", str(image))
    scenes = Workspace().scenes
    moved = image.rename(tmp_path / "moved.tif")
    write_town(image, 160, 128, seed=9)
    assert not scenes.has_imagery(scenes.get("town"))
    assert scenes.add_in_place([moved]).name == "town"


def test_a_workspace_from_a_newer_release_is_refused_untouched(workspace):
    sql(f"PRAGMA user_version = {WORKSPACE_FORMAT + 1}")
    before = {path: path.read_bytes() for path in workspace.root.iterdir()}
    with pytest.raises(RooftraceError, match="newer Rooftrace"):
        Workspace()
    assert {path: path.read_bytes() for path in workspace.root.iterdir()} == before


def test_a_damaged_database_is_named_and_left(rooftrace, workspace):
    workspace.database.path.write_bytes(b"rot" * 999)
    assert "workspace.db is damaged" in rooftrace("scenes").err
    assert workspace.database.path.read_bytes() == b"rot" * 999
