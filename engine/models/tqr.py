"""TQR-Net sized for a CPU: feature pyramid → proposals → box branch → quadrangle branch.

A last step reads the features again in each quad's own frame, to tighten and to score it.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import shapely
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss

from rooftrace.engine.models import proposals
from rooftrace.engine.models import quad_coding as coding
from rooftrace.engine.models.base import LEAST_SCORE, BuildingModel
from rooftrace.engine.models.batch import Batch, Evidence, map_logits, map_loss
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.pyramid import FEATURES, MAPS, PROPOSALS, Pyramid
from rooftrace.engine.models.region_sampling import training_regions
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import convex_quads
from rooftrace.engine.runtime.device import mixed_precision

_MAPS_WEIGHT = 2.5
# A foundation encoder's attention should span no more than it did in training.
_FOUNDATION_WINDOW = 576
_UPRIGHT_CODE = (0, 0, -0.45, -0.45, 0.45, -0.45, 0.45, 0.45, -0.45, 0.45)


class RegionBranch(nn.Module):
    """RoIAlign, then three fully connected layers."""

    def __init__(self, outputs: int, side: int = 7, margin: float = 0.15) -> None:
        super().__init__()
        self.side, self.margin = side, margin
        last = nn.Linear(256, outputs)
        nn.init.normal_(last.weight, std=0.002)
        nn.init.zeros_(last.bias)
        inputs = side * side * (FEATURES.stop - FEATURES.start)
        self.layers = nn.Sequential(
            nn.Linear(inputs, 256),
            nn.LayerNorm(256),
            nn.ReLU(),
            nn.Linear(256, 256),
            nn.ReLU(),
            last,
        )

    def forward(self, features: Tensor, images: Tensor, regions: Tensor) -> Tensor:
        # oneDNN builds and keeps a kernel for each number of rows, so give it few numbers.
        spare = -len(regions) % 32
        points = coding.quad_grid(F.pad(regions, (0, 0, 0, 0, 0, spare)), self.side, self.margin)
        samples = coding.align(features, proposals.STRIDE, F.pad(images, (0, spare)), points)
        with mixed_precision(features.device):
            hidden = self.layers[:-1](samples)
        return self.layers[-1](hidden[: len(regions)].float())


@dataclass(frozen=True)
class Regions:
    """What each stage makes of N proposals."""

    box_logits: Tensor
    boxes: Tensor
    codes: Tensor
    quads: Tensor
    quad_logits: Tensor


class TqrNet(BuildingModel):
    """Gives each building as a convex quad."""

    draws_quads = True
    folded = False
    overlap = 96
    #: Lower peaks of the centre map cost time and add nothing to F1.
    least_peak = 0.25

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = Pyramid(config, pretrained, self.folded)
        if config.foundation:
            self.window = _FOUNDATION_WINDOW
        self.box_branch = RegionBranch(1 + 4)
        self.quad_branch = RegionBranch(10)
        self.refinement = RegionBranch(1 + 8, side=9, margin=0.25)

    def run_branches(self, dense: Tensor, images: Tensor, proposed: Tensor) -> Regions:
        """dense: (B, C, H/4, W/4). images: (N,) index into B. proposed: (N, 4) boxes."""
        features = dense[:, FEATURES].contiguous(memory_format=torch.channels_last)
        box_output = self.box_branch(features, images, coding.box_corners(proposed))
        boxes = coding.adjust_boxes(proposed, box_output[:, 1:] * 0.2)
        codes = self.quad_branch(features, images, coding.box_corners(boxes.detach())) * 0.5
        codes = codes + codes.new_tensor(_UPRIGHT_CODE)
        rough = coding.decode_quads(codes, boxes).detach()
        refined = self.refinement(features, images, rough)
        quads = rough + refined[:, 1:].view(-1, 4, 2) @ coding.quad_axes(rough) * 0.2
        return Regions(box_output[:, 0], boxes, codes, quads, refined[:, 0])

    def trunk_for_detection(self) -> nn.Module:
        trunk = copy.deepcopy(self.trunk)
        for weights in trunk.get_submodule("outputs").parameters():
            weights.data = weights.unflatten(0, (-1, MAPS.stop))[:, : MAPS.start].flatten(0, 1)
        return trunk

    def per_image(self, output: Tensor) -> list[Tensor]:
        return list(output)

    def decode(self, dense: Tensor) -> Buildings:
        cells, heat = proposals.peaks(dense[PROPOSALS], self.least_peak)
        quads, scores = self._scored_quads(dense, self.boxes_at(dense, cells), heat)
        kept = coding.suppress_quads(quads, scores)
        return _as_buildings(quads[kept], scores[kept]).above(LEAST_SCORE)

    def boxes_at(self, dense: Tensor, cells: Tensor) -> Tensor:
        """The (N, 4) boxes that flat `cells` of one image's (C, H/4, W/4) output propose."""
        return proposals.boxes_at(dense[PROPOSALS], cells)

    def fit_boxes(self, dense: Tensor, boxes: Tensor) -> Buildings:
        """A scored convex quad for each of one image's (N, 4) boxes."""
        return _as_buildings(*self._scored_quads(dense, boxes, 1.0))

    def _scored_quads(
        self, dense: Tensor, boxes: Tensor, heat: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        images = torch.zeros(len(boxes), dtype=torch.long, device=boxes.device)
        regions = self.run_branches(dense[None], images, boxes)
        scores = (
            regions.quad_logits.sigmoid() ** 0.5 * (regions.box_logits.sigmoid() * heat) ** 0.25
        )
        return regions.quads, scores

    def losses(self, output: Tensor, batch: Batch) -> dict[str, Tensor]:
        dense = output.float()
        centre, reach = proposals.proposal_losses(dense[:, PROPOSALS], batch.quads, batch.parted)
        images, proposed, truth = training_regions(dense[:, PROPOSALS].detach(), batch)
        regions = self.run_branches(dense, images, proposed)
        true_boxes, boxes = coding.bounding_boxes(truth), regions.boxes.detach()
        box_overlap = coding.quad_iou(coding.box_corners(proposed), coding.box_corners(true_boxes))
        hit = (box_overlap > 0.4).float()
        size = coding.quad_areas(truth).sqrt().clamp(min=8)[:, None, None]

        def over_hits(errors: Tensor) -> Tensor:
            return (errors * hit).sum() / hit.sum().clamp(min=16)

        box = over_hits(generalized_box_iou_loss(regions.boxes, true_boxes))
        code = over_hits(
            _corner_loss(truth, lambda q: regions.codes - coding.encode_quads(q, boxes))
        )
        tight = over_hits(_corner_loss(truth, lambda q: (regions.quads - q) / size))
        overlap = coding.quad_iou(regions.quads.detach(), truth)
        return {
            "proposals": 3 * centre + 1.5 * reach,
            "boxes": box + 0.5 * _quality_loss(regions.box_logits, box_overlap),
            "quads": 4 * code + 3 * tight + _quality_loss(regions.quad_logits, overlap),
            "maps": _MAPS_WEIGHT * map_loss(dense[:, MAPS], batch),
        }

    def evidence(self, output: Tensor) -> Evidence:
        """The parts of the trunk's output that another network can be taught."""
        return Evidence(map_logits(output[:, MAPS]), output[:, PROPOSALS].float())


class FastTqrNet(TqrNet):
    """Its trunk has a quarter of the cells, and lacks the backbone's last stage."""

    folded = True
    window = 2304
    overlap = 64
    least_peak = 0.3


def _as_buildings(quads: Tensor, scores: Tensor) -> Buildings:
    outlines = convex_quads(quads.cpu().double().numpy())
    return Buildings(outlines, scores.cpu().double().numpy())[shapely.area(outlines) > 1]


def _corner_loss(truth: Tensor, errors_against: Callable[[Tensor], Tensor]) -> Tensor:
    """Smooth L1 at the best of the four cyclic orders, so a small turn never jumps the target."""
    errors = torch.stack([errors_against(truth.roll(turn, 1)).flatten(1) for turn in range(4)])
    loss = F.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.03, reduction="none")
    return loss.mean(dim=2).amin(dim=0)


def _quality_loss(logits: Tensor, overlap: Tensor) -> Tensor:
    quality = ((overlap - 0.35) / 0.4).clamp(0, 1)
    return F.binary_cross_entropy_with_logits(logits, quality, reduction="sum") / max(
        len(logits), 32
    )
