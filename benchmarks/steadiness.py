"""Whether the same buildings come out when a few pixels are cut off a picture's top and left.

    python -m benchmarks.steadiness GEOTIFF... [--model NAME_OR_FILE]

The aim is an F1 of 0.92 against the uncut result, and a count within 2%.
"""

import argparse
from pathlib import Path

import shapely

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.app.api.lookup import find_model
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.evaluation.matching import compare
from rooftrace.engine.imagery.pixels import Picture
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models.specs import DEFAULT_MODEL

CUTS = (1, 2, 7)


def measure(detector: Detector, path: Path) -> list[tuple[float, float]]:
    """For each of `CUTS`: the F1 against the uncut result, and the change in the count."""
    scene = open_scene(path)
    pixels = scene.read(scene.frame.bounds, scene.width, scene.height)
    results = []
    for cut in (0, *CUTS):
        picture = Picture(pixels[cut:, cut:], scene.pixel_size)
        found = SlidingWindow(detector, picture, least=detector.model.config.threshold).run()
        results.append(found.moved(offset=cut).outlines)
    uncut, figures = results[0], []
    for cut, found in zip(CUTS, results[1:], strict=True):
        common = shapely.box(cut, cut, scene.width, scene.height)
        f1 = compare(found, uncut, common, scene.pixel_area).buildings.f1
        figures.append((f1, len(found) / len(uncut) - 1))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    detector = load_detector(find_model(arguments.model, None))
    for image in arguments.images:
        for cut, (f1, change) in zip(CUTS, measure(detector, image), strict=True):
            print(f"{image.name}, {cut} px: F1 {f1:.3f}, count {change:+.1%}")
