from dataclasses import astuple

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import box

from rooftrace.engine.evaluation import overlay
from rooftrace.engine.evaluation.check import judge
from rooftrace.engine.evaluation.matching import Matcher, Tally, compare
from rooftrace.engine.outlines.buildings import Buildings
from tests.strategies import rectangles

FRAME = box(0, 0, 500, 370)


def run(found, truth, complete=None):
    return compare(np.array(found, object), np.array(truth, object), FRAME, 1.0, complete)


def test_pairs_are_one_to_one_and_the_best_iou_wins():
    result = run(
        [box(0, 0, 10, 7), box(0, 0, 10, 9), box(20, 0, 30, 4)],
        [box(0, 0, 10, 10), box(20, 0, 30, 10)],
    )
    assert result.buildings == Tally(tp=1, fp=2, fn=1)
    assert result.tp.tolist() == [False, True, False]
    assert result.matched_iou == pytest.approx(0.9)


def test_small_shapes_neither_earn_nor_cost():
    assert (
        run([box(0, 0, 2, 3), box(9, 9, 11, 11)], [box(0, 0, 2, 3), box(20, 20, 22, 22)]).buildings
        == Tally()
    )


def test_what_lies_outside_the_image_does_not_count_against_a_shape():
    assert run([box(-50, 0, 10, 10)], [box(0, 0, 10, 10)]).matched_iou == 1


def test_nothing_is_judged_where_the_truth_is_incomplete():
    result = run(
        [box(10, 10, 20, 20), box(300, 10, 310, 20)], [box(400, 10, 410, 20)], box(0, 0, 100, 100)
    )
    assert result.buildings == Tally(fp=1)
    assert result.pixels == Tally(fp=100)


@given(st.lists(rectangles(200, 200), max_size=8), st.lists(rectangles(200, 200), max_size=8))
def test_figures_add_up(found, truth):
    result = run(found, truth)
    assert result.buildings.tp + result.buildings.fp == len(found)
    assert result.buildings.tp + result.buildings.fn == len(truth)
    covers = shapely.union_all(found), shapely.union_all(truth)
    assert result.pixels.tp == pytest.approx((covers[0] & covers[1]).area, abs=1e-3)
    assert result.pixels.fp == pytest.approx((covers[0] - covers[1]).area, abs=1e-3)


@pytest.mark.parametrize("per_pixel", [False, True])
def test_the_overlay_is_green_red_and_yellow(per_pixel):
    result = run([box(0, 0, 20, 20), box(30, 0, 50, 20)], [box(0, 0, 20, 20), box(60, 0, 80, 20)])
    ground = np.zeros((30, 100, 3), np.uint8)
    painted = overlay.paint_overlay(
        ground, 1, result, overlay.Verdicts.of(result), overlay.PALETTE, 1, per_pixel
    )
    assert painted[10, [10, 40, 70, 90]].tolist() == [
        [34, 197, 94],
        [239, 68, 68],
        [250, 204, 21],
        [0, 0, 0],
    ]


def test_without_truth_only_shapes_that_the_rival_lacks_are_disputed():
    own, rival = (
        Matcher(found, np.array([], object), FRAME, 1.0, shapely.Polygon())
        for found in (
            Buildings.of([box(0, 0, 20, 20), box(30, 0, 50, 20), box(60, 0, 70, 9)], [1, 1, 0.1]),
            Buildings.of([box(1, 1, 20, 20), box(31, 0, 50, 20)], [1, 0.2]),
        )
    )
    verdicts = overlay.Verdicts.of(own.at(0.5), overlay.Dispute(own, rival).at(0.5, 0.5))
    assert verdicts.found.tolist() == [overlay.PLAIN, overlay.DISPUTED]


@given(
    st.lists(st.tuples(rectangles(130, 130), st.floats(0, 1)), max_size=10),
    st.lists(rectangles(130, 130), max_size=8),
    st.floats(0, 1),
)
def test_a_threshold_gives_what_matching_only_those_shapes_would(scored, truth, threshold):
    found = Buildings.of((shape for shape, _ in scored), (score for _, score in scored))
    truth += [shape.buffer(1, join_style="mitre") for shape, _ in scored[::2]]
    quick = Matcher(found, np.array(truth, object), FRAME, 1.0).at(threshold)
    plain = run(found.above(threshold).outlines, truth)
    assert np.array_equal(quick.pairs, plain.pairs) and quick.buildings == plain.buildings
    assert astuple(quick.pixels) == pytest.approx(astuple(plain.pixels), abs=1e-3)


@pytest.mark.parametrize(
    ("count", "before", "after", "outcome"),
    [
        (40, 20, 36, "better"),
        (40, 30, 31, "not better"),
        (40, 36, 20, "not better"),
        (5, 0, 5, "unjudged"),
    ],
)
def test_a_child_is_better_only_beyond_chance(count, before, after, outcome):
    truth = [box(x, y, x + 10, y + 10) for x in range(0, 400, 40) for y in range(0, 160, 40)][
        :count
    ]
    check = judge([run(truth[:before], truth)], [run(truth[:after], truth)], [1.0], 0.2)
    assert check.outcome == outcome
    if outcome == "unjudged":
        assert "about 50 more buildings" in check.reason
    else:
        assert check.after == pytest.approx(2 * after / (after + count))
        assert check.interval[0] <= check.after - check.before <= check.interval[1]
