"""How good the outlines are as outlines: their corners, their overlaps, and the large roofs."""

from dataclasses import astuple, dataclass

import numpy as np
import shapely

from rooftrace.engine.evaluation.matching import Comparison, mostly_within, without_overlap
from rooftrace.engine.outlines.geometry import overlaps
from rooftrace.engine.outlines.rings import Rings

_CLOSE_IOU = 0.75
_LEAST_OVERLAP_M2 = 0.25
_LARGE_M2, _LEAST_LARGE_BUILDINGS = 500.0, 10
_LEAST_TURN = np.radians(20)
_CORNER_REACH_METRES = 1.0
# Outlines with more vertices than this in the median were traced from masks, not drawn.
_MOST_DRAWN_VERTICES = 8
_EDGE_PIXELS = 2


@dataclass(frozen=True)
class OutlineTally:
    """The counts behind the outline figures. Those of several pictures add up."""

    #: Twice the true positives, plus the false and the missed.
    judged: int = 0
    close_pairs: int = 0
    found: int = 0
    overlapping: int = 0
    large: int = 0
    large_area: float = 0.0
    large_covered: float = 0.0
    true_corners: int = 0
    vertices: int = 0
    corner_hits: int = 0

    def __add__(self, other: "OutlineTally") -> "OutlineTally":
        return OutlineTally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def outline_figures(tally: OutlineTally, truth: np.ndarray) -> dict[str, float | None]:
    """The figures for a tally over the (N,) outlines of `truth`. None where it cannot say."""
    figures: dict[str, float | None] = {
        "building_f1_75": 2 * tally.close_pairs / max(tally.judged, 1),
        "overlapping": tally.overlapping / max(tally.found, 1),
        "large_recall": None,
        "corner_f1": None,
        "vertex_ratio": None,
    }
    if tally.large >= _LEAST_LARGE_BUILDINGS:
        figures["large_recall"] = tally.large_covered / tally.large_area
    if tally.true_corners and _were_drawn(truth):
        figures["corner_f1"] = 2 * tally.corner_hits / (tally.true_corners + tally.vertices)
        figures["vertex_ratio"] = tally.vertices / tally.true_corners
    return figures


def tally_outlines(
    comparison: Comparison, frame: shapely.Polygon, pixel_size: tuple[float, float]
) -> OutlineTally:
    """The counts for one picture. `pixel_size` is in ground metres along x and y."""
    found, truth, buildings = comparison.found, comparison.truth, comparison.buildings
    pixel_area = pixel_size[0] * pixel_size[1]
    i, j, shared = overlaps(found)
    overlapping = np.unique(np.stack([i, j])[:, shared * pixel_area > _LEAST_OVERLAP_M2])

    large = truth[shapely.area(truth) * pixel_area > _LARGE_M2]
    large = large[mostly_within(large, comparison.complete)]
    over_large = found[np.unique(overlaps(found, large)[0])]
    covered = overlaps(without_overlap(over_large, shapely.area(over_large)), large)[2]

    earning = comparison.tp[comparison.pairs[:, 0]]
    ours, theirs = comparison.pairs[earning].T
    # The picture's edge makes corners that no roof has.
    whole = shapely.contains(frame.buffer(-_EDGE_PIXELS), truth[theirs])
    vertices = _corners(found[ours[whole]], pixel_size, least_turn=0)
    corners = _corners(truth[theirs[whole]], pixel_size, _LEAST_TURN)
    return OutlineTally(
        judged=int(2 * buildings.tp + buildings.fp + buildings.fn),
        close_pairs=int((comparison.ious[earning] >= _CLOSE_IOU).sum()),
        found=len(found),
        overlapping=len(overlapping),
        large=len(large),
        large_area=float(shapely.area(large).sum()),
        large_covered=float(covered.sum()),
        true_corners=sum(map(len, corners)),
        vertices=sum(map(len, vertices)),
        corner_hits=sum(map(_mutually_nearest, corners, vertices)),
    )


def _were_drawn(truth: np.ndarray) -> bool:
    parts, owners = shapely.get_parts(truth, return_index=True)
    rings = 1 + shapely.get_num_interior_rings(parts)
    vertices = np.bincount(owners, shapely.get_num_coordinates(parts) - rings)
    return bool(np.median(vertices) <= _MOST_DRAWN_VERTICES)


def _corners(
    outlines: np.ndarray, pixel_size: tuple[float, float], least_turn: float
) -> list[np.ndarray]:
    """For each outline, the vertices at which it turns by that many radians, as complex metres."""
    in_metres = shapely.transform(outlines, lambda xy: xy * pixel_size)
    parts, owners = shapely.get_parts(shapely.remove_repeated_points(in_metres), return_index=True)
    rings = Rings.of(parts)
    turning = np.abs(np.angle(rings.sides / rings.sides[rings.preceding])) >= least_turn
    counts = np.bincount(owners[rings.owners[rings.ring_of_point]][turning], None, len(outlines))
    return np.split(rings.points[turning], np.cumsum(counts))[:-1]


def _mutually_nearest(corners: np.ndarray, vertices: np.ndarray) -> int:
    """How many corners have a vertex within reach, of which they are the nearest corner too."""
    distances = np.abs(corners[:, None] - vertices)
    if not distances.size:
        return 0
    mutual = distances.argmin(axis=0)[distances.argmin(axis=1)] == np.arange(len(corners))
    return int((mutual & (distances.min(axis=1) <= _CORNER_REACH_METRES)).sum())
