"""The one matcher. Figures and overlays both come from its `Comparison`."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property, partial

import numpy as np
import shapely

from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import overlaps, polygonal, prepared
from rooftrace.engine.outlines.pairing import Links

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
        """The true share of what was found."""
        return self.tp / (self.tp + self.fp or 1)

    @property
    def recall(self) -> float:
        """The found share of what is true."""
        return self.tp / (self.tp + self.fn or 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.tp / (2 * self.tp + self.fp + self.fn or 1)

    @property
    def iou(self) -> float:
        """Intersection over union."""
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
    #: Put off until it is wanted, since it costs more than all the rest.
    measure_pixels: Callable[[], Tally]

    @property
    def buildings(self) -> Tally:
        """The tally of whole buildings."""
        return Tally(int(self.tp.sum()), int(self.fp.sum()), int(self.fn.sum()))

    @property
    def matched_iou(self) -> float:
        """The mean IoU of the true positives."""
        ious = self.ious[self.tp[self.pairs[:, 0]]]
        return float(ious.mean()) if len(ious) else 0.0

    @property
    def pixels(self) -> Tally:
        """The tally of area, in square pixels."""
        return self.measure_pixels()


class Matcher:
    """Does the geometry once, so that the comparison at any threshold is quick.

    Only shapes that lie mostly in `complete`, the area where no true building is missing, are
    judged. `pixel_area` is in m².
    """

    def __init__(
        self,
        found: Buildings,
        truth: np.ndarray,
        frame: shapely.Polygon,
        pixel_area: float,
        complete: shapely.Geometry | None = None,
    ) -> None:
        self.complete = frame if complete is None else complete
        self.found, self.truth = clip(found.outlines, frame), clip(truth, frame)
        self.scores, self.links = found.scores, Links(self.found, self.truth)
        self.inside, least = mostly_within(self.found, self.complete), LEAST_AREA_M2 / pixel_area
        self._judged = self.inside & (shapely.area(self.found) >= least)
        self._wanted = mostly_within(self.truth, self.complete)
        self._wanted &= shapely.area(self.truth) >= least

    def at(self, threshold: float) -> Comparison:
        """The shapes that score `threshold` or more, paired one to one, best IoU first."""
        shown = self.scores >= threshold
        pairs, ious = self.links.pair_up(shown[self.links.pairs[:, 0]])
        pairs[:, 0] = (np.cumsum(shown) - 1)[pairs[:, 0]]
        tp, fp, fn = np.zeros(shown.sum(), bool), self._judged[shown], self._wanted.copy()
        tp[pairs[:, 0]] = fn[pairs[:, 1]]
        fp[pairs[:, 0]] = fn[pairs[:, 1]] = False
        pixels = partial(self._pixels, shown)
        return Comparison(
            self.found[shown], self.truth, pairs, ious, tp, fp, fn, self.complete, pixels
        )

    def _pixels(self, shown: np.ndarray) -> Tally:
        own, shared, true_area = self._areas
        found_area, tp = float(own[shown].sum()), float(shared[shown].sum())
        return Tally(tp, max(found_area - tp, 0), max(true_area - tp, 0))

    @cached_property
    def _areas(self) -> tuple[np.ndarray, np.ndarray, float]:
        """What each found shape adds to those that score more, how much of it is true, and all
        the true area."""
        found = without_overlap(clip(self.found, self.complete), self.scores)
        truth = without_overlap(clip(self.truth, self.complete), shapely.area(self.truth))
        i, _, shared = overlaps(found, truth)
        true_area = float(shapely.area(truth).sum())
        return shapely.area(found), np.bincount(i, shared, len(found)), true_area


def compare(
    found: np.ndarray,
    truth: np.ndarray,
    frame: shapely.Polygon,
    pixel_area: float,
    complete: shapely.Geometry | None = None,
) -> Comparison:
    """A `Matcher`'s comparison, for outlines that have no scores."""
    return Matcher(Buildings.of(found), truth, frame, pixel_area, complete).at(0)


def clip(outlines: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    """Each outline's part in `area`, which may be empty."""
    area, clipped = prepared(area), np.array(outlines, dtype=object)
    others = np.flatnonzero(~shapely.covers(area, clipped))
    touching = shapely.intersects(area, clipped[others])
    clipped[others[touching]] = polygonal(shapely.intersection(clipped[others[touching]], area))
    clipped[others[~touching]] = shapely.Polygon()
    return clipped


def mostly_within(outlines: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    """(N,) whether more than half of each outline lies in `area`."""
    return shapely.area(clip(outlines, area)) > 0.5 * shapely.area(outlines)


def without_overlap(outlines: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each outline less all that rank higher."""
    i, j, _ = overlaps(outlines)
    lower, higher = np.where(ranks[i] < ranks[j], (i, j), (j, i))
    rest = outlines.copy()
    while len(lower):
        now = np.zeros(len(lower), bool)
        now[np.unique(lower, return_index=True)[1]] = True
        rest[lower[now]] = polygonal(shapely.difference(rest[lower[now]], outlines[higher[now]]))
        lower, higher = lower[~now], higher[~now]
    return rest
