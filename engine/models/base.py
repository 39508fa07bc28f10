"""What every model takes and gives."""

from dataclasses import dataclass

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rooftrace.engine.buildings import Buildings
from rooftrace.engine.models.config import ModelConfig

#: Buildings that score less are dropped for good; the user's threshold chooses among the rest.
LEAST_SCORE = 0.05


@dataclass(frozen=True)
class Batch:
    """Training crops.

    images: (B, 3, H, W) uint8 RGB.
    maps: (B, 2, H, W) float in 0-1, the building map and the border map.
    known: (B, 1, H, W) float, 1 where the truth is known. No loss counts elsewhere.
    quads: for each crop, (N, 4, 2) x, y in TQR-Net's corner order.
    """

    images: Tensor
    maps: Tensor
    known: Tensor
    quads: list[Tensor]

    def to(self, device: torch.device) -> "Batch":
        dense = (self.images, self.maps, self.known)
        images, maps, known = (tensor.to(device, non_blocking=True) for tensor in dense)
        return Batch(images, maps, known, [quads.to(device) for quads in self.quads])


class BuildingModel(nn.Module):
    """A fully convolutional `trunk`, and a way to read buildings from its output."""

    trunk: nn.Module
    #: Whether every outline has four corners.
    draws_quads = False

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def losses(self, dense: Tensor, batch: Batch) -> dict[str, Tensor]:
        """The parts of the joint loss, from the trunk's float32 output for `batch`."""
        raise NotImplementedError

    def decode(self, dense: Tensor) -> Buildings:
        """One image's buildings, from its (C, H/4, W/4) float32 trunk output."""
        raise NotImplementedError


class Encoder(nn.Module):
    """A timm backbone: RGB in 0-255 to feature maps at strides 4, 8, 16 and 32."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, pretrained: bool) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            name, pretrained=pretrained, features_only=True, out_indices=(-4, -3, -2, -1)
        )
        self.channels: list[int] = self.backbone.feature_info.channels()  # type: ignore[union-attr, operator]
        self.register_buffer("mean", torch.tensor([123.7, 116.3, 103.5]).view(3, 1, 1), False)
        self.register_buffer("spread", torch.tensor([58.4, 57.1, 57.4]).view(3, 1, 1), False)

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.backbone((images - self.mean) / self.spread)


def conv_block(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def image_tensor(pixels: np.ndarray) -> Tensor:
    """(B, H, W, 3) uint8 as a channels-last (B, 3, H, W) tensor, without a copy."""
    return torch.from_numpy(pixels).permute(0, 3, 1, 2)


def map_loss(packed: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy plus Dice on the building and border maps, packed as (B, 32, H/4, W/4)."""
    logits, known = F.pixel_shuffle(packed.contiguous(), 4), batch.known
    entropy = F.binary_cross_entropy_with_logits(logits, batch.maps, known, reduction="sum")
    found, truth = logits.sigmoid() * known, batch.maps * known
    shared, both = (found * truth).sum((0, 2, 3)), (found + truth).sum((0, 2, 3))
    return entropy / known.sum().clamp(min=1) + (1 - (2 * shared + 50) / (both + 50)).mean()
