import json

import osmium
import pytest
from shapely import box

from rooftrace.annotations.backup import back_up, restore
from rooftrace.annotations.editing.tagging import shared_tags
from rooftrace.annotations.exchange.exporting import layer_of_labels
from rooftrace.annotations.exchange.formats.registry import (
    FORMATS,
    GIS_FORMATS,
    read_labels,
    write_layer,
)
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, Status
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.runtime.errors import RooftraceError
from tests.annotations.editing.test_edits import do, open_context

AWKWARD = '<b>"Q&A"</b> clinic, é'


@pytest.fixture
def editing(workspace, town):
    return open_context(workspace, town)


def tags(editing):
    return [item.attributes for item in editing.log.labels().buildings]


def test_many_are_tagged_in_one_step(editing):
    do(editing, "tag", "m-0", "m-1", tags={"building": " house ", "damage": "minor"})
    do(editing, "tag", "m-1", tags={"damage": ""})
    buildings = editing.log.labels().buildings
    assert {item.status for item in buildings} == {Status.ACCEPTED}
    assert shared_tags(buildings) == ({"building": "house"}, ["damage"])
    do(editing, "undo")
    assert tags(editing) == [{"building": "house", "damage": "minor"}] * 2
    do(editing, "tag", "m-0", tags={"damage": "major"}, who="second")
    with pytest.raises(RooftraceError, match="second has changed"):
        do(editing, "undo")
    for wrong in ({"": "x"}, {"name": "x" * 256}, {"osm_id": "way/1"}):
        with pytest.raises(RooftraceError):
            do(editing, "tag", "m-0", tags=wrong)


def test_tags_outlast_every_edit_and_an_id_stays_with_one_shape(editing):
    own = '{"building": "yes", "name": "Clinic", "osm_id": "way/7"}'
    item = Item("i-0", Status.IMPORTED, box(100, 100, 160, 130), tags=own)
    editing.log.append("import", Stamp("first", "test"), lambda _: [item])
    kept, piece = do(editing, "split", points=[(140, 90), (140, 140)])
    assert kept.tags == own and piece.attributes == {"building": "yes", "name": "Clinic"}
    do(editing, "tag", piece.id, tags={"building": "hospital", "building:levels": "2"})
    do(editing, "merge", piece.id, kept.id)
    whole = item.attributes | {"building": "hospital", "building:levels": "2"}
    assert tags(editing) == [whole]
    redrawn, _ = do(editing, "draw", points=[(101, 101), (161, 101), (161, 131), (101, 131)])
    assert tags(editing) == [whole]
    (copy,) = do(editing, "duplicate", redrawn.id)
    assert copy.attributes == {"building": "hospital", "building:levels": "2"}


def test_tags_reach_a_backup_and_each_format_that_holds_them(workspace, editing, tmp_path):
    given = {"building": "school", "damage": "major", "name": AWKWARD, "roof:material": "metal"}
    do(editing, "tag", "m-0", tags=given)
    back_up(workspace, tmp_path / "backup.zip", True, id, True)
    restore(tmp_path / "backup.zip", tmp_path / "restored")
    scenes = Workspace(tmp_path / "restored").scenes
    assert scenes.log(scenes.all()[0].id).labels().buildings[0].attributes == given
    layer = layer_of_labels(editing, "", False)
    for name in GIS_FORMATS:
        path = tmp_path / f"out{FORMATS[name].suffix}"
        write_layer(layer, path, name)
        (read,) = read_labels(path, editing.scene).tags
        # A Shapefile cuts long keys.
        assert set(given.values()) <= set(map(str, read.values())), name
    write_layer(layer, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["annotations"][0]["attributes"] == given
    write_layer(layer, tmp_path / "out.osm")
    ways = osmium.FileProcessor(tmp_path / "out.osm", osmium.osm.WAY)
    assert [dict(way.tags) for way in ways] == [given]
