import sqlite3
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box

from rooftrace.annotations.editing.edits import OPERATIONS, Edit, EditContext
from rooftrace.annotations.editing.suggestions import Suggestions
from rooftrace.annotations.exchange.formats.layer import PIXELS, RawLabels
from rooftrace.annotations.exchange.importing import Coverage, place_labels, store_labels
from rooftrace.annotations.exchange.offset import estimate_offset, shift_imported
from rooftrace.annotations.review.queue import disagreement, next_cell, rank_cells
from rooftrace.annotations.store.edit_log import Clash, Stamp
from rooftrace.annotations.store.labels import Status
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import corners_of, rings_of
from rooftrace.engine.runtime.errors import RooftraceError
from tests.strategies import iou, quads

ROOFS = [box(10, 10, 50, 40), box(60, 10, 100, 40), box(160, 10, 200, 40), box(400, 300, 440, 340)]


def open_desk(workspace, town, roofs=ROOFS, key="m"):
    record = workspace.scenes.add_in_place([town.path])
    suggestions = Suggestions(key, Buildings.of(roofs), 0.5)
    return EditContext(
        town.scene,
        workspace.scenes.log(record.id),
        suggestions,
        lambda hint, _: shapely.multipoints(hint).buffer(9).envelope,
    )


@pytest.fixture
def editing(workspace, town):
    return open_desk(workspace, town)


def do(editing, kind, *ids, who="first", seen=None, **details):
    return editing.apply(Edit(kind, list(ids), **details), Stamp(who, "test", who, seen))


def waiting(editing):
    return [
        item.id for item in editing.suggestions.open_in(editing.log.labels(), editing.scene.frame)
    ]


def state(editing):
    return {
        i.id: (i.status, i.outline)
        for i in editing.log.labels().items.values()
        if i.status != Status.ABSENT
    }


def test_four_clicks_in_any_order_replace_what_is_there(editing):
    do(editing, "draw", points=[(11, 11), (51, 41), (51, 11), (11, 41)])
    do(editing, "draw", points=corners_of(box(12, 12, 52, 42)))
    assert [outline.bounds for outline in editing.log.labels().outlines] == [(12, 12, 52, 42)]
    assert waiting(editing) == ["m-1", "m-2", "m-3"]


def test_a_strike_removes_what_it_crosses_and_spares_what_it_grazes(editing):
    do(editing, "strike", points=[(5, 25), (63, 25)])
    assert state(editing) == {"m-0": (Status.REJECTED, ROOFS[0])}


def test_another_models_run_respects_every_judgement(workspace, town, editing):
    do(editing, "remove", "m-0")
    do(editing, "accept", "m-1")
    before = state(editing)
    rerun = open_desk(workspace, town, [roof.buffer(1) for roof in ROOFS], "other")
    assert waiting(rerun) == ["other-2", "other-3"]
    assert state(rerun) == before


def test_finishing_accepts_all_that_touches_the_cell_and_only_then_is_it_truth(editing):
    do(editing, "accept-rest", cell=0)
    assert editing.log.labels().complete.is_empty
    do(editing, "undo")
    do(editing, "finish", cell=0)
    do(editing, "finish", cell=3)
    labels = editing.log.labels()
    assert [item.id for item in labels.buildings] == ["m-0", "m-1", "m-2"]
    assert labels.accepted_share == 1
    assert editing.grid.done(labels) == [0, 3]
    do(editing, "reopen", cell=0)
    assert editing.log.labels().complete.equals(editing.grid.area(3))


@settings(max_examples=15)
@given(quad=quads(), tilt=st.floats(-0.1, 0.1))
def test_a_split_keeps_the_area_and_a_merge_brings_the_shape_back(town, quad, tilt):
    with tempfile.TemporaryDirectory() as folder:
        editing = open_desk(Workspace(Path(folder)), town, [quad])
        a, b, c, d = corners_of(quad)
        halves = do(editing, "split", "m-0", points=[a + (b - a) * (0.5 + tilt), (c + d) / 2])
        assert [len(corners_of(half.outline)) for half in halves] == [4, 4]
        assert sum(half.outline.area for half in halves) == pytest.approx(quad.area)
        do(editing, "merge", *(half.id for half in halves))
        (merged,) = editing.log.labels().outlines
        assert merged.buffer(1e-6).covers(quad) and iou(merged, quad) > 0.7


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(sorted(OPERATIONS)), quads(), st.randoms()), max_size=8))
def test_undo_and_redo_retrace_any_edits_even_after_a_restart(town, steps):
    with tempfile.TemporaryDirectory() as folder:
        editing, states = open_desk(Workspace(Path(folder)), town), [{}]
        for kind, quad, random in steps:
            ids = [*waiting(editing), *(item.id for item in editing.log.labels().buildings)]
            ids = random.sample(ids, min(len(ids), 2 if kind == "merge" else 1))
            points = corners_of(quad)[: 2 if kind == "split" else 4]
            try:
                if do(
                    editing,
                    kind,
                    *ids,
                    points=points,
                    rings=rings_of(np.array([quad] * len(ids))),
                    cell=random.randrange(6),
                ):
                    states.append(state(editing))
            except RooftraceError:
                assert state(editing) == states[-1]
            assert shapely.is_valid(editing.log.labels().outlines).all()
        editing = open_desk(Workspace(Path(folder)), town)
        for kind, expected in [
            *(("undo", s) for s in states[-2::-1]),
            *(("redo", s) for s in states[1:]),
        ]:
            do(editing, kind)
            assert state(editing) == expected


