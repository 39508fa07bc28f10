"""The one matcher. Figures and overlays both come from its `Comparison`."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
import shapely

from rooftrace.engine.geometry import overlaps, polygonal

LEAST_IOU = 0.5
#: Smaller shapes are optional: they cost nothing when unpaired and earn nothing when paired.
LEAST_AREA_M2 = 8.0


@dataclass(frozen=True)
class Tally:
    """True positives, false positives and false negatives, as buildings or as area."""

    tp: float = 0
    fp: float = 0
    fn: float = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return self.tp / (self.tp + self.fp or 1)

    @property
    def recall(self) -> float:
        return self.tp / (self.tp + self.fn or 1)

    @property
    def f1(self) -> float:
        return 2 * self.tp / (2 * self.tp + self.fp + self.fn or 1)

    @property
    def iou(self) -> float:
        return self.tp / (self.tp + self.fp + self.fn or 1)


@dataclass(frozen=True)
class Comparison:
    """Found and true outlines, cut to the area judged, and which of them pair up.

    `tp`, `fp` are boolean over `found`, and `fn` over `truth`. A shape that is none of these
    is not judged. `pairs` is (K, 2) indices into found and truth, with their `ious`.
    """

    found: np.ndarray
    truth: np.ndarray
    pairs: np.ndarray
    ious: np.ndarray
    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    complete: shapely.Geometry

    @property
    def buildings(self) -> Tally:
        return Tally(int(self.tp.sum()), int(self.fp.sum()), int(self.fn.sum()))

    @property
    def matched_iou(self) -> float:
        """The mean IoU of the true positives."""
        ious = self.ious[self.tp[self.pairs[:, 0]]]
        return float(ious.mean()) if len(ious) else 0.0

    @cached_property
    def covers(self) -> tuple[np.ndarray, np.ndarray]:
        """The found and the true area within `complete`, each as polygons that do not overlap."""
        return dissolve(clip(self.found, self.complete)), dissolve(clip(self.truth, self.complete))

    @cached_property
    def pixels(self) -> Tally:
        found, truth = self.covers
        shared = float(overlaps(found, truth)[2].sum())
        found_area, true_area = float(shapely.area(found).sum()), float(shapely.area(truth).sum())
        return Tally(shared, max(found_area - shared, 0), max(true_area - shared, 0))


def compare(
    found: np.ndarray,
    truth: np.ndarray,
    frame: shapely.Polygon,
    pixel_area: float,
    complete: shapely.Geometry | None = None,
) -> Comparison:
    """Pair outlines one to one, best IoU first.

    Only shapes that lie mostly in `complete`, the area where no true building is missing, are
    judged. `pixel_area` is in m².
    """
    complete = frame if complete is None else complete
    found, truth = clip(found, frame), clip(truth, frame)
    pairs, ious = pair_up(found, truth)
    least = LEAST_AREA_M2 / pixel_area
    fp = (shapely.area(found) >= least) & mostly_within(found, complete)
    fn = (shapely.area(truth) >= least) & mostly_within(truth, complete)
    tp = np.zeros(len(found), dtype=bool)
    tp[pairs[:, 0]] = fn[pairs[:, 1]]
    fp[pairs[:, 0]] = fn[pairs[:, 1]] = False
    return Comparison(found, truth, pairs, ious, tp, fp, fn, complete)


def pair_up(found: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 2) indices of one-to-one pairs, and their IoU."""
    i, j, shared = overlaps(found, truth)
    ious = shared / (shapely.area(found)[i] + shapely.area(truth)[j] - shared)
    order = np.lexsort((j, i, ious))[::-1]
    used_found, used_truth, chosen = set(), set(), []
    for index in order[ious[order] >= LEAST_IOU].tolist():
        if i[index] not in used_found and j[index] not in used_truth:
            used_found.add(i[index])
            used_truth.add(j[index])
            chosen.append(index)
    return np.column_stack([i, j])[chosen], ious[chosen]


def clip(outlines: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    """Each outline's part in `area`, which may be empty."""
    shapely.prepare(area)
    clipped = np.array(outlines, dtype=object)
    touching = shapely.intersects(area, clipped)
    crossing = touching & ~shapely.covers(area, clipped)
    clipped[crossing] = polygonal(shapely.intersection(clipped[crossing], area))
    clipped[~touching] = shapely.Polygon()
    return clipped


def mostly_within(outlines: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    return shapely.area(clip(outlines, area)) > 0.5 * shapely.area(outlines)


def dissolve(outlines: np.ndarray) -> np.ndarray:
    return shapely.get_parts(
        shapely.disjoint_subset_union_all(outlines[~shapely.is_empty(outlines)])
    )
