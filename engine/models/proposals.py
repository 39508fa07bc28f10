"""TQR-Net's proposal stage: the peaks of a centre map, with a box for every cell."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss

from rooftrace.engine.models.quad_coding import bounding_boxes, quad_axes

STRIDE = 4
_TYPICAL_REACH = 14.0


def cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    """(height * width, 2) x, y in pixels, row by row."""
    rows, columns = torch.meshgrid(
        torch.arange(height, device=device), torch.arange(width, device=device), indexing="ij"
    )
    return (torch.stack([columns, rows], dim=2).view(-1, 2) + 0.5) * STRIDE


def boxes_at(dense: Tensor, cells: Tensor) -> Tensor:
    """The boxes that flat `cells` propose. `dense` is (5, H, W): centre logit, four reaches."""
    rows, columns = cells // dense.shape[2], cells % dense.shape[2]
    centres = (torch.stack([columns, rows], dim=1) + 0.5) * STRIDE
    reach = dense[1:, rows, columns].T.float().clamp(max=4).exp() * _TYPICAL_REACH
    return torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], dim=1)


def peaks(dense: Tensor, least: float) -> tuple[Tensor, Tensor]:
    """Flat cells where the centre map peaks above `least`, and its value there, best first."""
    heat = dense[0].detach().float().contiguous().sigmoid()
    # A 3 × 3 max-pool, which takes ten times as long on a CPU.
    top = F.pad(heat, (1, 1, 1, 1))
    top = top[:-2].maximum(top[1:-1]).maximum(top[2:])
    top = top[:, :-2].maximum(top[:, 1:-1]).maximum(top[:, 2:])
    cells = ((heat == top) & (heat > least)).flatten().nonzero()[:, 0]
    scores, order = heat.flatten()[cells].sort(descending=True)
    return cells[order], scores


def centre_targets(quads: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell, the highest of the Gaussians shaped like the quads, and whose it is."""
    axes = quad_axes(quads)
    lengths = axes.norm(dim=2, keepdim=True).clamp(min=1e-3)
    spread = (0.17 * lengths).clamp(2.0, 16.0)
    local = (axes / lengths / spread) @ (centres.T[None] - quads.mean(dim=1)[:, :, None])
    distance = local.square().sum(dim=1)
    nearest, owner = (distance - distance.amin(dim=1, keepdim=True)).min(dim=0)
    return (-nearest.clamp(max=40) / 2).exp(), owner


def proposal_losses(dense: Tensor, quads: list[Tensor], known: Tensor) -> tuple[Tensor, Tensor]:
    """Quality focal loss on the centre map, and GIoU loss on the boxes near each centre."""
    centres = cell_centres(dense.shape[2], dense.shape[3], dense.device)
    heat = dense.new_zeros(len(dense), len(centres))
    box_loss, box_weight = dense.new_zeros(()), dense.new_zeros(())
    for index, (image, truth) in enumerate(zip(dense.unbind(), quads, strict=True)):
        if len(truth) == 0:
            continue
        heat[index], owner = centre_targets(truth, centres)
        cells = (heat[index] > 0.1).nonzero()[:, 0]
        owner, weight = owner[cells], heat[index, cells]
        # A shed covers many cells; the root keeps it from drowning out the huts.
        weight = weight / weight.new_zeros(len(truth)).index_add(0, owner, weight)[owner] ** 0.7
        errors = generalized_box_iou_loss(boxes_at(image, cells), bounding_boxes(truth)[owner])
        box_loss, box_weight = box_loss + (errors * weight).sum(), box_weight + weight.sum()
    logits = dense[:, 0].flatten(1)
    focus = (logits.sigmoid() - heat).square() * F.avg_pool2d(known, STRIDE).flatten(1)
    entropy = F.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    return (entropy * focus).sum() / heat.sum().clamp(min=100), box_loss / box_weight.clamp(min=8)
