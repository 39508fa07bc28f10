"""Samples made ready to crop from, and how often each is drawn."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely

from rooftrace.engine.imagery.dataset import Sample, count_buildings
from rooftrace.engine.imagery.pixels import resize
from rooftrace.engine.outlines import geometry, rasterise
from rooftrace.engine.runtime.errors import RooftraceError

# A tall roof leans off its cadastral footprint, so the ground along such an outline is in doubt.
_DOUBTFUL_PIXELS = 3
_LOOSE_PLACE_SHARE = 0.6


@dataclass(frozen=True)
class Ground:
    """A sample at the model's resolution, in its own pixels.

    pixels: (H, W, 3) uint8 RGB.
    outlines, quads: (N,) polygons, and their (N, 4, 2) quads.
    single: (N,) bool, whether the outline is known to be one whole roof.
    known: (H, W) uint8, 1 where the truth is known. None if that is everywhere.
    """

    pixels: np.ndarray
    outlines: np.ndarray
    quads: np.ndarray
    single: np.ndarray
    known: np.ndarray | None


def prepare(sample: Sample, gsd: float, least_solidity: float = 0.0) -> Ground:
    """Resample to `gsd` metres a pixel. `Recipe.least_solidity` explains the last argument."""
    size = np.maximum(np.round(np.array([sample.width, sample.height]) * sample.gsd / gsd), 1)
    width, height = size.astype(int).tolist()
    scale = size / (sample.width, sample.height)
    outlines = shapely.transform(sample.outlines, lambda xy: xy * scale)
    known = None
    if sample.loose_outlines or not sample.complete.covers(sample.frame):
        known = np.zeros((height, width), np.uint8)
        complete = shapely.transform(sample.complete, lambda xy: xy * scale)
        rasterise.fill(known, np.array([complete]), 1)
        # The rim takes in a confirmed roof's border, which is half of what there is to learn.
        rasterise.fill(known, shapely.buffer(outlines[~shapely.within(outlines, complete)], 2), 1)
        if sample.loose_outlines:
            rasterise.stroke(known, outlines, 0, thickness=_DOUBTFUL_PIXELS)
    single = _single_roofs(sample, least_solidity)
    quads = _quads(outlines, single, shapely.box(0, 0, width, height))
    return Ground(resize(sample.pixels(), width, height), outlines, quads, single, known)


def _single_roofs(sample: Sample, least_solidity: float) -> np.ndarray:
    if not sample.merged_roofs or sample.loose_outlines:
        return np.full(len(sample.outlines), not sample.loose_outlines)
    hulls = shapely.area(shapely.convex_hull(sample.outlines))
    return shapely.area(sample.outlines) >= least_solidity * hulls


def _quads(outlines: np.ndarray, single: np.ndarray, frame: shapely.Polygon) -> np.ndarray:
    quads = geometry.quads_of(outlines)
    cut = ~shapely.contains(frame.buffer(-1), outlines)
    dented = shapely.area(shapely.polygons(quads)) < 0.999 * shapely.area(
        shapely.convex_hull(outlines)
    )
    for index in np.flatnonzero(single & (cut | dented)):
        quads[index] = geometry.quad_of(outlines[index], frame)
    return quads


def sample_chances(samples: list[Sample]) -> np.ndarray:
    """How often each sample is drawn, summing to 1.

    Small places get more than their share, and coarse or loosely labelled ones less.
    """
    buildings = np.array([len(sample.outlines) for sample in samples])
    if not buildings.any():
        raise RooftraceError("The training data holds no buildings. Label some first.")
    built = np.array([shapely.area(each.outlines).sum() * each.gsd**2 for each in samples])
    areas = np.array([sample.complete.area * sample.gsd**2 for sample in samples]) + built
    # Built area counts beside the number of buildings, or one warehouse would weigh as one hut.
    weights = np.sqrt(areas * (buildings + built / 300 + 3))
    place_buildings = count_buildings(samples)
    place_weights: Counter[str] = Counter()
    place_areas: Counter[str] = Counter()
    for sample, weight, area in zip(samples, weights, areas, strict=True):
        place_weights[sample.place] += weight
        place_areas[sample.place] += area
    for index, sample in enumerate(samples):
        share = (place_buildings[sample.place] + 3) ** 0.3 * place_areas[sample.place] ** 0.2
        share *= min(1, 0.45 / sample.gsd) ** 2
        share *= _LOOSE_PLACE_SHARE if sample.loose_outlines else 1
        weights[index] *= share / max(place_weights[sample.place], 1e-9)
    return weights / weights.sum()
