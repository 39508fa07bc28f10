"""Asking a network for the same answer after a small shift, a flip or a quarter turn."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from rooftrace.engine.models.batch import Evidence

_MOST_SHIFT = 15
# A shift wraps pixels round the edge, so the answers there cannot agree.
_MARGIN = 32
_WEIGHT = 5.0


@dataclass(frozen=True)
class Motion:
    """A way to move square (B, C, S, S) pictures, and to move them back."""

    shift: tuple[int, int]
    flipped_axes: tuple[int, ...]
    transposed: bool

    @classmethod
    def at_random(cls) -> "Motion":
        """Drawn from PyTorch's generator."""
        down, across = torch.randint(_MOST_SHIFT + 1, (2,)).tolist()
        *flips, transposed = (torch.rand(3) < 0.3).tolist()
        axes = tuple(axis for axis, flipped in zip((2, 3), flips, strict=True) if flipped)
        return cls((down, across), axes, transposed)

    def apply(self, pictures: Tensor) -> Tensor:
        """The pictures, moved."""
        pictures = pictures.roll(self.shift, (2, 3)).flip(self.flipped_axes)
        return pictures.mT if self.transposed else pictures

    def undo(self, pictures: Tensor) -> Tensor:
        """The inverse of `apply`."""
        pictures = pictures.mT if self.transposed else pictures
        return pictures.flip(self.flipped_axes).roll((-self.shift[0], -self.shift[1]), (2, 3))


def consistency_loss(plain: Evidence, moved: Evidence, motion: Motion) -> Tensor:
    """`moved` is the answer for the same pictures as `plain`, after `motion`."""
    inner = (..., slice(_MARGIN, -_MARGIN), slice(_MARGIN, -_MARGIN))
    first, second = _probabilities(plain)[inner], motion.undo(_probabilities(moved))[inner]
    # Relative to the answers' size, so that saying less is no way to agree more.
    differences = (first - second).square().sum(dim=(0, 2, 3))
    sizes = (first.square() + second.square()).sum(dim=(0, 2, 3))
    return _WEIGHT * (differences / (sizes + 500)).mean()


def _probabilities(evidence: Evidence) -> Tensor:
    maps = evidence.maps.sigmoid()
    if evidence.proposals is None:
        return maps
    centres = F.interpolate(evidence.proposals[:, :1].sigmoid(), maps.shape[2:], mode="bilinear")
    return torch.cat([maps, centres], dim=1)
