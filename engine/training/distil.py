"""Teaching a fast TQR-Net from a trained one."""

from dataclasses import replace

from torch import Tensor

from rooftrace.engine.models.base import BuildingModel
from rooftrace.engine.models.checkpoint import build_model

_WEIGHT = 3.0


def student_of(teacher: BuildingModel) -> BuildingModel:
    """A fast TQR-Net that starts as `teacher` would be on imagery of half the resolution."""
    student = build_model(replace(teacher.config, architecture="tqr-fast", detail=1.0))
    inherited = teacher.state_dict()
    for name, own in student.state_dict().items():
        weights = inherited[name]
        if name.startswith("trunk.outputs."):
            weights = weights.repeat(4, *[1] * (weights.ndim - 1))
        elif weights.shape != own.shape:
            weights = weights.repeat(1, 4, 1, 1) / 4  # The first layer, which takes 2 × 2 pixels.
        own.copy_(weights)
    return student


def imitation_loss(output: Tensor, wanted: Tensor) -> Tensor:
    """How far a trunk's (B, C, H, W) output is from its teacher's, each channel counting alike."""
    wanted = wanted.float()
    errors = (output.float() - wanted).square().mean(dim=(0, 2, 3))
    return _WEIGHT * (errors / (wanted.var(dim=(0, 2, 3)) + 0.01)).mean()
