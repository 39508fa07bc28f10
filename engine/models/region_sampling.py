"""The regions that TQR-Net's branches train on, for a whole batch at once."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from rooftrace.engine.models import proposals
from rooftrace.engine.models import quad_coding as coding
from rooftrace.engine.models.batch import Batch

_LEAST_PEAK = 0.04


def training_regions(dense: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The network's own proposals, and the truth's boxes shaken.

    dense: (B, 5, H, W), the proposal channels.
    Returns each region's crop (N,), its box (N, 4), and the true quad nearest to it (N, 4, 2).
    """
    counts = torch.tensor([len(quads) for quads in batch.quads]).to(dense.device)
    truth = _padded_truth(batch, counts)
    true_boxes = coding.bounding_boxes(truth.flatten(0, 1)).view(len(truth), -1, 4)
    most = dense.shape[3]  # A larger crop gets more.
    proposed, proposed_used = _best_proposals(dense, batch.parted, counts, most)
    shaken, shaken_used = _shaken_truth(true_boxes, counts, most // 3)
    boxes = torch.cat([proposed, shaken], dim=1)
    nearest = _box_ious(boxes, true_boxes).argmax(dim=2)
    crops, places = torch.cat([proposed_used, shaken_used], dim=1).nonzero().T
    return crops, boxes[crops, places], truth[crops, nearest[crops, places]]


def _padded_truth(batch: Batch, counts: Tensor) -> Tensor:
    """(B, K, 4, 2). The first and the spare places hold a quad that no proposal overlaps."""
    truth = F.pad(pad_sequence(batch.quads, batch_first=True), (0, 0, 0, 0, 1, 0))
    nowhere = coding.box_corners(truth.new_tensor([[-9000, -9000, -8990, -8990]]))
    return torch.where(_holds_truth(counts, truth.shape[1])[..., None, None], truth, nowhere)


def _holds_truth(counts: Tensor, length: int) -> Tensor:
    places = torch.arange(length, device=counts.device)
    return (places >= 1) & (places <= counts[:, None])


def _best_proposals(
    dense: Tensor, known: Tensor, counts: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """(B, most, 4) boxes, and which of them to use: half as many again as there are roofs."""
    heat = dense[:, 0].sigmoid()
    usable = proposals.is_peak(heat) & (F.avg_pool2d(known, proposals.STRIDE)[:, 0] > 0.5)
    heat, cells = (heat * usable).flatten(1).topk(most)
    crops = torch.arange(len(dense), device=dense.device).repeat_interleave(most)
    boxes = proposals.boxes_in_batch(dense, crops, cells.flatten()).view(len(dense), most, 4)
    ranks = torch.arange(most, device=dense.device)
    return boxes, (heat > _LEAST_PEAK) & (ranks < counts[:, None] * 3 // 2 + 4)


def _shaken_truth(true_boxes: Tensor, counts: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """Up to `most` of each crop's true boxes, moved and scaled at random, and which to use."""
    holds_truth = _holds_truth(counts, true_boxes.shape[1])
    lots = holds_truth + torch.rand(holds_truth.shape, device=counts.device)
    places = lots.topk(min(most, lots.shape[1])).indices
    chosen = true_boxes.take_along_dim(places[..., None], dim=1).flatten(0, 1)
    shaken = coding.adjust_boxes(chosen, torch.randn_like(chosen) * 0.12)
    return shaken.view(len(counts), -1, 4), holds_truth.gather(1, places)


def _box_ious(first: Tensor, second: Tensor) -> Tensor:
    """(B, N, 4) and (B, K, 4) to (B, N, K)."""
    first, second = first[:, :, None], second[:, None]
    sides = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    shared = _areas(sides.clamp(min=0))
    both = _areas(first[..., 2:] - first[..., :2]) + _areas(second[..., 2:] - second[..., :2])
    return shared / (both - shared).clamp(min=1e-3)


def _areas(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]
