"""A U-net that draws a building map and a border map, from which separate buildings follow."""

import cv2
import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional as F

from rooftrace.engine.buildings import Buildings
from rooftrace.engine.models.base import Batch, BuildingModel, Encoder, conv_block, map_loss
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.rasterise import trace

_LEAST_INTERIOR = 0.6
_LEAST_INTERIOR_PIXELS = 8
_REACH_PIXELS = 8


class UNetTrunk(nn.Module):
    """The contracting and expanding paths. Each output cell holds 4 × 4 pixels of both maps."""

    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        super().__init__()
        self.encoder = Encoder(config.backbone, pretrained)
        *skips, deepest = self.encoder.channels
        widths = [config.width * 2, config.width * 2, config.width * 3 // 2, config.width]
        self.bottom = conv_block(deepest, widths[0], 1)
        self.steps = nn.ModuleList(
            nn.Sequential(conv_block(below + skip, width, 1), conv_block(width, width))
            for below, skip, width in zip(widths, reversed(skips), widths[1:], strict=False)
        )
        self.maps = nn.Sequential(
            conv_block(config.width, config.width), nn.Conv2d(config.width, 32, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        *skips, deepest = self.encoder(images)
        features = self.bottom(deepest)
        for step, skip in zip(self.steps, reversed(skips), strict=True):
            features = step(torch.cat([F.interpolate(features, scale_factor=2.0), skip], dim=1))
        return self.maps(features)


class UNet(BuildingModel):
    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = UNetTrunk(config, pretrained)

    def losses(self, dense: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"maps": map_loss(dense, batch)}

    def decode(self, dense: Tensor) -> Buildings:
        building, border = F.pixel_shuffle(dense.contiguous(), 4).sigmoid().cpu().numpy()
        return split_mask(building, border)


def split_mask(building: np.ndarray, border: np.ndarray) -> Buildings:
    """Buildings from two (H, W) probability maps: interiors, each grown back to the mask."""
    interior = building * (1 - border)
    _, seeds, stats, _ = cv2.connectedComponentsWithStats(
        (interior > _LEAST_INTERIOR).astype(np.uint8), connectivity=4
    )
    seeds = np.where(
        stats[:, cv2.CC_STAT_AREA] >= _LEAST_INTERIOR_PIXELS, np.arange(len(stats)), 0
    )[seeds]
    labels = _grow(seeds.astype(np.uint16), building > 0.5)
    boxes = {n: box for n, box in enumerate(ndimage.find_objects(labels), start=1) if box}
    outlines = trace((labels[box] == n, (box[1].start, box[0].start)) for n, box in boxes.items())
    scores = [interior[box][seeds[box] == n].mean() for n, box in boxes.items()]
    # A seed's mean cannot fall below the level that defines it; spread the rest over 0-1.
    return Buildings.of(outlines, (np.array(scores) - _LEAST_INTERIOR) / (1 - _LEAST_INTERIOR))


def _grow(labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    kernels = [cv2.getStructuringElement(s, (3, 3)) for s in (cv2.MORPH_CROSS, cv2.MORPH_RECT)]
    for step in range(_REACH_PIXELS):
        np.copyto(labels, cv2.dilate(labels, kernels[step % 2]), where=mask & (labels == 0))
    return labels
