"""Figures on imagery made coarser, as NAIP is.

    python -m benchmarks.coarse DATASET [GSD [MODEL...]]

`rooftrace evaluate` gives the figures at the imagery's own resolution.
"""

import sys
from pathlib import Path

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.app.api.lookup import find_model
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.evaluation.scoring import by_place, figures
from rooftrace.engine.imagery.dataset import Sample, read_dataset
from rooftrace.engine.imagery.pixels import Picture, resize


def building_f1(samples: list[Sample], model: str, gsd: float) -> float:
    detector, findings = load_detector(find_model(model)), []
    for sample in samples:
        size = [round(length * sample.gsd / gsd) for length in (sample.width, sample.height)]
        found = SlidingWindow(detector, Picture(resize(sample.pixels(), *size), (gsd, gsd))).run()
        findings.append((sample, found.moved((sample.width / size[0], sample.height / size[1]))))
    return figures(by_place(findings), detector.model.config.threshold)["mean"]["building_f1"]


if __name__ == "__main__":
    dataset, coarse = read_dataset(Path(sys.argv[1])), float((sys.argv[2:] or [0.6])[0])
    for name in sys.argv[3:] or ("tqr", "unet", "tqr-fast"):
        print(f"{name} at {coarse} m: building F1 {building_f1(dataset, name, coarse):.3f}")
