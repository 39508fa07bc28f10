import numpy as np
import shapely
from hypothesis import strategies as st
from shapely import affinity


@st.composite
def rectangles(draw, width=500, height=370):
    x, y = draw(st.floats(50, width - 50)), draw(st.floats(50, height - 50))
    across, down = draw(st.floats(6, 30)), draw(st.floats(6, 30))
    upright = shapely.box(x - across, y - down, x + across, y + down)
    return affinity.rotate(upright, draw(st.floats(0, 180)))


@st.composite
def quads(draw):
    """Convex, and rarely square."""
    corners = shapely.get_coordinates(draw(rectangles()))[:4]
    nudges = draw(st.lists(st.floats(-1.5, 1.5), min_size=8, max_size=8))
    return shapely.Polygon(corners + np.reshape(nudges, (4, 2)))


def iou(first, second):
    return (first & second).area / (first | second).area
