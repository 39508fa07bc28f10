"""A generated town with known buildings, to try the app on and to test with."""

from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine
from shapely import affinity

from rooftrace.engine.imagery.geotiff import create_geotiff
from rooftrace.engine.outlines.frames import Georeference
from rooftrace.engine.outlines.rasterise import fill, stroke

GSD = 0.3
#: Open ocean, so that nobody takes it for a real place.
PLACE = Georeference("EPSG:32631", Affine(GSD, 0, 166_100, 0, -GSD, 1_000))
_ROOFS = np.array(
    [(168, 86, 66), (150, 152, 156), (196, 198, 200), (92, 94, 102), (84, 118, 160), (140, 102, 84)]
)
_STREET_SPACING, _PLOT = 190, 58
_SUN = np.array([-0.6, -0.8])


def generate_town(
    width: int, height: int, seed: int = 0, tricky: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """(height, width, 3) uint8 pixels at `GSD`, and the outline of each building in them.

    A `tricky` share of the plots hold what fools models: a paved yard, or a roof under trees.
    """
    rng = np.random.default_rng(seed)
    frame = shapely.box(0, 0, width, height)
    streets, roofs = _lay_out(frame, rng)
    grass = _noise(rng, width, height, 60) + 0.5 * _noise(rng, width, height, 12)
    earth = (grass - 0.5).clip(0, 1)
    pixels = ((1 - earth) * (88, 112, 66) + earth * (150, 132, 100) + 6 * grass).astype(np.uint8)
    fill(pixels, shapely.buffer(streets, 14), (150, 146, 136))
    fill(pixels, shapely.buffer(streets, 10), (104, 104, 108))
    spots = shapely.points(rng.uniform(0, (width, height), (width * height // 2200, 2)))
    taken = shapely.STRtree([*roofs, *streets]).query(spots, "dwithin", 17)[0]
    spots = np.delete(spots, taken)
    trees = shapely.buffer(spots, rng.uniform(6, 13, len(spots)))
    draws = rng.random(len(roofs))
    yards, hidden, roofs = (
        roofs[draws < tricky / 2],
        roofs[draws > 1 - tricky / 2],
        roofs[draws >= tricky / 2],
    )
    for yard in yards:
        fill(pixels, np.array([yard]), tuple(rng.choice(_ROOFS).tolist()))
    over_roofs = shapely.get_coordinates(hidden)
    trees = np.append(
        trees, shapely.buffer(shapely.points(over_roofs), rng.uniform(10, 19, len(over_roofs)))
    )
    _cast_shadows(pixels, np.concatenate([roofs, trees]))
    for roof in roofs:
        _paint_roof(pixels, roof, rng.choice(_ROOFS) + rng.normal(0, 6, 3))
    crowns = np.zeros((height, width), np.uint8)
    fill(crowns, trees, 1)
    leaves = (52, 80, 44) + 12 * _noise(rng, width, height, 3)
    np.copyto(pixels, leaves.clip(8, 255).astype(np.uint8), where=crowns[..., None] > 0)
    grain = cv2.GaussianBlur(pixels, (0, 0), 0.6) + 3 * _noise(rng, width, height, 1.5)
    return grain.clip(4, 255).astype(np.uint8), roofs


def write_town(
    path: Path, width: int, height: int, seed: int = 0, tricky: float = 0.0
) -> np.ndarray:
    """Write the town as a GeoTIFF, and return its outlines in pixels."""
    pixels, outlines = generate_town(width, height, seed, tricky)
    with create_geotiff(path, width, height, 3, PLACE) as file:
        file.write(pixels.transpose(2, 0, 1))
    return outlines


def _lay_out(frame: shapely.Polygon, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    reach = round(np.hypot(*frame.bounds[2:]) / 2)
    streets = [shapely.LineString([(0, -reach), (0, reach)])]
    roofs = []
    for y in range(-reach, reach, _STREET_SPACING):
        streets.append(shapely.LineString([(-reach, y), (reach, y)]))
        plots = [side * x for x in range(48, reach, _PLOT) for side in (-1, 1)]
        for x, side in ((x, side) for x in plots for side in (-1, 1) if rng.random() < 0.8):
            across, deep = rng.uniform(12, 23), rng.uniform(12, 22)
            row = y + side * (24 + deep + rng.uniform(0, 8))
            roof = shapely.box(x - across, row - deep, x + across, row + deep)
            roofs.append(affinity.rotate(roof, rng.normal(0, 4)))
    town = affinity.rotate(
        shapely.GeometryCollection([*streets, *roofs]), rng.uniform(8, 30), (0, 0)
    )
    parts = shapely.get_parts(affinity.translate(town, *frame.centroid.coords[0]))
    houses = parts[len(streets) :]
    return parts[: len(streets)], houses[shapely.contains(frame.buffer(-3), houses)]


def _noise(rng: np.random.Generator, width: int, height: int, grain: float) -> np.ndarray:
    coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]


def _cast_shadows(pixels: np.ndarray, casters: np.ndarray) -> None:
    shade = np.zeros(pixels.shape[:2], np.uint8)
    for length in (3, 6):
        fill(shade, shapely.transform(casters, (-length * _SUN).__add__), 1)
    pixels[shade > 0] = pixels[shade > 0] * (0.42, 0.45, 0.55)


def _paint_roof(pixels: np.ndarray, roof: shapely.Polygon, colour: np.ndarray) -> None:
    """A hipped roof: four slopes, each lit by how it faces the sun."""
    corners = shapely.get_coordinates(roof)[:4]
    if np.hypot(*(corners[1] - corners[0])) < np.hypot(*(corners[2] - corners[1])):
        corners = np.roll(corners, 1, axis=0)
    a, b, c, d = corners
    middle = corners.mean(axis=0)
    near, far = middle - (b - a) * 0.22, middle + (b - a) * 0.22
    fill(pixels, np.array([roof]), tuple(colour.tolist()))
    for slope in ([a, b, far, near], [b, c, far], [c, d, near, far], [d, a, near]):
        facing = (slope[0] + slope[1]) / 2 - middle
        light = 1 + 0.17 * facing @ _SUN / np.hypot(*facing)
        fill(pixels, np.array([shapely.Polygon(slope)]), tuple((colour * light).tolist()))
    stroke(pixels, np.array([roof]), tuple((colour * 0.8).tolist()))
