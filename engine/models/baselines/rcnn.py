"""The stages that the published TQR-Net shares with its baselines, from torchvision's parts.

    feature pyramid P2-P6 → anchor proposals → box branch → (a subclass's outline branch)

torchvision's own models would also resize the image and keep only 100 buildings.
"""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
import torch
from torch import Tensor, nn
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads, fastrcnn_loss
from torchvision.models.detection.rpn import AnchorGenerator, RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from rooftrace.engine.models.base import LEAST_SCORE, BuildingModel
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import Encoder, initialise_as_he
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.device import send

LEVELS = ["P2", "P3", "P4", "P5", "P6"]
_ANCHOR_SIDES, _ANCHOR_RATIOS = (16, 32, 64, 128, 256), (0.5, 1.0, 2.0)
# Several for each roof that fits in a window.
_MOST_PROPOSALS = 2000


class FeaturePyramid(nn.Module):
    """(B, 3, H, W) RGB in 0-255 to five maps of `width` channels, at strides 4 to 64."""

    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        super().__init__()
        self.encoder = Encoder(config.backbone, pretrained)
        self.pyramid = FeaturePyramidNetwork(
            self.encoder.channels, config.width, LastLevelMaxPool()
        )

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        levels = self.encoder(images)
        return self.pyramid(OrderedDict((LEVELS[index], levels[index]) for index in range(4)))


@dataclass(frozen=True)
class Levels:
    """A batch's pyramid in float32."""

    maps: dict[str, Tensor]

    @classmethod
    def of(cls, output: dict[str, Tensor], images: slice = slice(None)) -> "Levels":
        """The trunk's output, for all of its images or a slice of them."""
        maps = (each[images].float().contiguous() for each in output.values())
        return cls(dict(zip(LEVELS, maps, strict=True)))

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """Each image's height and width in pixels."""
        count, _, height, width = self.maps["P2"].shape
        return [(4 * height, 4 * width)] * count

    @property
    def images(self) -> ImageList:
        """torchvision asks for the images, and reads only their size."""
        return ImageList(torch.empty(len(self.sizes), 0, *self.sizes[0]), self.sizes)

    def pooled(self, boxes: list[Tensor], side: int) -> Tensor:
        """RoIAlign on P2-P5, of each image's (K, 4) boxes: (N, C, side, side) in all."""
        return MultiScaleRoIAlign(LEVELS[:4], side, 2)(self.maps, boxes, self.sizes)


@dataclass(frozen=True)
class Hits:
    """The sampled regions that lie on a building. Boxes are left, top, right, bottom in pixels."""

    #: For each crop, (K, 4).
    proposals: list[Tensor]
    #: What the box branch makes of them.
    boxes: list[Tensor]
    #: (N,) for all the crops in turn: indices into the batch's true buildings, likewise joined.
    buildings: Tensor


class _Proposals(RegionProposalNetwork):
    """Takes no anchor on unlabelled ground for background."""

    def assign_targets_to_anchors(
        self, anchors: list[Tensor], targets: list[dict[str, Tensor]]
    ) -> tuple[list[Tensor], list[Tensor]]:
        labels, boxes = super().assign_targets_to_anchors(anchors, targets)
        for own, label, target in zip(anchors, labels, targets, strict=True):
            label.masked_fill_((label == 0) & ~_is_known(own, target["known"]), -1)
        return labels, boxes


def _is_known(boxes: Tensor, known: Tensor) -> Tensor:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    columns, rows = centres.long().clamp(0, len(known) - 1).T
    return known[rows, columns] > 0


