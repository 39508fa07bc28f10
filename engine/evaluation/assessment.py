"""Everything that is reported of a model on a dataset: by place, and by type of area."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from rooftrace.engine.detection.windows import resampled
from rooftrace.engine.evaluation.matching import Comparison, Tally, clip
from rooftrace.engine.evaluation.outline_quality import (
    OutlineTally,
    outline_figures,
    tally_outlines,
)
from rooftrace.engine.evaluation.ranking import Ranking
from rooftrace.engine.evaluation.scoring import Findings, match_sample, pooled_figures
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.config import PATCH, ModelConfig
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import wall_directions
from rooftrace.engine.outlines.rasterise import fill
from rooftrace.engine.runtime.errors import RooftraceError

#: The least share of a place under roofs that makes it of each type, unless the user says which.
AREA_TYPES = {"urban": 0.3, "suburban": 0.1, "rural": 0.0}
_COUNTS = ("tp", "fp", "fn")

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Judged:
    """One picture's result: at the threshold, and ranked by score as boxes and as polygons."""

    sample: Sample
    comparison: Comparison
    boxes: Ranking
    polygons: Ranking

    @cached_property
    def outlines(self) -> OutlineTally:
        """The counts behind the outline figures."""
        return tally_outlines(self.comparison, self.sample.frame, (self.sample.gsd,) * 2)


class Assessment:
    """One model's findings, judged at its threshold. `area_types` maps places to `AREA_TYPES`."""

    def __init__(
        self, findings: Findings, config: ModelConfig, area_types: dict[str, str] | None = None
    ) -> None:
        self.config = config
        self.judged = [_judge(sample, found, config.threshold) for sample, found in findings]
        types = _type_places([sample for sample, _ in findings]) | (area_types or {})
        self.places = self._grouped(lambda sample: sample.place)
        by_type = self._grouped(lambda sample: types[sample.place])
        self.areas = {name: by_type[name] for name in AREA_TYPES if name in by_type}

    @classmethod
    def without_model(
        cls, findings: Findings, threshold: float, area_types: dict[str, str] | None = None
    ) -> "Assessment":
        """For shapes that another program found."""
        return cls(findings, ModelConfig(architecture="", threshold=threshold), area_types)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """`mean` and `std` are over `places`, each with the same weight. `areas` pool pictures."""
        places = {name: self._figures_of(each) for name, each in self.places.items()}
        columns = {
            key: [value for place in places.values() if (value := place[key]) is not None]
            for key in next(iter(places.values()))
            if key not in _COUNTS
        }
        return {
            "threshold": self.config.threshold,
            "places": places,
            "mean": {key: float(np.mean(v)) if v else None for key, v in columns.items()},
            "std": {key: float(np.std(v)) if v else None for key, v in columns.items()},
            "areas": {name: self._figures_of(each) for name, each in self.areas.items()},
        }

    def curve(self, area: str) -> np.ndarray:
        """Precision at each of `RECALLS`, for boxes at IoU 0.5."""
        return Ranking.join([each.boxes for each in self.areas[area]]).precisions()[0]

    def _grouped(self, key: Callable[[Sample], str]) -> dict[str, list[Judged]]:
        groups = defaultdict(list)
        for each in self.judged:
            groups[key(each.sample)].append(each)
        return dict(groups)

    def _figures_of(self, group: list[Judged]) -> Figures:
        figures: Figures = {**pooled_figures([each.comparison for each in group])}
        tally = sum((each.outlines for each in group), OutlineTally())
        figures |= outline_figures(tally, np.concatenate([each.sample.outlines for each in group]))
        for kind, rankings in (
            ("box", [each.boxes for each in group]),
            ("polygon", [each.polygons for each in group]),
        ):
            figures |= {f"{kind}_{k}": v for k, v in Ranking.join(rankings).figures().items()}
        angles = np.concatenate([angle_errors(each.comparison) for each in group])
        figures["angle_error"] = float(angles.mean()) if len(angles) else None
        empty = [each for each in group if not len(each.sample.outlines)]
        km2 = sum(each.sample.complete.area * each.sample.gsd**2 for each in empty) / 1e6
        false = sum(each.comparison.buildings.fp for each in empty)
        figures["false_per_km2"] = false / km2 if km2 else None
        spec = SPECS.get(self.config.architecture)
        if spec and spec.classifies_patches:
            patches = sum((patch_tally(each, self.config.gsd) for each in group), Tally())
            figures |= {f"patch_{k}": getattr(patches, k) for k in ("precision", "recall", "f1")}
        return figures


def _judge(sample: Sample, found: Buildings, threshold: float) -> Judged:
    boxes, polygons = (Ranking.of(sample, found, as_boxes) for as_boxes in (True, False))
    comparison = match_sample(sample, found.above(threshold)).at(threshold)
    return Judged(sample, comparison, boxes, polygons)


def check_area_types(samples: list[Sample], stated: dict[str, str]) -> None:
    """Refuse a place that the samples lack, or a type that is not one of `AREA_TYPES`."""
    places = dict.fromkeys(sample.place for sample in samples)
    for place, kind in stated.items():
        if place not in places or kind not in AREA_TYPES:
            raise RooftraceError(
                f"'{place}={kind}' must pair a place ({', '.join(places)}) with "
                "urban, suburban or rural."
            )


def _type_places(samples: list[Sample]) -> dict[str, str]:
    """Each place's type of area, by how much of it is under roofs."""
    areas: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for sample in samples:
        roofs = shapely.area(clip(sample.outlines, sample.complete)).sum()
        areas[sample.place] += (roofs, sample.complete.area)
    return {
        place: next(name for name, least in AREA_TYPES.items() if roofs >= least * ground)
        for place, (roofs, ground) in areas.items()
    }


def angle_errors(comparison: Comparison) -> np.ndarray:
    """Degrees, from 0 to 45, between the walls of each true positive and those of its truth."""
    found, truth = comparison.pairs[comparison.tp[comparison.pairs[:, 0]]].T
    turns = wall_directions(comparison.found[found]) - wall_directions(comparison.truth[truth])
    return np.abs((np.degrees(turns) + 45) % 90 - 45)


def patch_tally(judged: Judged, gsd: float) -> Tally:
    """PCM's own unit. A patch truly has a building if any of its pixels does."""
    sample, comparison = judged.sample, judged.comparison
    size = np.array([resampled(n, sample.gsd / gsd) for n in (sample.width, sample.height)])
    columns, rows = -(-size // PATCH)

    def cover(outlines: np.ndarray) -> np.ndarray:
        mask = np.zeros((rows * PATCH, columns * PATCH), np.uint8)
        scale = size / (sample.width, sample.height)
        fill(mask, shapely.transform(outlines, lambda xy: xy * scale), 1)
        return mask.reshape(rows, PATCH, columns, PATCH).mean(axis=(1, 3))

    ground = cover(np.array([sample.complete]))
    found = cover(clip(comparison.found, sample.complete)) > ground / 2
    truth = cover(clip(comparison.truth, sample.complete)) > 0
    return Tally(int((found & truth).sum()), int((found > truth).sum()), int((found < truth).sum()))
