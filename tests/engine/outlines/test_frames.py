import numpy as np
import pytest
from affine import Affine

from rooftrace.engine.outlines.frames import Georeference, Lattice


def test_a_lattice_carries_on_across_the_antimeridian():
    taveuni = Georeference("EPSG:32760", Affine(1, 0, 819_000, 0, -1, 8_140_000))
    points = np.array([[0.0, 0], [2000, 0]])
    assert np.prod(taveuni.points_to_map(points)[:, 0]) < 0
    lattice = Lattice(taveuni, (0, 0), metres=100, pixels=1)
    assert np.ptp(lattice.from_pixels(points)[:, 0]) == pytest.approx(20, rel=0.02)
    assert lattice.to_pixels(lattice.from_pixels(points)) == pytest.approx(points, abs=1e-4)
