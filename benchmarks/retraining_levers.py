"""Compare fine-tuning recipes without touching test data.

    python -m benchmarks.retraining_levers ADAPT MODEL SECONDS [RECIPE...]

Each place in ADAPT is cut in two; each half is trained on and the other scored.
"""

import copy
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from rooftrace.app.api.lookup import find_model
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.evaluation.scoring import best_threshold, by_place, detect_samples, figures
from rooftrace.engine.imagery.dataset import Sample, read_dataset, split_by_ground
from rooftrace.engine.models.checkpoint import load_model
from rooftrace.engine.models.recipe import FINE_TUNE, Recipe
from rooftrace.engine.training.loop import Trainer
from rooftrace.engine.training.optimising import blend

RECIPES = {
    "default": {},
    "live-statistics": {"freeze_statistics": False},
    "frozen-half": {"frozen_backbone": 0.4},
    "slow": {"learning_rate": 1.5e-4},
    "fast": {"learning_rate": 1e-3},
    "strong-augmentation": {"augmentation": 1.0, "rescaling": 1.0},
}


def cross_validate(samples: list[Sample], weights: Path, recipe: Recipe, seconds: float) -> None:
    parent = load_model(weights)
    threshold, results = parent.config.threshold, defaultdict(list)
    for place in sorted({sample.place for sample in samples}):
        halves = split_by_ground([sample for sample in samples if sample.place == place], 0.5)
        for training, validation in (halves, halves[::-1]):
            trainer = Trainer(copy.deepcopy(parent), recipe, seconds)
            averaged = trainer.run(training, lambda progress: None)
            models = {"parent": parent, "last step": trainer.model, "averaged": averaged}
            for share in (0.25, 0.5):
                models[f"{share} parent"] = copy.deepcopy(averaged)
                blend(models[f"{share} parent"], parent, share)
            for name, model in models.items():
                findings = detect_samples(Detector(model), validation)
                results[name] += [(sample, found.above(threshold)) for sample, found in findings]
                if name in ("averaged", "0.25 parent"):
                    refit = best_threshold(by_place(detect_samples(Detector(model), training)))
                    results[f"{name}, refit"] += [(s, found.above(refit)) for s, found in findings]
    for name, findings in results.items():
        places = figures(by_place(findings), 0)["places"]
        scores = [place["building_f1"] for place in places.values()]
        print(f"  {name:20} {np.mean(scores):.3f}  {np.round(scores, 3)}", flush=True)


if __name__ == "__main__":
    adapt, model, seconds, *names = sys.argv[1:]
    for name in names or RECIPES:
        print(name)
        recipe = replace(FINE_TUNE, **RECIPES[name])
        cross_validate(read_dataset(Path(adapt)), find_model(model), recipe, float(seconds))
