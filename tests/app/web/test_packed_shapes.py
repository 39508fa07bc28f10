import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rooftrace.app.web.packed_shapes import pack_shapes
from rooftrace.engine.outlines.geometry import rings_of

PLAIN = shapely.box(-0.26, 1, 40_000.04, 9)
COURTYARD = shapely.box(0, 0, 9, 9) - shapely.box(2, 2, 4, 4)
KINDS = [PLAIN, COURTYARD, COURTYARD | shapely.Point(30, 30).buffer(3), shapely.Polygon()]


@given(st.lists(st.sampled_from(KINDS), max_size=6))
def test_packed_shapes_hold_every_ring_in_order(shapes):
    outlines = np.array(shapes, dtype=object)
    numbers = iter(np.frombuffer(pack_shapes(outlines), "<i4").tolist())

    def take(count):
        return [next(numbers) for _ in range(count)]

    ring_counts, lengths = map(take, take(2))
    numbers = iter(np.reshape([*numbers], (-1, 2)).cumsum(axis=0).ravel().tolist())
    rings = iter([[value / 10 for value in take(2 * length)[:-2]] for length in lengths])
    assert [[next(rings) for _ in range(count)] for count in ring_counts] == rings_of(outlines, 1)
    assert next(numbers, None) is None
