"""What each part of the general recipe is worth, without touching test data.

    python -m benchmarks.levers CORPUS MINUTES [TRIAL...]

Each trial trains a fresh `tqr` with one thing changed. It is scored on the validation ground of the
places that it saw, and on whole places that it did not: as they are, hazy and soft, and at other
scales. Each figure is building F1 at its best threshold, but pixel F1 for the 1 m imagery.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.evaluation.scoring import best_threshold, by_place, figures
from rooftrace.engine.imagery.dataset import Sample, read_dataset, split_by_ground
from rooftrace.engine.imagery.pixels import Picture
from rooftrace.engine.models.checkpoint import build_model
from rooftrace.engine.models.recipe import GENERAL, Recipe
from rooftrace.engine.models.specs import PRESETS
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.training.loop import Trainer
from rooftrace.engine.training.run import VALIDATION_SHARE

HELD_OUT = ("banepa", "kampala", "las-vegas", "nairobi", "zanzibar")


@dataclass(frozen=True)
class Trial:
    recipe: Recipe = GENERAL
    backbone: str = PRESETS["tqr"].backbone
    coarse: bool = True
    seed: int = 0


TRIALS = {
    "recipe": Trial(),
    "another-seed": Trial(seed=1),
    "one-scale": Trial(replace(GENERAL, rescaling=0, batches=((10, 192),))),
    "no-degrading": Trial(replace(GENERAL, augmentation=0)),
    "no-coarse": Trial(coarse=False),
    "merged-roofs-teach": Trial(replace(GENERAL, least_solidity=0)),
    "resnet-34": Trial(backbone="resnet34.a1_in1k"),
}


def plain(sample: Sample) -> Picture:
    return Picture(sample.pixels(), (sample.gsd, sample.gsd))


def hazy(sample: Sample) -> Picture:
    soft = cv2.GaussianBlur(sample.pixels(), (0, 0), 0.3 / sample.gsd)
    pixels = (soft * 0.6 + np.array([55, 60, 75])).astype(np.uint8)
    _, saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 50])
    return Picture(np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR)), (sample.gsd, sample.gsd))


def magnified(times: float) -> Callable[[Sample], Picture]:
    """As if every roof were that many times as long."""
    return lambda sample: Picture(sample.pixels(), (sample.gsd * times, sample.gsd * times))


def score(
    detector: Detector, samples: list[Sample], view: Callable[[Sample], Picture] = plain
) -> dict[str, float]:
    matched = by_place(
        [(sample, SlidingWindow(detector, view(sample)).run()) for sample in samples]
    )
    return figures(matched, best_threshold(matched))["mean"]


def run(trial: Trial, corpus: Path, minutes: float) -> dict[str, float]:
    fine = read_dataset(corpus / "train")
    held = [sample for sample in fine if sample.place in HELD_OUT]
    training, seen = split_by_ground([each for each in fine if each not in held], VALIDATION_SHARE)
    coarse, coarse_seen = split_by_ground(read_dataset(corpus / "coarse/train"), VALIDATION_SHARE)
    torch.manual_seed(trial.seed)
    model = build_model(replace(PRESETS["tqr"], backbone=trial.backbone), pretrained=True)
    trainer = Trainer(model, trial.recipe, minutes * 60)
    detector = Detector(trainer.run(training + coarse * trial.coarse, lambda progress: None))
    views = {"held out": plain, "hazy": hazy, "× 0.6": magnified(0.6), "× 1.8": magnified(1.8)}
    return {
        "steps": trainer.progress.steps,
        "seen": score(detector, seen)["building_f1"],
        **{name: score(detector, held, view)["building_f1"] for name, view in views.items()},
        "1 m": score(detector, coarse_seen[::2])["pixel_f1"],
        "held out, unaveraged": score(Detector(trainer.model), held)["building_f1"],
    }


if __name__ == "__main__":
    tune_memory()
    folder, budget, *names = sys.argv[1:]
    for name in names or TRIALS:
        results = run(TRIALS[name], Path(folder), float(budget))
        print(name, {key: round(value, 3) for key, value in results.items()}, flush=True)
