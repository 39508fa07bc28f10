"""The patch classification model (PCM): one verdict for each patch of 18 × 18 pixels."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from rooftrace.engine.models.base import MapModel
from rooftrace.engine.models.batch import Batch, mean_entropy
from rooftrace.engine.models.config import PATCH, ModelConfig
from rooftrace.engine.models.layers import Normalise
from rooftrace.engine.models.masks import regions_of
from rooftrace.engine.outlines.buildings import Buildings


class PatchClassifier(nn.Module):
    """(B, 3, H, W) to a logit for each patch, (B, 1, H/18, W/18) rounded up."""

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.layers = nn.Sequential(
            nn.Conv2d(3, filters, 5),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(filters, 2 * filters, 4),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(2 * filters * 2 * 2, 1),
        )

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        padded = self.normalise(F.pad(images, (0, -width % PATCH, 0, -height % PATCH)))
        patches = padded.unfold(2, PATCH, PATCH).unfold(3, PATCH, PATCH).permute(0, 2, 3, 4, 5, 1)
        logits = self.layers(patches.flatten(0, 2).permute(0, 3, 1, 2))
        return logits.view(len(images), 1, *patches.shape[1:3])


class Pcm(MapModel):
    """Every pixel takes its patch's probability, and each connected region is a building."""

    stride = PATCH

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = PatchClassifier(config.width)

    def losses(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        # As in the paper, a patch with any building in it is positive.
        has_building = F.max_pool2d(batch.maps[:, :1] * batch.known, PATCH, ceil_mode=True)
        all_known = -F.max_pool2d(-batch.known, PATCH, ceil_mode=True)
        known = has_building.maximum(all_known)
        return {"patches": mean_entropy(output.float(), has_building, known)}

    def maps(self, dense: Tensor) -> np.ndarray:
        return dense.sigmoid().cpu().numpy().repeat(PATCH, axis=1).repeat(PATCH, axis=2)

    def split(self, maps: np.ndarray) -> Buildings:
        return regions_of(maps[0])
