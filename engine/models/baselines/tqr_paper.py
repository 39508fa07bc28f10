"""TQR-Net as published (doi:10.1007/978-3-030-34113-8_24): a quadrangle branch after the boxes."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rooftrace.engine.models.baselines.rcnn import FasterRcnn, Hits, Levels
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import initialise_as_he
from rooftrace.engine.models.quad_coding import decode_quads, encode_quads
from rooftrace.engine.outlines.geometry import convex_quads

_LAMBDA, _N_TQR = 10, 1000


def quad_loss(codes: Tensor, true_codes: Tensor) -> Tensor:
    """Equation 6, on (N, 10) codes of equation 4."""
    return _LAMBDA / _N_TQR * F.smooth_l1_loss(codes, true_codes, reduction="sum")


def start_at_own_origin(quads: Tensor) -> Tensor:
    """Clockwise (N, 4, 2) quads, each begun at the corner nearest its bounding box's top left.

    The paper begins at the corner nearest "the grid origin". That cannot be the image's: RoIAlign
    hides where a roof lies, so a turned roof would have two targets, whose mean is upright.
    """
    offsets = quads - quads.amin(dim=1, keepdim=True)
    # Of two equally near corners, the one with the smaller x leads.
    distances = offsets.square().sum(dim=2) + 1e-3 * offsets[..., 0]
    order = (distances.argmin(dim=1, keepdim=True) + torch.arange(4, device=quads.device)) % 4
    return quads.take_along_dim(order[..., None], dim=1)


class PaperTqrNet(FasterRcnn):
    """Three fully connected layers read a quad from each box that the box branch gives."""

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config, pretrained)
        hidden = 4 * config.width
        self.quad_branch = nn.Sequential(
            nn.Flatten(),
            nn.Linear(config.width * 7 * 7, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, 2 * 10),
            nn.Unflatten(1, (2, 10)),
        )
        initialise_as_he(self.quad_branch, outputs=(self.quad_branch[-2],))

    def outline_losses(self, levels: Levels, hits: Hits, batch: Batch) -> dict[str, Tensor]:
        truth = start_at_own_origin(torch.cat(batch.quads))[hits.buildings]
        true_codes = encode_quads(truth, torch.cat(hits.boxes))
        loss = quad_loss(self._codes(levels, hits.boxes), true_codes)
        return {"quads": loss / len(batch.images)}

    def outlines(self, levels: Levels, boxes: Tensor) -> np.ndarray:
        quads = decode_quads(self._codes(levels, [boxes]), boxes)
        return convex_quads(quads.cpu().double().numpy())

    def _codes(self, levels: Levels, boxes: list[Tensor]) -> Tensor:
        # The first of the two vectors is the background's, and is not used.
        return self.quad_branch(levels.pooled(boxes, 7))[:, 1]
