"""Checking a device against the CPU: the same buildings, a training step that works, its speed."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.imagery.pixels import Picture
from rooftrace.engine.models.checkpoint import load_model
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.outlines.pairing import pair_up
from rooftrace.engine.training.loop import Trainer

#: Sixteen-bit arithmetic moves a few close calls, and no more.
LEAST_AGREEMENT = 0.95
_TIMED_SIDE = 4096
_TIMED_RUNS = 3
_TRAINING_STEPS = 6


@dataclass(frozen=True)
class DeviceCheck:
    """One model on one device."""

    #: Building F1 of the device's result against the CPU's.
    agreement: float
    #: From pixels in memory to stitched outlines, in the best of a few runs.
    megapixels_per_second: float
    #: Of the retraining recipe, in its quickest step.
    seconds_per_step: float


def check_device(weights: Path, sample: Sample, device: torch.device) -> DeviceCheck:
    """Detect in `sample` and train on it. The weights on disk are not changed."""
    model, pixels, pixel_size = load_model(weights, device), sample.pixels(), (sample.gsd,) * 2
    detector, threshold = Detector(model), model.config.threshold
    picture = Picture(pixels, pixel_size)
    found = SlidingWindow(detector, picture, least=threshold).run()
    expected = SlidingWindow(Detector(load_model(weights)), picture, least=threshold).run()
    pairs, _ = pair_up(found.outlines, expected.outlines)
    agreement = 2 * len(pairs) / max(len(found) + len(expected), 1)

    growth = [(0, max(_TIMED_SIDE - length, 0)) for length in pixels.shape[:2]]
    large = Picture(np.pad(pixels, [*growth, (0, 0)], mode="symmetric"), pixel_size)
    seconds = []
    for _ in range(_TIMED_RUNS):
        started = time.perf_counter()
        SlidingWindow(detector, large, least=threshold).run()
        seconds.append(time.perf_counter() - started)

    recipe = SPECS[model.config.architecture].fine_tuning
    trainer, ends = Trainer(model, recipe, None, steps=_TRAINING_STEPS), []
    trainer.run([sample], lambda progress: ends.append(progress.seconds))
    speed = large.width * large.height / 1e6 / min(seconds)
    return DeviceCheck(agreement, speed, float(np.diff(ends).min()))
