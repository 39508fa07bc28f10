"""A U-net that draws a building map and a border map, from which separate buildings follow."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rooftrace.engine.models.base import MapModel
from rooftrace.engine.models.batch import Batch, Evidence, map_logits, map_loss
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import Context, Encoder, conv_block
from rooftrace.engine.models.masks import split_mask, unpack_maps
from rooftrace.engine.outlines.buildings import Buildings


class UNetTrunk(nn.Module):
    """The contracting and expanding paths. Each output cell holds 4 × 4 pixels of both maps."""

    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        super().__init__()
        self.encoder = Encoder(config.backbone, pretrained)
        *skips, deepest = self.encoder.channels
        widths = [config.width * 2, config.width * 2, config.width * 3 // 2, config.width]
        self.bottom = conv_block(deepest, widths[0], 1)
        self.context = Context(widths[0]) if config.context else nn.Identity()
        self.steps = nn.ModuleList(
            nn.Sequential(conv_block(below + skip, width, 1), conv_block(width, width))
            for below, skip, width in zip(widths, reversed(skips), widths[1:], strict=False)
        )
        self.maps = nn.Sequential(
            conv_block(config.width, config.width), nn.Conv2d(config.width, 32, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        *skips, deepest = self.encoder(images)
        features = self.context(self.bottom(deepest))
        for step, skip in zip(self.steps, reversed(skips), strict=True):
            features = step(torch.cat([F.interpolate(features, scale_factor=2.0), skip], dim=1))
        return self.maps(features)


class UNet(MapModel):
    """Gives each building as an outline traced from its mask."""

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = UNetTrunk(config, pretrained)

    def losses(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"maps": map_loss(output, batch)}

    def evidence(self, output: Tensor) -> Evidence:
        """The trunk's output as another network can be taught it."""
        return Evidence(map_logits(output))

    def maps(self, dense: Tensor) -> np.ndarray:
        return unpack_maps(dense)

    def split(self, maps: np.ndarray) -> Buildings:
        return split_mask(*maps)
