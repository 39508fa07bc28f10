"""TQR-Net's proposal stage: the peaks of a centre map, with a box for every cell."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss

from rooftrace.engine.models.quad_coding import bounding_boxes, quad_axes

STRIDE = 4
_TYPICAL_REACH = 14.0
# The widest Gaussian on the centre map, in pixels, and how many cells it reaches each way.
_MOST_SPREAD, _BUMP_REACH = 16.0, 12


def cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    """(height * width, 2) x, y in pixels, row by row."""
    rows, columns = torch.meshgrid(
        torch.arange(height, device=device), torch.arange(width, device=device), indexing="ij"
    )
    return (torch.stack([columns, rows], dim=2).view(-1, 2) + 0.5) * STRIDE


def boxes_at(dense: Tensor, cells: Tensor) -> Tensor:
    """The (N, 4) boxes that flat `cells` propose. `dense` is (5, H, W): a logit, four reaches."""
    return boxes_in_batch(dense[None], torch.zeros_like(cells), cells)


def boxes_in_batch(dense: Tensor, images: Tensor, cells: Tensor) -> Tensor:
    """Like `boxes_at` for (B, 5, H, W), where `images` says which image each cell is in."""
    rows, columns = cells // dense.shape[3], cells % dense.shape[3]
    centres = (torch.stack([columns, rows], dim=1) + 0.5) * STRIDE
    reach = dense[images, 1:, rows, columns].float().clamp(max=4).exp() * _TYPICAL_REACH
    return torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], dim=1)


def is_peak(heat: Tensor) -> Tensor:
    """True where no neighbour in (..., H, W) is higher."""
    # A 3 × 3 max-pool, which takes ten times as long on a CPU.
    top = F.pad(heat, (1, 1, 1, 1))
    top = top[..., :-2, :].maximum(top[..., 1:-1, :]).maximum(top[..., 2:, :])
    top = top[..., :-2].maximum(top[..., 1:-1]).maximum(top[..., 2:])
    return heat == top


def peaks(dense: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """Flat cells where the centre map peaks above `least`, and its value there, best first."""
    heat = dense[0].detach().float().contiguous().sigmoid()
    cells = (is_peak(heat) & (heat > least)).flatten().nonzero()[:, 0]
    scores, order = heat.flatten()[cells].sort(descending=True)
    return cells[order], scores


def centre_bumps(quads: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """For each of N quads, a Gaussian of its shape that peaks at 1, on the K cells around it.

    Returns the flat cells and the Gaussian's values there, both (N, K).
    """
    middles = quads.mean(dim=1)
    steps = torch.arange(-_BUMP_REACH, _BUMP_REACH + 1, device=quads.device)
    around = (middles / STRIDE).long()[:, None] + torch.cartesian_prod(steps, steps)
    columns, rows = around[..., 0].clamp(0, width - 1), around[..., 1].clamp(0, height - 1)
    inside = (columns == around[..., 0]) & (rows == around[..., 1])
    axes = quad_axes(quads)
    lengths = axes.norm(dim=2, keepdim=True).clamp(min=1e-3)
    spread = (0.17 * lengths).clamp(2.0, _MOST_SPREAD)
    offsets = (around + 0.5) * STRIDE - middles[:, None]
    distance = (offsets @ (axes / lengths / spread).mT).square().sum(dim=2)
    distance = distance.masked_fill(~inside, 1e6)
    bumps = ((distance.amin(dim=1, keepdim=True) - distance) / 2).exp()
    return rows * width + columns, bumps * inside


def proposal_losses(dense: Tensor, quads: list[Tensor], known: Tensor) -> tuple[Tensor, Tensor]:
    """Quality focal loss on the centre map, and GIoU loss on the boxes near each centre.

    dense: (B, 5, H/4, W/4). quads: each image's (N, 4, 2). known: (B, 1, H, W).
    """
    count, _, height, width = dense.shape
    truth = torch.cat(quads)
    images = torch.repeat_interleave(torch.tensor([len(each) for each in quads])).to(dense.device)
    cells, bumps = centre_bumps(truth, height, width)
    in_batch = images[:, None] * (height * width) + cells
    heat = dense.new_zeros(count * height * width)
    heat.scatter_reduce_(0, in_batch.flatten(), bumps.flatten(), "amax")
    weights = bumps * ((bumps > 0.1) & (bumps == heat[in_batch]))
    # A shed covers many cells; the root keeps it from drowning out the huts.
    weights = weights / weights.sum(dim=1, keepdim=True).clamp(min=0.1) ** 0.7
    owners, places = weights.nonzero().T
    boxes = boxes_in_batch(dense, images[owners], cells[owners, places])
    errors = generalized_box_iou_loss(boxes, bounding_boxes(truth)[owners])
    box_loss = (errors * weights[owners, places]).sum() / weights.sum().clamp(min=8)
    known_cells = F.avg_pool2d(known, STRIDE)[:, 0]
    return centre_loss(dense[:, 0], heat.view(count, height, width), known_cells), box_loss


def centre_loss(logits: Tensor, heat: Tensor, known: Tensor) -> Tensor:
    """Quality focal loss of a centre map's logits against `heat`. All are (B, H, W)."""
    focus = (logits.sigmoid() - heat).square() * known
    entropy = F.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    return (entropy * focus).sum() / heat.sum().clamp(min=100)
