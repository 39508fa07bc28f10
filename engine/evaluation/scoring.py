"""A model's figures on labelled samples, place by place."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.evaluation.matching import Comparison, Matcher, Tally
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.imagery.pixels import Picture
from rooftrace.engine.outlines.buildings import Buildings

Findings = list[tuple[Sample, Buildings]]


def detect_samples(
    detector: Detector,
    samples: list[Sample],
    on_progress: Callable[[float], None] = lambda share: None,
) -> Findings:
    """Each sample with every candidate that the model finds, in the sample's pixels."""
    findings = []
    for sample in samples:
        picture = Picture(sample.pixels(), (sample.gsd, sample.gsd))
        findings.append((sample, SlidingWindow(detector, picture).run()))
        on_progress(len(findings) / len(samples))
    return findings


def match_sample(sample: Sample, found: Buildings) -> Matcher:
    """The matcher of `found` with the sample's truth."""
    return Matcher(found, sample.outlines, sample.frame, sample.gsd**2, sample.complete)


def by_place(findings: Findings) -> dict[str, list[Matcher]]:
    """A matcher for each sample, by its place's name."""
    places = defaultdict(list)
    for sample, found in findings:
        places[sample.place].append(match_sample(sample, found))
    return places


def figures(matched: dict[str, list[Matcher]], threshold: float) -> dict[str, Any]:
    """`places` maps each place to its figures; `mean` gives every place the same weight."""
    places = {
        name: pooled_figures([each.at(threshold) for each in matchers])
        for name, matchers in matched.items()
    }
    averaged = ("precision", "recall", "building_f1", "pixel_f1", "matched_iou")
    mean = {key: float(np.mean([place[key] for place in places.values()])) for key in averaged}
    return {"threshold": threshold, "places": places, "mean": mean}


def pooled_figures(comparisons: list[Comparison]) -> dict[str, float]:
    """Counts and figures over several pictures taken as one."""
    buildings = sum((comparison.buildings for comparison in comparisons), Tally())
    pixels = sum((comparison.pixels for comparison in comparisons), Tally())
    ious = sum(each.matched_iou * each.buildings.tp for each in comparisons)
    return {
        "tp": buildings.tp,
        "fp": buildings.fp,
        "fn": buildings.fn,
        "precision": buildings.precision,
        "recall": buildings.recall,
        "building_f1": buildings.f1,
        "pixel_precision": pixels.precision,
        "pixel_recall": pixels.recall,
        "pixel_f1": pixels.f1,
        "matched_iou": ious / (buildings.tp or 1),
    }


def best_threshold(matched: dict[str, list[Matcher]]) -> float:
    """The threshold with the best building F1 plus half the pixel F1, smoothed against chance."""
    thresholds = np.arange(0.1, 0.81, 0.05).round(2)
    means = [figures(matched, threshold)["mean"] for threshold in thresholds]
    merit = np.array([mean["building_f1"] + mean["pixel_f1"] / 2 for mean in means])
    smoothed = np.convolve(np.pad(merit, 1, mode="edge"), [1, 2, 1], mode="valid")
    return float(thresholds[smoothed.argmax()])
