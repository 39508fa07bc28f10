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
from torchvision.ops import box_iou, generalized_box_iou_loss

from rooftrace.engine.models import proposals
from rooftrace.engine.models import quad_coding as coding
from rooftrace.engine.models.base import LEAST_SCORE, BuildingModel
from rooftrace.engine.models.batch import Batch, map_loss
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import Encoder, conv_block, unfold
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import convex_quads
from rooftrace.engine.runtime.device import mixed_precision

# The trunk's channels: proposals, region features, and U-net's two maps as a side task.
_PROPOSALS, _FEATURES, _MAPS = slice(0, 5), slice(5, 37), slice(37, 69)
_REGIONS_PER_CROP = 56
_UPRIGHT_CODE = (0, 0, -0.45, -0.45, 0.45, -0.45, 0.45, 0.45, -0.45, 0.45)


class Pyramid(nn.Module):
    """A top-down feature pyramid, with every dense output at stride 4.

    `folded` works at stride 8, and gives 2 × 2 outputs from each cell.
    """

    def __init__(self, config: ModelConfig, pretrained: bool, folded: bool) -> None:
        super().__init__()
        width = config.width
        self.encoder = Encoder(config.backbone, pretrained, folded)
        widths = [width, width * 3 // 2, width * 2, width * 2][: len(self.encoder.channels)]
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, level, 1, bias=False), nn.BatchNorm2d(level))
            for channels, level in zip(self.encoder.channels, widths, strict=True)
        )
        self.merges = nn.ModuleList(map(conv_block, widths, [width, *widths]))
        self.tower = conv_block(width, width)
        self.folded = folded
        self.outputs = nn.Conv2d(width, _MAPS.stop * (4 if folded else 1), 1)
        with torch.no_grad():
            self.outputs.weight.view(-1, _MAPS.stop, width)[:, _PROPOSALS] *= 0.1
            self.outputs.bias[:: _MAPS.stop] = -2.5  # type: ignore[index]

    def forward(self, images: Tensor) -> Tensor:
        levels, top = self.encoder(images), len(self.laterals) - 1
        features = self.merges[top](self.laterals[top](levels[top]))
        for level in reversed(range(top)):
            above = F.interpolate(features, scale_factor=2.0)
            features = self.merges[level](above + self.laterals[level](levels[level]))
        outputs = self.outputs(self.tower(features))
        return unfold(outputs) if self.folded else outputs


class RegionBranch(nn.Module):
    """RoIAlign, then three fully connected layers."""

    def __init__(self, outputs: int, side: int = 7, margin: float = 0.15) -> None:
        super().__init__()
        self.side, self.margin = side, margin
        last = nn.Linear(256, outputs)
        nn.init.normal_(last.weight, std=0.002)
        nn.init.zeros_(last.bias)
        inputs = side * side * (_FEATURES.stop - _FEATURES.start)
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
    draws_quads = True
    folded = False
    overlap = 96
    #: Lower peaks of the centre map cost time and add nothing to F1.
    least_peak = 0.25

    def __init__(self, config: ModelConfig, pretrained: bool = False) -> None:
        super().__init__(config)
        self.trunk = Pyramid(config, pretrained, self.folded)
        self.box_branch = RegionBranch(1 + 4)
        self.quad_branch = RegionBranch(10)
        self.refinement = RegionBranch(1 + 8, side=9, margin=0.25)

    def run_branches(self, dense: Tensor, images: Tensor, proposed: Tensor) -> Regions:
        features = dense[:, _FEATURES].contiguous(memory_format=torch.channels_last)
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
            weights.data = weights.unflatten(0, (-1, _MAPS.stop))[:, : _MAPS.start].flatten(0, 1)
        return trunk

    def per_image(self, output: Tensor) -> list[Tensor]:
        return list(output)

    def decode(self, dense: Tensor) -> Buildings:
        cells, heat = proposals.peaks(dense[_PROPOSALS], self.least_peak)
        quads, scores = self._scored_quads(dense, self.boxes_at(dense, cells), heat)
        kept = coding.suppress_quads(quads, scores)
        return _as_buildings(quads[kept], scores[kept]).above(LEAST_SCORE)

    def boxes_at(self, dense: Tensor, cells: Tensor) -> Tensor:
        return proposals.boxes_at(dense[_PROPOSALS], cells)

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
        centre, reach = proposals.proposal_losses(dense[:, _PROPOSALS], batch.quads, batch.parted)
        images, proposed, truth = _training_regions(dense[:, _PROPOSALS].detach(), batch)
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
            "maps": map_loss(dense[:, _MAPS], batch),
        }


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


def _training_regions(dense: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The network's own proposals and jittered truth: crop index, box, and nearest true quad."""
    # Far outside every crop, so that a proposal on empty land overlaps it by nothing.
    nowhere = coding.box_corners(dense.new_tensor([[-9000, -9000, -8990, -8990]]))
    known = F.avg_pool2d(batch.parted, proposals.STRIDE).flatten(1) > 0.5
    images, boxes, matches = [], [], []
    for index, quads in enumerate(batch.quads):
        cells, _ = proposals.peaks(dense[index], 0.04)
        cells = cells[known[index, cells]][: min(len(quads) * 3 // 2 + 4, _REGIONS_PER_CROP)]
        chosen = coding.bounding_boxes(quads[torch.randperm(len(quads))[: _REGIONS_PER_CROP // 3]])
        jittered = coding.adjust_boxes(chosen, torch.randn_like(chosen) * 0.12)
        proposed = torch.cat([proposals.boxes_at(dense[index], cells), jittered])
        candidates = torch.cat([nowhere, quads])
        images.append(torch.full((len(proposed),), index, device=dense.device))
        boxes.append(proposed)
        matches.append(
            candidates[box_iou(proposed, coding.bounding_boxes(candidates)).argmax(dim=1)]
        )
    return torch.cat(images), torch.cat(boxes), torch.cat(matches)
