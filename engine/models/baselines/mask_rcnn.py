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
from rooftrace.engine.models.quad_coding import box_corners, quad_grid
from rooftrace.engine.outlines.rasterise import trace

_SIDE = 28


class MaskRcnn(FasterRcnn):
    draws_quads = False

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config, pretrained)
        width = config.width
        predictor = MaskRCNNPredictor(width, width, 2)
        self.mask_branch = nn.Sequential(MaskRCNNHeads(width, [width] * 4, dilation=1), predictor)
        initialise_as_he(self.mask_branch, outputs=(predictor.mask_fcn_logits,))

    def outline_losses(self, levels: Levels, hits: Hits, batch: Batch) -> dict[str, Tensor]:
        logits = self._logits(levels, hits.proposals).flatten(1)
        pairs = zip(batch.outlines, hits.buildings, strict=True)
        outlines = np.concatenate([each[index.cpu().numpy()] for each, index in pairs])
        points = quad_grid(box_corners(torch.cat(hits.proposals)), _SIDE).cpu().numpy()
        shapely.prepare(outlines)
        truth = shapely.contains_xy(outlines[:, None], points[..., 0], points[..., 1])
        errors = F.binary_cross_entropy_with_logits(
            logits, torch.from_numpy(truth).to(logits), reduction="sum"
        )
        return {"masks": errors / max(logits.numel(), 1)}

    def outlines(self, levels: Levels, boxes: Tensor) -> np.ndarray:
        masks = self._logits(levels, [boxes]).cpu().numpy()
        corners = boxes.round().int().tolist()
        return trace(
            (_largest_region(mask, max(right - left, 1), max(bottom - top, 1)), (left, top))
            for mask, (left, top, right, bottom) in zip(masks, corners, strict=True)
        )

    def _logits(self, levels: Levels, boxes: list[Tensor]) -> Tensor:
        return self.mask_branch(levels.pooled(boxes, _SIDE // 2))[:, 1]


def _largest_region(logits: np.ndarray, width: int, height: int) -> np.ndarray:
    """A mask is one building, so specks and pinholes are noise."""
    mask = (cv2.resize(logits, (width, height)) > 0).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = sorted(contours, key=cv2.contourArea)[-1:]
    return cv2.drawContours(np.zeros_like(mask), largest, -1, (1,), cv2.FILLED) > 0
