"""How much the result depends on where the windows fall, and on knowing the scale.

    python -m benchmarks.robustness GEOTIFF DATASET

The window grid is moved over GEOTIFF. DATASET's validation split is shown to TQR-Net as
screenshots of unknown scale.
"""

import sys
from pathlib import Path

import numpy as np

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.engine.detection.scale import estimate_gsd
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.evaluation.scoring import by_place, figures
from rooftrace.engine.imagery.dataset import read_dataset, split_by_ground
from rooftrace.engine.imagery.pixels import Picture, resize
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.training.run import VALIDATION_SHARE


def move_the_grid(path: Path) -> None:
    scene = open_scene(path)
    for name in ("tqr", "unet"):
        detector = load_detector(SHIPPED[name])
        least = detector.model.config.threshold
        counts = [
            len(SlidingWindow(detector, scene, side=side, least=least).run())
            for side in (1280, 896, 640, 416)
        ]
        print(f"{name}: {counts} buildings, a spread of {np.ptp(counts) / counts[0]:.1%}")


def hide_the_scale(dataset: Path) -> None:
    detector = load_detector(SHIPPED["tqr"])
    samples = [
        s
        for s in split_by_ground(read_dataset(dataset), VALIDATION_SHARE)[1]
        if len(s.outlines) > 4
    ]
    for gsd in (0.1, 0.3, 0.6):
        known, guessed, ratios = [], [], []
        for sample in samples:
            size = (round(length * sample.gsd / gsd) for length in (sample.width, sample.height))
            pixels = resize(sample.pixels(), *size)
            estimate = estimate_gsd(detector, Picture(pixels))
            ratios.append(estimate / gsd)
            for findings, used in ((known, gsd), (guessed, estimate)):
                found = SlidingWindow(detector, Picture(pixels, (used, used))).run()
                findings.append((sample, found.moved(sample.width / pixels.shape[1])))
        scores = [
            figures(by_place(each), detector.model.config.threshold)["mean"]["building_f1"]
            for each in (known, guessed)
        ]
        spread = np.percentile(ratios, (10, 50, 90)).round(2)
        print(
            f"{gsd} m: F1 {scores[0]:.3f} known, {scores[1]:.3f} estimated; ratios {spread}",
            flush=True,
        )


if __name__ == "__main__":
    move_the_grid(Path(sys.argv[1]))
    hide_the_scale(Path(sys.argv[2]))
