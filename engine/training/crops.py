"""Random training crops with their targets."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import shapely
import torch

from rooftrace.engine.imagery.dataset import Sample, count_buildings
from rooftrace.engine.imagery.pixels import resize
from rooftrace.engine.models.base import image_tensor
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.recipe import Recipe
from rooftrace.engine.outlines import geometry, rasterise
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.training.augment import degrade
from rooftrace.engine.training.pasting import Crop, paste

_LEAST_PIECE_PIXELS = 20
_PICTURES_IN_MEMORY = 1500


@dataclass(frozen=True)
class Ground:
    """A sample at the model's resolution. `known` is None where all of it is labelled."""

    pixels: np.ndarray
    outlines: np.ndarray
    quads: np.ndarray
    known: np.ndarray | None


def prepare(sample: Sample, gsd: float) -> Ground:
    size = np.maximum(np.round(np.array([sample.width, sample.height]) * sample.gsd / gsd), 1)
    width, height = size.astype(int).tolist()
    scale = size / (sample.width, sample.height)
    shapes = shapely.transform([sample.complete, *sample.outlines], lambda xy: xy * scale)
    frame = shapely.box(0, 0, width, height)
    quads = np.array([geometry.quad_of(outline, frame) for outline in shapes[1:]]).reshape(-1, 4, 2)
    known = None
    if not sample.complete.covers(sample.frame):
        known = np.zeros((height, width), np.uint8)
        # The rim takes in a confirmed roof's border, which is half of what there is to learn.
        rasterise.fill(known, np.array([shapes[0], *shapely.buffer(shapes[1:], 2)]), 1)
    return Ground(resize(sample.pixels(), width, height), shapes[1:], quads, known)


class CropSampler:
    def __init__(
        self, samples: list[Sample], config: ModelConfig, recipe: Recipe, seed: int
    ) -> None:
        self.samples, self.recipe = samples, recipe
        self.rng = np.random.default_rng(seed)
        self.chances = _chances(samples)
        self.ground = lru_cache(_PICTURES_IN_MEMORY)(
            lambda index: prepare(samples[index], config.gsd_for(samples[index].gsd))
        )

    def batch(self, count: int, side: int) -> Batch:
        crops = [self._crop(side) for _ in range(count)]
        for index in np.flatnonzero(self.rng.random(count) < self.recipe.paste_share):
            crops[index] = paste(crops[index], self._crop(side), self.rng)
        maps = np.zeros((count, 3, side, side), np.uint8)
        roofs = []
        for crop, (building, border, merged) in zip(crops, maps, strict=True):
            hulls = shapely.area(shapely.convex_hull(crop.outlines))
            single = shapely.area(crop.outlines) >= self.recipe.least_solidity * hulls
            rasterise.fill(building, crop.outlines, 1)
            rasterise.stroke(border, crop.outlines, 1, thickness=2)
            rasterise.fill(merged, crop.outlines[~single], 1)
            merged &= ~border
            roofs.append(_visible(crop.quads[single], crop.outlines[single], side))
        pixels = [degrade(crop.pixels, self.rng, self.recipe.augmentation) for crop in crops]
        quads, outlines = zip(*roofs, strict=True)
        return Batch(
            image_tensor(np.stack(pixels)),
            torch.from_numpy(maps[:, :2]).float(),
            torch.from_numpy(np.stack([crop.known for crop in crops]))[:, None].float(),
            torch.from_numpy(maps[:, 2:]).float(),
            [torch.from_numpy(each).float() for each in quads],
            list(outlines),
        )

    def _crop(self, side: int) -> Crop:
        ground = self.ground(self.rng.choice(len(self.samples), p=self.chances))
        place = self._paper_placement if self.recipe.window_stride else self._placement
        linear, offset = place(ground, side)
        # OpenCV counts from pixel centres.
        matrix = np.column_stack([linear, offset + linear.sum(axis=1) / 2 - 0.5])
        pixels = cv2.warpAffine(ground.pixels, matrix, (side, side))
        known = np.ones((side, side), np.uint8)
        if ground.known is not None:
            known[:] = cv2.warpAffine(ground.known, matrix, (side, side), flags=cv2.INTER_NEAREST)
        quads = ground.quads @ linear.T + offset
        near = ((quads.max(axis=1) > 0) & (quads.min(axis=1) < side)).all(axis=1)
        outlines = shapely.transform(ground.outlines[near], lambda xy: xy @ linear.T + offset)
        return Crop(pixels, known, outlines, quads[near])

    def _placement(self, ground: Ground, side: int) -> tuple[np.ndarray, np.ndarray]:
        """A random turn, flip, scale and position, as `crop = linear @ ground + offset`."""
        rng, strength = self.rng, self.recipe.rescaling
        angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
        stretch = 0.08 * strength
        scale = np.exp(rng.triangular(-0.55, 0, 0.55) * strength + rng.normal(0, stretch, 2))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        linear = turn * scale * (rng.choice([-1, 1]), 1)
        size = np.array(ground.pixels.shape[1::-1])
        reach = side / 2 / scale.mean()
        if len(ground.quads) and rng.random() < 0.5:
            centre = rng.choice(ground.quads).mean(axis=0) + rng.uniform(-0.8, 0.8, 2) * reach
        elif ground.known is not None and ground.known.any():
            row, column = divmod(rng.choice(np.flatnonzero(ground.known)), size[0])
            centre = np.array([column, row])
        else:
            centre = rng.uniform(0, size)
        inset = np.minimum(reach * 0.9, size / 2)
        return linear, side / 2 - linear @ centre.clip(inset, size - inset)

    def _paper_placement(self, ground: Ground, side: int) -> tuple[np.ndarray, np.ndarray]:
        """A window on a lattice about the picture's middle, flipped and scaled by 0.9 to 1."""
        rng, stride = self.rng, self.recipe.window_stride
        size = np.array(ground.pixels.shape[1::-1])
        steps = np.ceil(np.maximum(size - side, 0) / stride).astype(int)
        centre = size / 2 + (rng.integers(steps + 1) - steps / 2) * stride
        linear = np.diag(rng.choice([-1, 1], 2)) * rng.uniform(0.9, 1)
        return linear, side / 2 - linear @ centre


