"""How well could any network learn TQR-Net's targets, under each reading of its corner order?

    python -m benchmarks.papers.corner_order DATASET

The quadrangle branch sees a roof but not its place in the picture. Under a squared loss, the best
that it can answer is the mean of that roof's targets over all places. This prints that answer's
angle error, with no network and no training.
"""

import sys
from pathlib import Path

import numpy as np
import shapely
import torch

from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.models.baselines.tqr_paper import start_at_own_origin
from rooftrace.engine.outlines.geometry import order_corners, quads_of, wall_directions

SIDE, PLACES = 512, 100


def angle_error(quads: np.ndarray, truth: np.ndarray) -> float:
    """The mean, in degrees, between the walls of (N, 4, 2) quads and those of their truth."""
    turns = wall_directions(shapely.polygons(quads)) - wall_directions(shapely.polygons(truth))
    return float(np.abs((np.degrees(turns) + 45) % 90 - 45).mean())


def main() -> None:
    samples = read_dataset(Path(sys.argv[1]))
    truth = quads_of(np.concatenate([sample.outlines for sample in samples]))
    truth -= truth.mean(axis=1, keepdims=True)
    by_image, by_roof = np.zeros_like(truth), np.zeros_like(truth)
    for place in np.random.default_rng(0).uniform(0, SIDE, (PLACES, 2)):
        placed = order_corners(truth + place)
        by_image += (placed - place) / PLACES
        by_roof += (start_at_own_origin(torch.from_numpy(placed)).numpy() - place) / PLACES
    answers = {
        "Upright boxes": quads_of(shapely.envelope(shapely.polygons(truth))),
        "First corner nearest the image's origin": by_image,
        "First corner nearest the roof's own origin": by_roof,
    }
    for title, quads in answers.items():
        print(f"{title}: {angle_error(quads, truth):.1f}° over {len(truth):,} roofs")


if __name__ == "__main__":
    main()
