import numpy as np
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from shapely import affinity

from rooftrace.engine.outlines import shared_walls
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.shared_walls import fit_against, share_walls
from tests.strategies import iou, rectangles

FRAME = shapely.box(0, 0, 500, 370)


def crowded_town(seed):
    """Roofs that nearly touch, overlap a little, and cross the frame."""
    rng, roofs = np.random.default_rng(seed), []
    for x, y in np.mgrid[-10:230:24, -10:150:20].reshape(2, -1).T:
        roof = shapely.box(*(np.array([x, y, x + 24, y + 20]) + rng.normal(0, 1.2, 4)))
        roofs.append(affinity.rotate(affinity.rotate(roof, rng.normal(0, 4)), seed, (100, 70)))
    return Buildings.of(roofs, rng.uniform(0.05, 1, len(roofs)))


def assert_sound(outlines):
    outlines = outlines[~shapely.is_empty(outlines)]
    assert shapely.is_valid(outlines).all() and shapely.covers(FRAME, outlines).all()
    assert all(isinstance(outline, shapely.Polygon) for outline in outlines)
    assert shapely.coverage_is_valid(outlines)
    vertices = np.unique(shapely.get_coordinates(outlines), axis=0)
    assert not KDTree(vertices).query_pairs(0.1)
    # As OpenStreetMap stores them: to about a centimetre.
    rounded = shapely.transform(outlines, lambda xy: np.round(xy * 25) / 25)
    assert shapely.is_valid(rounded).all() and shapely.coverage_is_valid(rounded)


@given(st.integers(0, 10_000))
@example(71)  # Cleaning alone leaves a wall without its neighbour's vertex.
def test_a_crowded_town_has_no_overlaps_and_its_walls_match_vertex_for_vertex(seed):
    found = crowded_town(seed)
    outlines = share_walls(found, FRAME)
    assert_sound(outlines)
    inside = shapely.covers(FRAME, found.outlines)
    assert min(map(iou, outlines[inside], found.outlines[inside])) > 0.5


@given(st.lists(rectangles(200, 160), min_size=1, max_size=12))
def test_any_heap_of_shapes_comes_apart_and_the_best_keeps_its_ground(heap):
    outlines = share_walls(Buildings.of(heap, np.linspace(0.9, 0.1, len(heap))), FRAME)
    assert_sound(outlines)
    assert outlines[0].buffer(3).covers(heap[0])


@given(st.floats(0, 90), st.floats(-1, 1), st.floats(-1.5, 1.5))
def test_a_terrace_keeps_its_right_angles_and_shares_whole_walls(angle, gap, turn):
    houses = [shapely.box(200 + n * (20 + gap), 150, 220 + n * (20 + gap), 180) for n in range(4)]
    houses[1] = affinity.rotate(affinity.translate(houses[1], 0, gap / 2), turn)
    outlines = share_walls(
        Buildings.of(affinity.rotate(h, angle, (240, 165)) for h in houses), FRAME
    )
    assert len(np.unique(shapely.get_coordinates(outlines), axis=0)) == 10
    assert shapely.area(outlines) == pytest.approx(
        shapely.area(shapely.oriented_envelope(outlines))
    )


def test_a_round_hut_stays_round():
    hut = shapely.Point(50, 50).buffer(8, quad_segs=4)
    assert iou(share_walls(Buildings.of([hut]), FRAME)[0], hut) > 0.999


def test_an_alley_stays_open():
    houses = Buildings.of([shapely.box(10, 10, 40, 40), shapely.box(43, 10, 70, 40)])
    assert shapely.equals(share_walls(houses, FRAME), houses.outlines).all()


def test_batches_give_what_the_whole_does(monkeypatch):
    found = Buildings.join([crowded_town(0), crowded_town(1).moved(offset=(270, 200))])
    whole = share_walls(found, FRAME)
    monkeypatch.setattr(shared_walls, "_BATCH", 50)
    assert shapely.area(share_walls(found, FRAME) ^ whole).max() < 1e-6


@given(st.floats(-1.2, 1.2), st.floats(-2, 2))
def test_a_new_outline_lies_against_a_neighbour_that_stays_put(gap, turn):
    neighbour = shapely.box(100, 100, 120, 130)
    outline = affinity.rotate(shapely.box(120 + gap, 95, 150, 125), turn)
    placed = fit_against(outline, np.array([neighbour]), FRAME)
    assert placed.bounds[0] == pytest.approx(120) and placed.area == pytest.approx(
        placed.envelope.area
    )