def _visible(quads: np.ndarray, outlines: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Quads and outlines shrunk to the part in the crop. A quad keeps its walls' direction."""
    kept, outlines = np.ones(len(quads), dtype=bool), outlines.copy()
    cut = np.flatnonzero(((quads < 0) | (quads > side)).any(axis=(1, 2)))
    outlines[cut] = shapely.clip_by_rect(outlines[cut], 0, 0, side, side)
    for index, piece in zip(cut, outlines[cut], strict=True):
        kept[index] = piece.area >= _LEAST_PIECE_PIXELS
        if kept[index]:
            a, b, c, d = quads[index]
            quads[index] = geometry.rectangle_along(shapely.get_coordinates(piece), b - a + c - d)
    return geometry.order_corners(quads[kept]), outlines[kept]


def _chances(samples: list[Sample]) -> np.ndarray:
    """How often each sample is drawn. Small places get more than their share, coarse ones less."""
    buildings = np.array([len(sample.outlines) for sample in samples])
    areas = np.array([sample.complete.area * sample.gsd**2 for sample in samples])
    weights = np.sqrt((areas + 100 * buildings) * (buildings + 3))
    if not buildings.any():
        raise RooftraceError("The training data holds no buildings. Label some first.")
    place_buildings = count_buildings(samples)
    place_weights: Counter[str] = Counter()
    for sample, weight in zip(samples, weights, strict=True):
        place_weights[sample.place] += weight
    for index, sample in enumerate(samples):
        share = (place_buildings[sample.place] + 3) ** 0.6 * min(1, 0.45 / sample.gsd) ** 2
        weights[index] *= share / max(place_weights[sample.place], 1e-9)
    return weights / weights.sum()
