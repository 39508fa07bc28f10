"""Random training crops with their targets."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import shapely
import torch
from torch import Tensor

from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.recipe import Recipe
from rooftrace.engine.outlines import geometry, rasterise
from rooftrace.engine.training import augment
from rooftrace.engine.training.ground import Ground, prepare, sample_chances
from rooftrace.engine.training.pasting import Crop, paste
from rooftrace.engine.training.placement import lattice_placement, random_placement

_LEAST_PIECE_PIXELS = 20
_PICTURES_IN_MEMORY = 1500
_CPU = torch.device("cpu")


class PackedBatch(NamedTuple):
    """A `Batch` in a few compact tensors, which pass quickly between processes and to a GPU.

    pixels: (B, H, W, 3) uint8. masks: (B, 4, H, W) uint8: building, border, known and merged.
    quads: (N, 4, 2) float32, of which each crop has `counts` in turn.
    """

    pixels: Tensor
    masks: Tensor
    quads: Tensor
    counts: list[int]
    outlines: list[np.ndarray]

    def unpack(self, device: torch.device = _CPU) -> Batch:
        """The batch, on `device`."""
        pinned = self.pixels.is_pinned()
        images = self.pixels.to(device, non_blocking=pinned).permute(0, 3, 1, 2)
        masks = self.masks.to(device, non_blocking=pinned).float()
        quads = list(self.quads.to(device, non_blocking=pinned).split(self.counts))
        return Batch(images, masks[:, :2], masks[:, 2:3], masks[:, 3:], quads, self.outlines)


class CropSampler:
    """Draws crops at the model's resolution. `rng` decides all that is random in them."""

    def __init__(
        self, samples: list[Sample], config: ModelConfig, recipe: Recipe, seed: int
    ) -> None:
        self.samples, self.config, self.recipe = samples, config, recipe
        self.rng = np.random.default_rng(seed)
        self.chances = sample_chances(samples)
        self.ground = lru_cache(_PICTURES_IN_MEMORY)(self._prepare)

    def preload(self) -> None:
        """Prepare the pictures now, so that forked processes share them."""
        for index in range(min(len(self.samples), _PICTURES_IN_MEMORY)):
            self.ground(index)

    def batch(self, count: int, side: int) -> Batch:
        """`count` crops of `side` × `side` pixels, on the CPU."""
        return self.packed_batch(count, side).unpack()

    def packed_batch(self, count: int, side: int) -> PackedBatch:
        """Like `batch`, to be sent elsewhere."""
        pixels = np.zeros((count, side, side, 3), np.uint8)
        masks = np.zeros((count, 4, side, side), np.uint8)
        roofs = [self._draw_onto(*canvases) for canvases in zip(pixels, masks, strict=True)]
        quads, outlines = zip(*roofs, strict=True)
        return PackedBatch(
            torch.from_numpy(pixels),
            torch.from_numpy(masks),
            torch.from_numpy(np.concatenate(quads)).float(),
            [len(each) for each in quads],
            list(outlines) if self.recipe.keeps_outlines else [],
        )

    def _draw_onto(self, pixels: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fill one crop, whole or as a mosaic. Returns its single roofs' quads and outlines."""
        quads, outlines = [], []
        for left, top, right, bottom in self._tiles(len(pixels)):
            size = np.array([right - left, bottom - top])
            crop = self._crop(size)
            if self.rng.random() < self.recipe.paste_share:
                crop = paste(crop, self._crop(size), self.rng)
            pixels[top:bottom, left:right] = self._augmented(crop)
            masks[:, top:bottom, left:right] = _masks(crop)
            own_quads, own_outlines = _visible_roofs(crop)
            quads.append(own_quads + np.array([left, top]))
            outlines.append(_moved(own_outlines, np.eye(2), np.array([left, top])))
        return geometry.order_corners(np.concatenate(quads)), np.concatenate(outlines)

    def _tiles(self, side: int) -> list[tuple[int, int, int, int]]:
        if self.rng.random() >= self.recipe.mosaic_share:
            return [(0, 0, side, side)]
        x, y = self.rng.integers(side // 3, 2 * side // 3, 2).tolist()
        columns, rows = list(pairwise((0, x, side))), list(pairwise((0, y, side)))
        return [(left, top, right, bottom) for left, right in columns for top, bottom in rows]

    def _prepare(self, index: int) -> Ground:
        sample = self.samples[index]
        return prepare(sample, self.config.gsd_for(sample.gsd), self.recipe.least_solidity)

    def _crop(self, size: np.ndarray) -> Crop:
        ground = self.ground(int(self.rng.choice(len(self.samples), p=self.chances)))
        place = lattice_placement if self.recipe.window_stride else random_placement
        linear, offset = place(ground, size, self.recipe, self.rng)
        width, height = size.tolist()
        # OpenCV counts from pixel centres.
        matrix = np.column_stack([linear, offset + linear.sum(axis=1) / 2 - 0.5])
        pixels = cv2.warpAffine(ground.pixels, matrix, (width, height))
        known = np.ones((height, width), np.uint8)
        if ground.known is not None:
            cv2.warpAffine(ground.known, matrix, (width, height), known, cv2.INTER_NEAREST)
        quads = ground.quads @ linear.T + offset
        near = ((quads.max(axis=1) > 0) & (quads.min(axis=1) < size)).all(axis=1)
        outlines = _moved(ground.outlines[near], linear, offset)
        return Crop(pixels, known, outlines, quads[near], ground.single[near])

    def _augmented(self, crop: Crop) -> np.ndarray:
        pixels, rng = crop.pixels, self.rng
        has_data = augment.data_mask(pixels)
        if rng.random() < self.recipe.repaint_share:
            pixels = augment.repaint_roofs(pixels, crop.outlines[crop.single], rng)
        if rng.random() < self.recipe.harsh_share:
            pixels = augment.degrade_harshly(pixels, rng)
        else:
            pixels = augment.degrade(pixels, rng, self.recipe.augmentation)
        return cv2.bitwise_and(pixels, pixels, mask=has_data)


def _moved(outlines: np.ndarray, linear: np.ndarray, offset: np.ndarray) -> np.ndarray:
    return shapely.transform(outlines, lambda xy: xy @ linear.T + offset)


def _masks(crop: Crop) -> np.ndarray:
    masks = np.zeros((4, *crop.known.shape), np.uint8)
    building, border, known, merged = masks
    known[:] = crop.known
    rasterise.fill(merged, crop.outlines[~crop.single], 1)
    rasterise.fill(building, crop.outlines[crop.single], 1)
    building |= merged
    rasterise.stroke(border, crop.outlines, 1, thickness=2)
    merged &= ~border
    return masks


def _visible_roofs(crop: Crop) -> tuple[np.ndarray, np.ndarray]:
    """Single roofs' quads and outlines, shrunk to the crop. A quad keeps its walls' direction."""
    height, width = crop.known.shape
    quads, outlines = crop.quads[crop.single], crop.outlines[crop.single]
    kept = np.ones(len(quads), dtype=bool)
    cut = np.flatnonzero(((quads < 0) | (quads > (width, height))).any(axis=(1, 2)))
    outlines[cut] = shapely.clip_by_rect(outlines[cut], 0, 0, width, height)
    kept[cut] = shapely.area(outlines[cut]) >= _LEAST_PIECE_PIXELS
    for index in cut[kept[cut]]:
        a, b, c, d = quads[index]
        points = shapely.get_coordinates(outlines[index])
        quads[index] = geometry.rectangle_along(points, b - a + c - d)
    return quads[kept], outlines[kept]
