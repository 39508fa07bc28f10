"""Tensor geometry for TQR-Net. Boxes are (N, 4) left, top, right, bottom; quads are (N, 4, 2)."""

import torch
from torch import Tensor
from torch.nn import functional as F


def bounding_boxes(quads: Tensor) -> Tensor:
    return torch.cat([quads.amin(dim=1), quads.amax(dim=1)], dim=1)


def box_corners(boxes: Tensor) -> Tensor:
    return boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(-1, 4, 2)


def centre_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clamp(min=1)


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
    box_centre, box_size = centre_and_size(boxes)
    offsets = codes.view(-1, 5, 2) * box_size[:, None]
    return box_centre[:, None] + offsets[:, :1] + offsets[:, 1:]


def quad_axes(quads: Tensor) -> Tensor:
    """(N, 2, 2): the mean of sides 0→1 and 3→2, and the mean of sides 0→3 and 1→2."""
    a, b, c, d = quads.unbind(dim=1)
    return torch.stack([b - a + c - d, d - a + c - b], dim=1) / 2


def quad_areas(quads: Tensor) -> Tensor:
    return _cross(quads[:, 2] - quads[:, 0], quads[:, 3] - quads[:, 1]).abs() / 2


def quad_grid(quads: Tensor, side: int, margin: float = 0.0) -> Tensor:
    """(N, side², 2): the bin centres of a grid laid over each quad, widened by `margin`."""
    steps = (torch.arange(side, device=quads.device) + 0.5) / side * (1 + 2 * margin) - margin
    v, u = (axis.flatten() for axis in torch.meshgrid(steps, steps, indexing="ij"))
    return torch.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v], dim=1) @ quads


def quad_iou(quads: Tensor, truth: Tensor) -> Tensor:
    """IoU of each quad with its convex, clockwise truth, estimated on a grid of points."""
    spokes = quad_grid(quads, 12)[:, :, None] - truth[:, None]
    inside = (_cross((truth.roll(-1, dims=1) - truth)[:, None], spokes) >= 0).all(dim=2)
    area, true_area = quad_areas(quads), quad_areas(truth)
    shared = torch.minimum(inside.float().mean(dim=1) * area, true_area)
    return shared / (area + true_area - shared).clamp(min=1e-3)


def _cross(first: Tensor, second: Tensor) -> Tensor:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def align(features: Tensor, stride: int, images: Tensor, points: Tensor) -> Tensor:
    """RoIAlign with one bilinear sample a bin, for regions of any shape.

    features: (B, C, H, W). images: (N,) index into B. points: (N, K, 2) in pixels.
    Returns (N, K * C), zero outside the image.
    """
    _, channels, height, width = features.shape
    position = points / stride - 0.5
    steps = position.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])
    cells = position.floor()[:, :, None] + steps
    weights = (1 - (cells - position[:, :, None]).abs()).prod(dim=3)
    column, row = cells.long().unbind(dim=3)
    weights = weights * ((column >= 0) & (column < width) & (row >= 0) & (row < height))
    index = (images[:, None, None] * height + row.clamp(0, height - 1)) * width
    index = index + column.clamp(0, width - 1)
    table = features.permute(0, 2, 3, 1).reshape(-1, channels)
    samples = F.embedding_bag(
        index.view(-1, 4), table, per_sample_weights=weights.view(-1, 4), mode="sum"
    )
    return samples.view(len(points), points.shape[1] * channels)
