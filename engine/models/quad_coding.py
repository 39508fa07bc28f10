"""Tensor geometry for TQR-Net. Boxes are (N, 4) left, top, right, bottom; quads are (N, 4, 2)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from rooftrace.engine.outlines.geometry import MOST_SHARED, greedy_suppression


def bounding_boxes(quads: Tensor) -> Tensor:
    """Each quad's upright box."""
    return torch.cat([quads.amin(dim=1), quads.amax(dim=1)], dim=1)


def box_corners(boxes: Tensor) -> Tensor:
    """Each box as a quad, clockwise from its top-left corner."""
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(-1, 4, 2)


def centre_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Both (N, 2), as x and y. A size is at least one pixel."""
    centre = (boxes[:, :2] + boxes[:, 2:]) / 2
    return centre, (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)


def adjust_boxes(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Move each box by deltas[:, :2] of its size and scale it by exp(deltas[:, 2:])."""
    centre, size = centre_and_size(boxes)
    centre, half = centre + deltas[:, :2] * size, size * deltas[:, 2:].clamp(-2, 2).exp() / 2
    return torch.cat([centre - half, centre + half], dim=1)


def encode_quads(quads: Tensor, boxes: Tensor) -> Tensor:
    """The paper's equation 4: (N, 10) values dx, dy, then dw, dh for each corner."""
    box_centre, box_size = centre_and_size(boxes)
    centre, _ = centre_and_size(bounding_boxes(quads))
    offsets = torch.cat([(centre - box_centre)[:, None], quads - centre[:, None]], dim=1)
    return (offsets / box_size[:, None]).flatten(1)


def decode_quads(codes: Tensor, boxes: Tensor) -> Tensor:
    """The inverse of `encode_quads`."""
    box_centre, box_size = centre_and_size(boxes)
    offsets = codes.view(-1, 5, 2) * box_size[:, None]
    return box_centre[:, None] + offsets[:, :1] + offsets[:, 1:]


def quad_axes(quads: Tensor) -> Tensor:
    """(N, 2, 2): the mean of sides 0→1 and 3→2, and the mean of sides 0→3 and 1→2."""
    a, b, c, d = quads.unbind(dim=1)
    return torch.stack([b - a + c - d, d - a + c - b], dim=1) / 2


def quad_areas(quads: Tensor) -> Tensor:
    """(N,), in square pixels."""
    return _cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]).abs() / 2


def quad_grid(quads: Tensor, side: int, margin: float = 0.0) -> Tensor:
    """(N, side², 2): the bin centres of a grid laid over each quad, widened by `margin`."""
    steps = (torch.arange(side, device=quads.device) + 0.5) / side * (1 + 2 * margin) - margin
    v, u = (axis.flatten() for axis in torch.meshgrid(steps, steps, indexing="ij"))
    corner_shares = torch.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])
    return (quads.mT.contiguous() @ corner_shares).mT


def share_inside(quads: Tensor, others: Tensor, side: int) -> Tensor:
    """How much of each quad lies in its convex, clockwise other, estimated on side² points."""
    sides = others.roll(-1, dims=1) - others
    normals = torch.stack([-sides[..., 1], sides[..., 0]], dim=2)
    # How deep each corner lies behind each side; a point's depth is a blend of the corners'.
    depths = (normals[:, None] * (quads[:, :, None] - others[:, None])).sum(dim=3)
    return (quad_grid(depths, side).amin(dim=2) >= 0).float().mean(dim=1)


def quad_iou(quads: Tensor, truth: Tensor) -> Tensor:
    """(N,): an estimate of each quad's IoU with its convex truth."""
    area, true_area = quad_areas(quads), quad_areas(truth)
    shared = torch.minimum(share_inside(quads, truth, 12) * area, true_area)
    return shared / (area + true_area - shared).clamp(min=1e-3)


def suppress_quads(quads: Tensor, scores: Tensor) -> Tensor:
    """Indices to keep, best first. Overlaps are estimated, so that a GPU can do it all."""
    order = scores.argsort(descending=True, stable=True)
    quads, areas = quads[order], quad_areas(quads)[order]
    pairs = _touching_boxes(bounding_boxes(quads))
    smaller, larger = torch.where(areas[pairs[0]] < areas[pairs[1]], pairs, pairs.flip(0))
    clash = share_inside(quads[smaller], quads[larger], 6) > MOST_SHARED
    return greedy_suppression(order, *pairs[:, clash].aminmax(dim=0))


def _touching_boxes(boxes: Tensor) -> Tensor:
    """(2, K) indices, each pair once, by a sweep from left to right."""
    lefts, order = boxes[:, 0].sort()
    _, tops, rights, bottoms = boxes[order].T.contiguous()
    following = torch.arange(1, len(boxes) + 1, device=boxes.device)
    counts = (torch.searchsorted(lefts, rights) - following).clamp(min=0)
    i = torch.repeat_interleave(counts)
    j = torch.arange(len(i), device=i.device) + (following + counts - counts.cumsum(0))[i]
    return order[torch.stack([i, j])[:, (tops[i] < bottoms[j]) & (tops[j] < bottoms[i])]]


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def align(features: Tensor, stride: int, images: Tensor, points: Tensor) -> Tensor:
    """RoIAlign with one bilinear sample a bin, for regions of any shape.

    features: (B, C, H, W). images: (N,) index into B. points: (N, K, 2) in pixels.
    Returns (N, K * C), zero outside the image.
    """
    _, channels, height, width = features.shape
    xs, ys = (points / stride - 0.5).permute(2, 0, 1).contiguous()
    first_row = (images * height).int()[:, None]
    rows = [((first_row + row) * width, share) for row, share in _neighbours(ys, height)]
    columns = _neighbours(xs, width)
    index = torch.stack([row + column for row, _ in rows for column, _ in columns], dim=2)
    weights = torch.stack([down * across for _, down in rows for _, across in columns], dim=2)
    table = features.permute(0, 2, 3, 1).reshape(-1, channels)
    samples = F.embedding_bag(
        index.view(-1, 4), table, per_sample_weights=weights.view(-1, 4).to(table), mode="sum"
    )
    return samples.view(len(points), points.shape[1] * channels)


def _neighbours(position: Tensor, length: int) -> list[tuple[Tensor, Tensor]]:
    """The cell before and the cell after each position, with its weight: none if it is outside."""
    before = position.floor().nan_to_num()
    cells = before.clamp(0, length - 1), (before + 1).clamp(0, length - 1)
    shares = [(1 - (cell - position).abs()).clamp(min=0) for cell in cells]
    return [(cells[0].int(), shares[0]), (cells[1].int(), shares[1] * (cells[1] - cells[0]))]