def test_squaring_gives_right_angles_on_the_ground_when_pixels_are_not_square(editing):
    editing = replace(editing, scene=replace(editing.scene, pixel_size=(0.15, 0.3)))
    (drawn,) = do(editing, "draw", points=[(100, 100), (180, 125), (130, 165), (50, 142)])
    a, b, c, _ = corners_of(do(editing, "square", drawn.id)[0].outline) * (0.15, 0.3)
    assert (b - a) @ (c - b) == pytest.approx(0, abs=1e-6)


def test_an_edit_that_is_sent_twice_is_applied_once(editing):
    for edit in (Edit("duplicate", ["m-0"]), Edit("duplicate", ["m-1"]), Edit("undo")):
        stamp = Stamp("first", "test")
        editing.apply(edit, stamp)
        editing.apply(edit, stamp)
    assert len(editing.log.labels().buildings) == 1


def test_a_clash_overwrites_nothing_unless_it_is_overruled(editing):
    def move(who, x, seen):
        do(
            editing,
            "reshape",
            "m-0",
            who=who,
            seen=seen,
            rings=rings_of(np.array([box(x, 10, 50, 40)])),
        )
        return editing.log.labels().outlines[0].bounds[0]

    assert move("first", 11, seen=0) == 11
    assert move("first", 12, seen=0) == 12  # One's own edits may run ahead of their answers.
    with pytest.raises(Clash, match="first changed this shape"):
        move("second", 13, seen=0)
    assert move("second", 13, seen=None) == 13


def test_two_people_cannot_map_one_roof_twice(editing):
    do(editing, "draw", points=corners_of(ROOFS[0]), seen=0)
    with pytest.raises(Clash):
        do(editing, "accept", "m-0", who="second", seen=0)
    with pytest.raises(Clash):
        do(editing, "draw", points=corners_of(ROOFS[0]), who="second", seen=0)


def test_undo_leaves_other_peoples_work(editing):
    do(editing, "accept", "m-1")
    do(editing, "accept", "m-0")
    do(editing, "square", "m-0", who="second")
    with pytest.raises(RooftraceError, match="second has changed"):
        do(editing, "undo")
    do(editing, "undo")
    assert {name: status for name, (status, _) in state(editing).items()} == {"m-0": Status.DRAWN}


@pytest.mark.parametrize(
    "points", [[(1, 1)] * 4, corners_of(box(900, 0, 950, 50)), [(np.nan, 0)] * 4, [(0, 0)]]
)
def test_a_senseless_quad_stores_nothing(editing, points):
    with pytest.raises(RooftraceError):
        do(editing, "draw", points=points)
    assert editing.log.labels().revision == 0


def test_the_log_says_who_and_cannot_be_rewritten(workspace, editing):
    do(editing, "accept", "m-0")
    with sqlite3.connect(workspace.root / "workspace.db") as connection:
        assert connection.execute("SELECT kind, author, origin FROM operations").fetchall() == [
            ("accept", "first", "test")
        ]
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            connection.execute("UPDATE changes SET status = 'drawn'")
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(RooftraceError, match="newer Rooftrace"):
        Workspace()


def test_the_queue_leads_to_disagreement_and_skips_done_cells(editing):
    ranking = rank_cells(
        disagreement(editing.grid, np.array(ROOFS), np.array([*ROOFS[:2], box(162, 10, 202, 40)]))
    )
    assert ranking[:2] == [5, 1]
    assert next_cell(ranking, [5]) == next_cell(ranking, [], after=5) == 1
    assert next_cell(ranking, ranking) is None


def bring_in(editing, outlines, coverage=Coverage.SCENE):
    placed = place_labels(RawLabels(PIXELS, np.array(outlines)), editing.scene, "file")
    return store_labels(placed, editing.scene, editing.log, coverage, Stamp("first", "import"))


def test_importing_twice_doubles_nothing(editing):
    bring_in(editing, ROOFS[:3], Coverage.NONE)
    assert editing.log.labels().complete.is_empty
    assert bring_in(editing, ROOFS) == "Imported 1 building. Skipped: 3 already there."


def test_a_constant_offset_is_found_and_mended(editing, town):
    editing = replace(editing, suggestions=Suggestions("m", Buildings.of(town.outlines), 0.5))
    bring_in(editing, shapely.transform(town.outlines, lambda points: points + np.array([7, 5])))
    offset = estimate_offset(editing)
    assert offset.words == "2.1 m left and 1.5 m up"
    shift_imported(editing.log, offset, Stamp("first", "import"))
    assert compare_to(editing, town) > 0.999 and estimate_offset(editing) is None


def compare_to(editing, town):
    return iou(shapely.union_all(editing.log.labels().outlines), shapely.union_all(town.outlines))
