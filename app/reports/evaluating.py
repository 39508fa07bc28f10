"""Assessing checkpoints on labelled samples, for the command line, the API and the Models page."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.app.reports.report import Entry
from rooftrace.engine.evaluation.assessment import Assessment, check_area_types
from rooftrace.engine.evaluation.prediction_files import read_predictions
from rooftrace.engine.evaluation.scoring import detect_samples
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.outlines.buildings import Buildings


def assess(
    name: str,
    weights: Path,
    samples: list[Sample],
    device: str,
    on_progress: Callable[[float], None],
    threshold: float | None = None,
    thorough: bool = False,
    area_types: dict[str, str] | None = None,
) -> Entry:
    """A checkpoint's result on the samples, at its own threshold unless one is given."""
    check_area_types(samples, area_types or {})
    card = read_card(weights)
    config = card.config if threshold is None else replace(card.config, threshold=threshold)
    findings = detect_samples(load_detector(weights, device, thorough), samples, on_progress)
    return Entry(name, Assessment(findings, config, area_types), card.history)


def assess_predictions(
    folder: Path,
    dataset: Path,
    samples: list[Sample],
    threshold: float | None = None,
    area_types: dict[str, str] | None = None,
) -> Entry:
    """The result of the shapes in a folder that mirrors `dataset`. By default, of all of them."""
    check_area_types(samples, area_types or {})
    findings = [
        (sample, _in_pixels(sample, found))
        for sample, found in read_predictions(folder, dataset, samples)
    ]
    return Entry(str(folder), Assessment.without_model(findings, threshold or 0.0, area_types), {})


def _in_pixels(sample: Sample, found: Buildings) -> Buildings:
    """For a picture with a georeference, `detect` writes longitude and latitude."""
    place = open_scene(sample.path, sample.gsd).georeference
    if place is None:
        return found
    on_map = place.to_map(np.array([sample.frame]))[0]
    if not shapely.intersects(found.outlines, on_map).any():
        return found
    return Buildings(shapely.transform(found.outlines, place.points_to_pixels), found.scores)
