"""One model's figures as the two papers define them, each with its bootstrap draws."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

import numpy as np
import shapely

from rooftrace.engine.evaluation import bootstrap
from rooftrace.engine.evaluation.assessment import Assessment, Judged, angle_errors, patch_tally
from rooftrace.engine.evaluation.matching import clip
from rooftrace.engine.evaluation.scoring import Findings
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import quad_of


class Scores:
    """Figures are named as in `Assessment.figures`, such as `box_ap` or `pixel_precision`.

    Each comes as a (1 + DRAWS,) array: see `bootstrap`.
    """

    def __init__(self, assessment: Assessment) -> None:
        self.assessment = assessment
        samples = [each.sample for each in assessment.judged]
        weights = bootstrap.draw_weights([sample.place for sample in samples])
        self._weights = dict(zip(samples, weights.T, strict=True))

    def mean(self, name: str) -> np.ndarray:
        """Over places, each with the same weight."""
        return self._by_place(name).mean(axis=0)

    def spread(self, name: str) -> np.ndarray:
        """The standard deviation over places."""
        return self._by_place(name).std(axis=0)

    def in_area(self, name: str, area: str) -> np.ndarray:
        """Pooled over the pictures of one type of area. NaN if there are none."""
        if area not in self.assessment.areas:
            return np.full(1 + bootstrap.DRAWS, np.nan)
        return self._pooled(name, self.assessment.areas[area])

    def angle_error(self) -> float | None:
        """Degrees between the walls of true positives and their truth: one mean over places."""
        places = [
            np.concatenate([angle_errors(each.comparison) for each in group])
            for group in self.assessment.places.values()
        ]
        means = [errors.mean() for errors in places if len(errors)]
        return float(np.mean(means)) if means else None

    def _by_place(self, name: str) -> np.ndarray:
        places = list(self.assessment.places.values())
        if name.endswith(("_ap", "_ar")):
            # These mean nothing where there are no buildings.
            places = [group for group in places if any(each.boxes.truths for each in group)]
        return np.array([self._pooled(name, group) for group in places])

    def _pooled(self, name: str, group: list[Judged]) -> np.ndarray:
        weights = np.column_stack([self._weights[each.sample] for each in group])
        unit, figure = name.split("_")
        readers: dict[str, Callable] = {
            "box": attrgetter("boxes"),
            "polygon": attrgetter("polygons"),
            "building": attrgetter("comparison.buildings"),
            "pixel": attrgetter("comparison.pixels"),
            "patch": lambda each: patch_tally(each, self.assessment.config.gsd),
        }
        results = [readers[unit](each) for each in group]
        if figure == "ap":
            return bootstrap.average_precision(results, weights)
        if figure == "ar":
            return bootstrap.average_recall(results, weights)
        return bootstrap.tally_figure(attrgetter(figure), results, weights)


def as_rectangles(findings: Findings) -> Findings:
    """Every true and found shape as its tightest rectangle, as TQR-Net's own truth is.

    Found shapes change too, or a mask would lose for following the outline that it was taught.
    """
    changed = []
    for sample, found in findings:
        truth = _rectangles(sample.outlines, sample.frame)
        shapes = Buildings(_rectangles(found.outlines, sample.frame), found.scores)
        changed.append((replace(sample, outlines=truth), shapes))
    return changed


def _rectangles(outlines: np.ndarray, frame: shapely.Polygon) -> np.ndarray:
    outlines = clip(outlines, frame)
    rectangles = shapely.oriented_envelope(outlines)
    # A roof that the picture's edge cuts keeps the direction of its walls, not that of the cut.
    cut = (shapely.area(outlines) > 0) & ~shapely.contains(frame.buffer(-1), outlines)
    for index in np.flatnonzero(cut):
        rectangles[index] = shapely.Polygon(quad_of(outlines[index], frame))
    return clip(rectangles, frame)
