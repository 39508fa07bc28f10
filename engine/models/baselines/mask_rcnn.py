"""Mask R-CNN, the TQR-Net paper's baseline: torchvision's mask branch after the boxes."""

import cv2
import numpy as np
import shapely
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor

from rooftrace.engine.models.baselines.rcnn import FasterRcnn, Hits, Levels
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import initialise_as_he
from rooftrace.engine.outlines.rasterise import trace
from rooftrace.engine.runtime.device import send

_SIDE = 28
# cuDNN plans a convolution anew for each number of regions, so that number is rounded up.
_CUDA_REGIONS = 64


class MaskRcnn(FasterRcnn):
    """A 28 × 28 mask in each box, traced as the building's outline."""

    draws_quads = False

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config, pretrained)
        width = config.width
        predictor = MaskRCNNPredictor(width, width, 2)
        self.mask_branch = nn.Sequential(MaskRCNNHeads(width, [width] * 4, dilation=1), predictor)
        initialise_as_he(self.mask_branch, outputs=(predictor.mask_fcn_logits,))

    def outline_losses(self, levels: Levels, hits: Hits, batch: Batch) -> dict[str, Tensor]:
        logits = self._logits(levels, hits.proposals)
        edges = send(torch.from_numpy(edges_of(np.concatenate(batch.outlines))), logits.device)
        truth = true_masks(edges[hits.buildings], torch.cat(hits.proposals))
        errors = F.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
        return {"masks": errors / max(logits.numel(), 1)}

    def outlines(self, levels: Levels, boxes: Tensor) -> np.ndarray:
        masks = self._logits(levels, [boxes]).cpu().numpy()
        corners = boxes.round().int().tolist()
        return trace(
            (_largest_region(mask, max(right - left, 1), max(bottom - top, 1)), (left, top))
            for mask, (left, top, right, bottom) in zip(masks, corners, strict=True)
        )

    def _logits(self, levels: Levels, boxes: list[Tensor]) -> Tensor:
        regions = levels.pooled(boxes, _SIDE // 2)
        spare = -len(regions) % _CUDA_REGIONS if regions.is_cuda else 0
        padded = F.pad(regions, (0, 0, 0, 0, 0, 0, 0, spare))
        return self.mask_branch(padded)[: len(regions), 1]


def edges_of(outlines: np.ndarray) -> np.ndarray:
    """(N, E, 4) float32: x and y of both ends of each outline's edges, padded with zeros."""
    parts, outline_of_part = shapely.get_parts(outlines, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(np.diff(ring_of_point) == 0)
    owners = outline_of_part[part_of_ring[ring_of_point[starts]]]
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    edges = np.zeros((len(outlines), ranks.max(initial=0) + 1, 4), np.float32)
    edges[owners, ranks] = np.hstack([points[starts], points[starts + 1]])
    return edges


def true_masks(edges: Tensor, boxes: Tensor) -> Tensor:
    """(N, 28, 28) float: 1 where a bin's centre in each (N, 4) box lies inside its (N, E, 4) edges.

    A centre is inside if an odd number of edges cross its row to the left of it.
    """
    origins, sizes = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    in_bins = (edges - origins.repeat(1, 2)[:, None]) / sizes.repeat(1, 2)[:, None] * _SIDE - 0.5
    x0, y0, x1, y1 = in_bins[:, None].unbind(dim=3)
    rows = torch.arange(_SIDE, device=edges.device)[:, None]
    crosses = (y0 <= rows) != (y1 <= rows)
    x = x0 + (rows - y0) * (x1 - x0) / (y1 - y0)
    first_column = x.nan_to_num().ceil().clamp(0, _SIDE).long()
    crossings = edges.new_zeros(len(edges), _SIDE, _SIDE + 1)
    crossings.scatter_add_(2, first_column, crosses.float())
    return crossings.cumsum(dim=2)[..., :_SIDE] % 2


def _largest_region(logits: np.ndarray, width: int, height: int) -> np.ndarray:
    """A mask is one building, so specks and pinholes are noise."""
    mask = (cv2.resize(logits, (width, height)) > 0).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea)[-1:]
    return cv2.drawContours(np.zeros_like(mask), largest, -1, (1,), cv2.FILLED) > 0
