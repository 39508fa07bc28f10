"""What fitting footprints costs beside the network, and how it grows with the number of buildings.

    python -m benchmarks.fitting GEOTIFF

GEOTIFF is repeated to fill 18 megapixels at 0.3 m. Times are core-seconds.
"""

import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import shapely
import torch

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.engine.detection.stitch import stitch
from rooftrace.engine.detection.windows import WindowGrid
from rooftrace.engine.imagery.pixels import Picture
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.footprints import outline_roofs
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.shared_walls import share_walls

SIDE, GSD = 4240, 0.3


def repeated(path: Path) -> Picture:
    """The image at `GSD`, side by side with itself."""
    scene = open_scene(path)
    width, height = np.round(np.multiply((scene.width, scene.height), scene.pixel_size) / GSD)
    pixels = scene.read(scene.frame.bounds, int(width), int(height))
    pixels = np.tile(pixels, (int(SIDE // height) + 1, int(SIDE // width) + 1, 1))
    return Picture(pixels[:SIDE, :SIDE], (GSD, GSD))


@torch.inference_mode()
def time_the_stages(picture: Picture) -> Buildings:
    """Print fitting's share of one detection, and return what it found."""
    detector = load_detector(SHIPPED[DEFAULT_MODEL], "cpu")
    model, results, fitting = detector.model, [], 0.0
    grid = WindowGrid.for_model(picture, model, model.window)
    detector.predict(grid.read_window(grid.windows[0])[None])
    started = time.process_time()
    for window in grid.windows:
        (dense,) = detector.run_trunk(grid.read_window(window)[None])
        quads, maps = model.quads(dense), model.maps(dense)
        before = time.process_time()
        results.append((window, outline_roofs(quads, maps)))
        fitting += time.process_time() - before
    before = time.process_time()
    found = stitch(results, model, grid, least=0)
    fitting += time.process_time() - before
    total = time.process_time() - started
    print(f"{len(found):,} candidates in {total:.2f} s, {fitting / total:.0%} of it fitting")
    return found


def time_the_growth(town: Buildings) -> None:
    """Only the sharing of walls sees more than one window at a time."""
    for wanted in (10_000, 30_000, 100_000):
        copies = -(-wanted // len(town))
        found = Buildings.join(town.moved(offset=(n * SIDE, 0)) for n in range(copies))[:wanted]
        frame = shapely.box(0, 0, copies * SIDE, SIDE)
        started = time.process_time()
        share_walls(found, frame)
        seconds = time.process_time() - started
        tracemalloc.start()
        share_walls(found, frame)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"Sharing {wanted:,} buildings' walls: {seconds:.2f} s, {peak:.0f} MB of arrays")


if __name__ == "__main__":
    time_the_growth(time_the_stages(repeated(Path(sys.argv[1]))))
