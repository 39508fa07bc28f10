import numpy as np
import pytest
import shapely

from rooftrace.engine.outlines.intersection_areas import intersection_areas


def stars(rng, count, on_grid):
    """Dented rings of 3-16 corners, either way round. On a grid, they share corners and sides."""
    shapes = []
    for corners in rng.integers(3, 17, count):
        angles = np.sort(rng.uniform(0, 2 * np.pi, corners))[:: rng.choice([-1, 1])]
        points = rng.uniform(1, 6, (corners, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        shapes.append(shapely.Polygon((points.round() if on_grid else points) + 30_000))
    return shapely.make_valid(shapes, method="structure", keep_collapsed=False)


@pytest.mark.parametrize("on_grid", [False, True])
def test_the_areas_are_those_of_geos(on_grid):
    rng = np.random.default_rng(0)
    first, second = stars(rng, 1500, on_grid), stars(rng, 1500, on_grid)
    box = shapely.box(0, 0, 9, 9)
    leaning = shapely.Polygon([(1, 0), (5, 0), (5 + 1e-13, 9), (1 - 1e-13, 9)])
    special = [box, leaning, box - shapely.box(2, 2, 4, 4), shapely.Polygon()]
    first, second = np.append(first, special), np.append(second, [box] * len(special))
    expected = shapely.area(shapely.intersection(first, second))
    assert np.allclose(intersection_areas(first, second), expected, rtol=0, atol=1e-7)
    assert not len(intersection_areas(first[:0], second[:0]))
