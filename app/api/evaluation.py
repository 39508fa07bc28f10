"""Scoring a model on labelled imagery."""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from rooftrace.annotations.exchange.datasets import read_any_dataset
from rooftrace.app.api.lookup import PathIn, find_model
from rooftrace.engine.models.specs import DEFAULT_MODEL


def evaluate(
    dataset: PathIn,
    model: PathIn = DEFAULT_MODEL,
    *,
    predictions: PathIn | None = None,
    classes: Collection[str] = (),
    gsd: float | None = None,
    threshold: float | None = None,
    thorough: bool = False,
    area_types: dict[str, str] | None = None,
    device: str = "auto",
    workspace: PathIn | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Figures on a labelled dataset: `places`, their `mean` and `std`, and `areas`.

    With `predictions`, a folder of GeoJSON or COCO files laid out like the dataset, no model runs.
    """
    samples, weights = read_any_dataset(Path(dataset), gsd, classes), find_model(model, workspace)
    from rooftrace.app.reports.evaluating import assess, assess_predictions

    if predictions is None:
        options = (threshold, thorough, area_types)
        entry = assess(str(model), weights, samples, device, on_progress, *options)
    else:
        entry = assess_predictions(Path(predictions), Path(dataset), samples, threshold, area_types)
    return entry.assessment.figures
