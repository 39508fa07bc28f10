import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from rooftrace.engine.outlines import geometry, rasterise
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.frames import Georeference
from tests.strategies import iou, quads, rectangles

COURTYARD = shapely.box(10, 10, 60, 50) - shapely.box(25, 20, 45, 40)


@given(quads(), st.permutations(range(4)))
def test_corner_order_is_clockwise_from_the_origin_whatever_the_input_order(quad, shuffle):
    corners = geometry.corners_of(quad)
    ordered = geometry.order_corners(corners[None, shuffle])[0]
    assert np.array_equal(ordered, geometry.order_corners(corners[None])[0])
    assert np.hypot(*ordered[0]) == pytest.approx(np.hypot(*corners.T).min())
    assert shapely.Polygon(ordered).exterior.is_ccw  # Clockwise on screen, where y points down.


def test_of_two_equally_near_corners_the_smaller_x_leads():
    diamond = np.array([[[4, 3], [9, 8], [8, 9], [3, 4]]])
    assert geometry.order_corners(diamond)[0].tolist() == [[3, 4], [4, 3], [9, 8], [8, 9]]


@given(quads())
def test_a_quad_is_its_own_quad(quad):
    assert iou(shapely.Polygon(geometry.quad_of(quad)), quad) > 0.9999


def test_a_roof_cut_by_the_frame_keeps_its_walls_direction():
    frame = shapely.box(0, 0, 100, 100)
    corner = affinity.rotate(shapely.box(-30, 30, 10, 70), 45) & frame
    assert iou(shapely.Polygon(geometry.quad_of(corner, frame)) & frame, corner) > 0.99


@given(st.lists(rectangles(200, 200), max_size=12))
def test_suppression_leaves_no_clash_and_drops_nothing_without_cause(shapes):
    found = Buildings.of(shapes, np.linspace(1, 0.1, len(shapes)))
    kept = geometry.suppress(found.outlines, found.scores).tolist()

    def clash(i, j):
        return (shapes[i] & shapes[j]).area > geometry.MOST_SHARED * min(
            shapes[i].area, shapes[j].area
        )

    for index in range(len(shapes)):
        assert (index in kept) != any(clash(other, index) for other in kept if other < index)


def test_close_turned_neighbours_are_not_fused_although_their_upright_boxes_overlap():
    pair = affinity.rotate(
        shapely.MultiPolygon([shapely.box(0, y, 80, y + 9) for y in (0, 10)]), 45
    )
    assert len(geometry.suppress(shapely.get_parts(pair), np.array([0.9, 0.8]))) == 2


@given(st.one_of(quads(), st.just(COURTYARD)))
def test_painting_then_tracing_returns_the_outline(outline):
    canvas = np.zeros((400, 520), np.uint8)
    rasterise.fill(canvas, np.array([outline]), 1)
    assert iou(rasterise.trace([(canvas, (0, 0))])[0], outline) > 0.8


@given(st.lists(st.one_of(quads(), st.just(COURTYARD)), max_size=5))
def test_rings_and_bytes_round_trip(shapes):
    found = Buildings.from_bytes(Buildings.of(shapes).to_bytes())
    assert list(found.outlines) == shapes
    for rings, shape in zip(geometry.rings_of(found.outlines, 4), shapes, strict=True):
        assert iou(geometry.from_rings(rings), shape) > 0.999


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:4326", Affine(1e-5, 0, 10, 0, -1e-5, 60), (0.558, 1.114)),
        ("EPSG:3857", Affine(1, 0, 0, 0, -1, 8_399_738), (0.501, 0.500)),
        ("EPSG:2263", Affine(1, 0, 990_000, 0, -1, 200_000), (0.305, 0.305)),  # US feet
        ("EPSG:2193", Affine(0.3, 0, 1_570_000, 0, -0.3, 5_180_000), (0.3, 0.3)),  # Northing first
    ],
)
def test_pixels_are_measured_in_ground_metres(crs, transform, metres):
    place, points = Georeference(crs, transform), np.array([[3.0, 7.0]])
    assert place.pixel_size(0, 0) == pytest.approx(metres, abs=0.002)
    assert place.pixel_areas(points)[0] == pytest.approx(np.prod(metres), rel=0.01)
    assert place.points_to_pixels(place.points_to_map(points)) == pytest.approx(points, abs=1e-3)
