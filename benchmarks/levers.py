"""What each part of the general recipe is worth, on whole places held out of training.

    python -m benchmarks.levers CORPUS FOLDER TRIAL --steps 800

A trial trains a fresh `tqr` network with one thing changed, keeps it in FOLDER, and scores it on
the held-out places: as they are, dark and hazy, and magnified. `taught` needs `large` first.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import typer

from benchmarks.corpus import training_samples
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.evaluation.scoring import best_threshold, by_place, figures
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.imagery.pixels import Picture
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.models.checkpoint import load_model
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.recipe import GENERAL, Recipe
from rooftrace.engine.outlines.pairing import pair_up
from rooftrace.engine.runtime.device import choose_device
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.training.run import TrainingRun, train_checkpoint

HELD_OUT = ("banepa", "christchurch", "kampala", "las-vegas", "nairobi", "zanzibar")
SMALL = ModelConfig("tqr", detail=1.2, context=True)


@dataclass(frozen=True)
class Trial:
    recipe: Recipe = GENERAL
    config: ModelConfig = SMALL
    taught: bool = False


TRIALS = {
    "recipe": Trial(),
    "mild": Trial(replace(GENERAL, harsh_share=0, repaint_share=0, zoom_share=0, mosaic_share=0)),
    "without-twins": Trial(replace(GENERAL, twin_share=0)),
    "merged-roofs-teach": Trial(replace(GENERAL, least_solidity=0)),
    "large": Trial(config=replace(SMALL, context=False, foundation="dinov2-base")),
    "taught": Trial(taught=True),
}


def plain(sample: Sample) -> Picture:
    return Picture(sample.pixels(), (sample.gsd, sample.gsd))


def murky(sample: Sample) -> Picture:
    soft = cv2.GaussianBlur(sample.pixels(), (0, 0), 0.3 / sample.gsd)
    pixels = (soft * 0.4 + np.array([25, 30, 40])).astype(np.uint8)
    _, saved = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 50])
    return Picture(np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR)), (sample.gsd, sample.gsd))


def magnified(sample: Sample) -> Picture:
    """As if every roof were 2.5 times as long."""
    return Picture(sample.pixels(), (sample.gsd * 2.5, sample.gsd * 2.5))


def score(
    detector: Detector, samples: list[Sample], view: Callable[[Sample], Picture]
) -> dict[str, float]:
    """Building and pixel F1 at the best threshold, and that threshold."""
    matched = by_place([(each, SlidingWindow(detector, view(each)).run()) for each in samples])
    threshold = best_threshold(matched)
    mean = figures(matched, threshold)["mean"]
    return {"threshold": threshold} | {k: round(mean[k], 3) for k in ("building_f1", "pixel_f1")}


def steadiness(detector: Detector, samples: list[Sample], threshold: float) -> float:
    """F1 between the buildings found before and after 2 px are cut off the top and left."""
    pairs = total = 0
    for sample in samples:
        whole = plain(sample)
        cut = replace(whole, pixels=whole.pixels[2:, 2:])
        before, after = (
            SlidingWindow(detector, each).run().above(threshold) for each in (whole, cut)
        )
        pairs += len(pair_up(before.outlines, after.moved(offset=2).outlines)[0])
        total += len(before) + len(after)
    return round(2 * pairs / max(total, 1), 3)


def main(
    corpus: Path,
    folder: Path,
    name: str,
    steps: int | None = None,
    minutes: float | None = None,
    workers: int | None = None,
) -> None:
    trial, samples = TRIALS[name], training_samples(corpus)
    weights = folder / f"{name}.safetensors"
    run = TrainingRun(
        trial.config,
        [sample for sample in samples if sample.place not in HELD_OUT],
        minutes,
        steps,
        teacher=folder / "large.safetensors" if trial.taught else None,
        recipe=trial.recipe,
        threshold=0.3,
        loader_workers=workers,
    )
    if not weights.exists():
        train_checkpoint(run, weights)
    history = read_card(weights).history
    print(name, {key: round(history[key]) for key in ("steps", "seconds", "loading_seconds")})
    detector = Detector(load_model(weights, choose_device()))
    held_out = [sample for sample in samples if sample.place in HELD_OUT]
    results = {view.__name__: score(detector, held_out, view) for view in (plain, murky, magnified)}
    steady = steadiness(detector, held_out, results["plain"]["threshold"])
    print(name, json.dumps(results | {"steadiness": steady}))


if __name__ == "__main__":
    tune_memory()
    typer.run(main)
