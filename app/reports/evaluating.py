"""Assessing checkpoints on labelled samples, for the command line, the API and the Models page."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rooftrace.annotations.models.predictions import load_detector
from rooftrace.app.reports.report import Entry
from rooftrace.engine.evaluation.assessment import Assessment, check_area_types
from rooftrace.engine.evaluation.scoring import detect_samples
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.catalogue import read_card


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
    check_area_types(samples, area_types or {})
    card = read_card(weights)
    config = card.config if threshold is None else replace(card.config, threshold=threshold)
    findings = detect_samples(load_detector(weights, device, thorough), samples, on_progress)
    return Entry(name, Assessment(findings, config, area_types), card.history)