class FasterRcnn(BuildingModel):
    """Upright boxes alone: Mask R-CNN without its mask branch."""

    draws_quads = True
    window = 640

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = FeaturePyramid(config, pretrained)
        most = {"training": _MOST_PROPOSALS // 2, "testing": _MOST_PROPOSALS}
        self.rpn = _Proposals(
            AnchorGenerator([(side,) for side in _ANCHOR_SIDES], [_ANCHOR_RATIOS] * len(LEVELS)),
            RPNHead(config.width, len(_ANCHOR_RATIOS)),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n=most,
            post_nms_top_n=most,
            nms_thresh=0.7,
        )
        self.box_branch = RoIHeads(
            None,
            TwoMLPHead(config.width * 7 * 7, 4 * config.width),
            FastRCNNPredictor(4 * config.width, 2),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=max(2 * config.width, 64),
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=LEAST_SCORE,
            nms_thresh=0.5,
            detections_per_img=_MOST_PROPOSALS,
        )
        # The pyramid has no ReLU, and torchvision gives it He's form for that.
        head, predictor = self.rpn.head, self.box_branch.box_predictor
        outputs = (head.cls_logits, head.bbox_pred, predictor.cls_score, predictor.bbox_pred)
        initialise_as_he(self.rpn, self.box_branch, outputs=outputs)

    def box_stages(self) -> "FasterRcnn":
        """A copy without the outline branch, which answers with the box branch's own boxes."""
        boxes = FasterRcnn(self.config)
        boxes.load_state_dict(self.state_dict(), strict=False)
        return boxes.to(self.device)

    def outline_losses(self, levels: Levels, hits: Hits, batch: Batch) -> dict[str, Tensor]:
        """The outline branch's part of the loss, as a mean over the crops."""
        return {}

    def outlines(self, levels: Levels, boxes: Tensor) -> np.ndarray:
        """A shapely polygon for each of one image's (N, 4) boxes."""
        return shapely.box(*boxes.cpu().double().numpy().T)

    def losses(self, output: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
        levels, branch = Levels.of(output), self.box_branch
        targets = list(map(_targets, batch.outlines, batch.known))
        proposed, rpn_losses = self.rpn(levels.images, levels.maps, targets)
        proposed = [p[_is_known(p, t["known"])] for p, t in zip(proposed, targets, strict=True)]
        proposed, buildings, labels, wanted = branch.select_training_samples(proposed, targets)
        if not sum(map(len, proposed)):
            # All but unlabelled crops: torchvision's means over no regions would be NaN.
            return {"proposals": levels.maps["P6"].sum() * 0}
        logits, deltas = self._run_box_branch(levels, proposed)
        boxes = branch.box_coder.decode(deltas.detach(), proposed).view(-1, 2, 4)[:, 1]
        hits = _hits(proposed, boxes, labels, buildings, batch)
        means: dict[str, Any] = {
            "proposals": sum(rpn_losses.values()),
            "boxes": sum(fastrcnn_loss(logits, deltas, labels, wanted)),
            **self.outline_losses(levels, hits, batch),
        }
        # Equation 5 sums over the images.
        return {name: len(targets) * mean for name, mean in means.items()}

    def per_image(self, output: dict[str, Tensor]) -> list[Levels]:
        return [Levels.of(output, slice(n, n + 1)) for n in range(len(output["P2"]))]

    def decode(self, dense: Levels) -> Buildings:
        proposed, _ = self.rpn(dense.images, dense.maps)
        (boxes,), (scores,), _ = self.box_branch.postprocess_detections(
            *self._run_box_branch(dense, proposed), proposed, dense.sizes
        )
        found = Buildings(self.outlines(dense, boxes), scores.cpu().double().numpy())
        return found[shapely.area(found.outlines) > 1]

    def _run_box_branch(self, levels: Levels, proposed: list[Tensor]) -> tuple[Tensor, Tensor]:
        return self.box_branch.box_predictor(self.box_branch.box_head(levels.pooled(proposed, 7)))


def _hits(
    proposed: list[Tensor],
    boxes: Tensor,
    labels: list[Tensor],
    buildings: list[Tensor],
    batch: Batch,
) -> Hits:
    own_boxes = boxes.split([len(each) for each in proposed])
    hit_proposals, hit_boxes, hit_buildings = [], [], []
    first_building = 0
    for crop, outlines in enumerate(batch.outlines):
        chosen = labels[crop].nonzero()[:, 0]
        hit_proposals.append(proposed[crop][chosen])
        hit_boxes.append(own_boxes[crop][chosen])
        hit_buildings.append(buildings[crop][chosen] + first_building)
        first_building += len(outlines)
    return Hits(hit_proposals, hit_boxes, torch.cat(hit_buildings))


def _targets(outlines: np.ndarray, known: Tensor) -> dict[str, Tensor]:
    boxes = send(torch.from_numpy(shapely.bounds(outlines)).float().view(-1, 4), known.device)
    return {"boxes": boxes, "labels": torch.ones_like(boxes[:, 0]).long(), "known": known[0]}
