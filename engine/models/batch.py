"""A batch of training crops, and the losses on its maps."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Batch:
    """Training crops.

    images: (B, 3, H, W) uint8 RGB.
    maps: (B, 2, H, W) float in 0-1, the building map and the border map.
    known: (B, 1, H, W) float, 1 where the truth is known. No loss counts elsewhere.
    merged: (B, 1, H, W) float, 1 inside outlines that may hold several roofs.
    quads: for each crop, its other buildings: (N, 4, 2) x, y in TQR-Net's corner order.
    outlines: for each crop, the same N buildings as shapely polygons, cut at its edge.
        Empty unless the recipe keeps them.
    """

    images: Tensor
    maps: Tensor
    known: Tensor
    merged: Tensor
    quads: list[Tensor]
    outlines: list[np.ndarray]

    @property
    def parted(self) -> Tensor:
        """Like `known`, for where one roof ends and the next begins."""
        return self.known * (1 - self.merged)


@dataclass(frozen=True)
class Evidence:
    """What a network says of each place in B pictures, in a form that all the shipped ones share.

    maps: (B, 2, H, W) float32, the logits of the building map and the border map.
    proposals: (B, 5, H/4, W/4) float32, a centre logit and four log reaches. None from U-net.
    """

    maps: Tensor
    proposals: Tensor | None = None


def map_logits(packed: Tensor) -> Tensor:
    """(B, 32, H/4, W/4) to float32 (B, 2, H, W)."""
    return F.pixel_shuffle(packed.float().contiguous(), 4)


def mean_entropy(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy, summed over the channels and averaged over what is known."""
    entropy = F.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")
    return entropy / known[:, 0].sum().clamp(min=1)


def map_loss(packed: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy plus Dice on the building and border maps, packed as (B, 32, H/4, W/4)."""
    logits = map_logits(packed)
    known = torch.cat([batch.known, batch.parted], dim=1)
    found, truth = logits.sigmoid() * known, batch.maps * known
    shared, both = (found * truth).sum((0, 2, 3)), (found + truth).sum((0, 2, 3))
    return mean_entropy(logits, batch.maps, known) + (1 - (2 * shared + 50) / (both + 50)).mean()
