"""COCO's average precision and recall, and VOC's precision-recall curve.

The protocol is pycocotools', with exact polygon IoU, no cap on shapes per image, and time that
grows with the number of overlaps and not with the square of the number of buildings.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from rooftrace.engine.evaluation.matching import clip, mostly_within
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import overlaps
from rooftrace.engine.outlines.pairing import first_come

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Ranking:
    """(N,) scores, and (IOUS, N) verdicts: 1 for true, 0 for false, NaN for not judged."""

    scores: np.ndarray
    verdicts: np.ndarray
    truths: int

    @classmethod
    def of(cls, sample: Sample, found: Buildings, as_boxes: bool) -> "Ranking":
        """One picture's ranking, by the outlines themselves or by their upright boxes."""
        found = Buildings(clip(found.outlines, sample.frame), found.scores)
        found = found[shapely.area(found.outlines) > 0]
        shapes, truth = found.outlines, sample.outlines
        judged, wanted = (mostly_within(each, sample.complete) for each in (shapes, truth))
        if as_boxes:
            shapes, truth = shapely.envelope(shapes), shapely.envelope(truth)
        i, j, shared = overlaps(shapes, truth)
        ious = shared / (shapely.area(shapes)[i] + shapely.area(truth)[j] - shared)
        order = np.lexsort((-ious, i, -found.scores[i]))
        verdicts = np.tile(np.where(judged, 0, np.nan), (len(IOUS), 1))
        for row, least in zip(verdicts, IOUS, strict=True):
            close = order[ious[order] >= least]
            paired = close[first_come(i[close], j[close])]
            row[i[paired]] = np.where(wanted[j[paired]], 1, np.nan)
        return cls(found.scores, verdicts, int(wanted.sum()))

    @classmethod
    def join(cls, parts: list["Ranking"]) -> "Ranking":
        """One ranking over several pictures."""
        return cls(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.verdicts for part in parts], axis=1),
            sum(part.truths for part in parts),
        )

    def precisions(self) -> np.ndarray:
        """(IOUS, RECALLS): the best precision at that recall or above. Row 0 is VOC's curve."""
        verdicts = self.verdicts[:, np.argsort(-self.scores, kind="stable")]
        found, judged = np.nancumsum(verdicts, axis=1), np.cumsum(verdicts >= 0, axis=1)
        precision = np.pad(found / judged.clip(min=1), ((0, 0), (0, 1)))
        best = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = [np.searchsorted(row / max(self.truths, 1), RECALLS) for row in found]
        return np.take_along_axis(best, np.array(reached), axis=1)

    def figures(self) -> dict[str, float | None]:
        """AP over all IoUs, at 0.5 and at 0.75, and AR. None where there is no truth."""
        if not self.truths:
            return dict.fromkeys(("ap", "ap50", "ap75", "ar"))
        by_iou = self.precisions().mean(axis=1)
        recall = np.nansum(self.verdicts) / len(IOUS) / self.truths
        values = {"ap": by_iou.mean(), "ap50": by_iou[0], "ap75": by_iou[5], "ar": recall}
        return {name: float(value) for name, value in values.items()}
