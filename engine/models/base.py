"""What every model takes and gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rooftrace.engine.buildings import Buildings
from rooftrace.engine.device import send
from rooftrace.engine.models.config import OVERLAP, ModelConfig

#: Buildings that score less are dropped for good; the user's threshold chooses among the rest.
LEAST_SCORE = 0.05


@dataclass(frozen=True)
class Batch:
    """Training crops.

    images: (B, 3, H, W) uint8 RGB.
    maps: (B, 2, H, W) float in 0-1, the building map and the border map.
    known: (B, 1, H, W) float, 1 where the truth is known. No loss counts elsewhere.
    merged: (B, 1, H, W) float, 1 inside outlines that may hold several roofs.
    quads: for each crop, its other buildings: (N, 4, 2) x, y in TQR-Net's corner order.
    outlines: for each crop, the same N buildings as shapely polygons, cut at its edge.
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

    def to(self, device: torch.device) -> "Batch":
        tensors = self.images, self.maps, self.known, self.merged, *self.quads
        images, maps, known, merged, *quads = (send(each, device) for each in tensors)
        return Batch(images, maps, known, merged, quads, self.outlines)


class BuildingModel(nn.Module):
    """A convolutional `trunk`, which may run in 16 bits, and a way to read buildings from it."""

    trunk: nn.Module
    #: Whether every outline has four corners.
    draws_quads = False
    #: Windows start at multiples of this, so that neighbours see the same.
    stride = 32
    #: The largest side of a window.
    window = 1280
    overlap = OVERLAP

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def losses(self, output: Any, batch: Batch) -> dict[str, Tensor]:
        """The parts of the joint loss, from the trunk's output for `batch`."""
        raise NotImplementedError

    def trunk_for_detection(self) -> nn.Module:
        """Without the outputs that only training uses."""
        return self.trunk

    def per_image(self, output: Any) -> list[Any]:
        """The trunk's output as what `decode` takes for each image."""
        return list(output.float())

    def decode(self, dense: Any) -> Buildings:
        raise NotImplementedError


class MapModel(BuildingModel):
    """A model that gives each pixel probabilities, from which the buildings follow."""

    def maps(self, dense: Tensor) -> np.ndarray:
        """(C, H, W) probabilities. They may reach past the window's right and bottom."""
        raise NotImplementedError

    def split(self, maps: np.ndarray) -> Buildings:
        raise NotImplementedError

    def decode(self, dense: Tensor) -> Buildings:
        return self.split(self.maps(dense))


def image_tensor(pixels: np.ndarray) -> Tensor:
    """(B, H, W, 3) uint8 as a channels-last (B, 3, H, W) tensor, without a copy."""
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def mean_entropy(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy, summed over the channels and averaged over what is known."""
    entropy = F.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")
    return entropy / known[:, 0].sum().clamp(min=1)


def map_loss(packed: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy plus Dice on the building and border maps, packed as (B, 32, H/4, W/4)."""
    logits = F.pixel_shuffle(packed.float().contiguous(), 4)
    known = torch.cat([batch.known, batch.parted], dim=1)
    found, truth = logits.sigmoid() * known, batch.maps * known
    shared, both = (found * truth).sum((0, 2, 3)), (found + truth).sum((0, 2, 3))
    return mean_entropy(logits, batch.maps, known) + (1 - (2 * shared + 50) / (both + 50)).mean()
