"""A whole training run: split, train or resume, set the threshold."""

import copy
import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.evaluation.matching import mostly_within
from rooftrace.engine.evaluation.scoring import best_threshold, by_place, detect_samples, figures
from rooftrace.engine.imagery.dataset import Sample, count_buildings, split_by_ground
from rooftrace.engine.models.base import BuildingModel
from rooftrace.engine.models.recipe import Recipe
from rooftrace.engine.training.loop import Progress, Trainer, blend

VALIDATION_SHARE = 0.1
# With fewer buildings, a tenth of them is too few to choose by and too many to do without.
_LEAST_BUILDINGS_TO_VALIDATE = 2000
_LEAST_BUILDINGS_TO_REFIT, _MOST_M2_TO_REFIT = 40, 400_000


def train_model(
    model: BuildingModel,
    samples: list[Sample],
    recipe: Recipe,
    minutes: float,
    on_progress: Callable[[Progress], None],
    state: Path | None = None,
    compiled: bool = False,
    teacher: BuildingModel | None = None,
) -> tuple[BuildingModel, dict[str, Any]]:
    """The trained model and its history. A run keeps its `state` file current, and resumes it."""
    buildings = count_buildings(samples)
    share = VALIDATION_SHARE if buildings.total() >= _LEAST_BUILDINGS_TO_VALIDATE else 0
    training, validation = split_by_ground(samples, share)
    parent = copy.deepcopy(model)
    trainer = Trainer(model, recipe, minutes * 60, teacher)
    if compiled:
        trainer.compile()
    run = hashlib.sha256(repr((model.config, recipe, minutes, buildings)).encode()).hexdigest()
    if state and state.exists():
        trainer.restore_state(state, run)
    save_state = partial(trainer.save_state, state, run) if state else None
    trained = trainer.run(training, on_progress, save_state)
    blend(trained, parent, recipe.parent_share)
    history = {"buildings": buildings, "recipe": asdict(recipe), **asdict(trainer.progress)}
    ground = validation or _ground_to_refit_on(training)
    matched = by_place(detect_samples(Detector(trained), ground))
    if sum(map(_judged_buildings, ground)) >= _LEAST_BUILDINGS_TO_REFIT:
        trained.config = replace(trained.config, threshold=best_threshold(matched))
    if validation:
        history["validation"] = figures(matched, trained.config.threshold)
    return trained, history


def _ground_to_refit_on(samples: list[Sample]) -> list[Sample]:
    """Fully labelled training ground, as much as takes a few seconds to look through."""
    judged = [sample for sample in samples if sample.complete.area > 0]
    judged = [judged[index] for index in np.random.default_rng(0).permutation(len(judged))]
    areas = np.cumsum([sample.frame.area * sample.gsd**2 for sample in judged])
    return judged[: np.searchsorted(areas, _MOST_M2_TO_REFIT) + 1]


def _judged_buildings(sample: Sample) -> int:
    return int(mostly_within(sample.outlines, sample.complete).sum())
