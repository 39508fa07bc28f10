"""The original U-net on RGB: unpadded convolutions, cropped skips, and one building map."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.functional import center_crop

from rooftrace.engine.models.base import MapModel
from rooftrace.engine.models.batch import Batch, mean_entropy
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import Normalise, initialise_as_he
from rooftrace.engine.models.masks import regions_of
from rooftrace.engine.outlines.buildings import Buildings

# The pixels that the convolutions use up on each side: 572 in, 388 out.
_MARGIN = 92


def _two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3),
        nn.ReLU(inplace=True),
    )


class Paths(nn.Module):
    """In training it gives a window's middle. In use it mirrors the edges, and gives it all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width * 2**step for step in range(5)]
        self.normalise = Normalise()
        self.contracting = nn.ModuleList(map(_two_convolutions, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in widths[3::-1])
        self.expanding = nn.ModuleList(_two_convolutions(2 * each, each) for each in widths[3::-1])
        self.output = nn.Conv2d(width, 1, 1)
        initialise_as_he(self)

    def forward(self, images: Tensor) -> Tensor:
        features = self.normalise(images if self.training else _mirrored(images))
        skips: list[Tensor] = []
        for step in self.contracting:
            features = step(F.max_pool2d(features, 2) if skips else features)
            skips.append(features)
        for up, step, skip in zip(self.up, self.expanding, skips[-2::-1], strict=True):
            features = up(features)
            features = step(torch.cat([center_crop(skip, features.shape[2:]), features], dim=1))
        return self.output(features)


def _mirrored(images: Tensor) -> Tensor:
    # Every pooling halves evenly when a side is 12 more than a multiple of 16.
    rows, columns = (
        np.pad(np.arange(length), (_MARGIN, _MARGIN + (4 - length) % 16), "reflect")
        for length in images.shape[2:]
    )
    return images[:, :, rows][:, :, :, columns]


class PaperUNet(MapModel):
    """Each connected region of its map is a building. `width` is 64 as published."""

    window = 384

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = Paths(config.width)

    def losses(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        truth, known = (center_crop(m, output.shape[2:]) for m in (batch.maps[:, :1], batch.known))
        return {"map": mean_entropy(output.float(), truth, known)}

    def maps(self, dense: Tensor) -> np.ndarray:
        return dense.sigmoid().cpu().numpy()

    def split(self, maps: np.ndarray) -> Buildings:
        return regions_of(maps[0])
