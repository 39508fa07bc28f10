"""Which weights a recipe changes, by which optimiser, and how fast."""

from collections import defaultdict

import torch
from timm.layers import DropPath
from timm.optim import Muon
from torch import nn

from rooftrace.engine.models.base import BuildingModel
from rooftrace.engine.models.recipe import Recipe

_WARM_UP_SHARE, _DECAY_SHARE = 0.03, 0.7
_SGD_WARM_UP_STEPS = 100


def prepare_layers(model: BuildingModel, recipe: Recipe) -> None:
    """Put `model` in training mode, with the recipe's frozen weights and stochastic depth."""
    backbone = [each for name, each in model.named_parameters() if ".backbone." in name]
    for parameter in backbone[: round(recipe.frozen_backbone * len(backbone))]:
        parameter.requires_grad_(False)
    for name, parameter in model.named_parameters():
        if _is_adapter(name) and not recipe.adapter_rate:
            parameter.requires_grad_(False)
    if recipe.skip_share:
        blocks = [each for each in model.modules() if hasattr(each, "drop_path")]
        for depth, block in enumerate(blocks, start=1):
            block.drop_path = DropPath(recipe.skip_share * depth / len(blocks))
    for module in model.train().modules():
        if recipe.freeze_statistics and isinstance(module, nn.BatchNorm2d):
            module.eval()
        # ConvNeXt's 7 × 7 filters are few, but their gradients cost a quarter of a CPU step.
        if model.device.type == "cpu" and _is_wide_depthwise(module):
            module.requires_grad_(False)


def _is_adapter(name: str) -> bool:
    return ".adapter_" in name


def _is_wide_depthwise(module: nn.Module) -> bool:
    return isinstance(module, nn.Conv2d) and module.groups > 1 and module.kernel_size[0] >= 7


def make_optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Each of its groups has a `peak` learning rate, for `set_learning_rates` to scale."""
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        rate = recipe.backbone_rate if ".backbone." in name else 1.0
        rate = recipe.adapter_rate if _is_adapter(name) else rate
        decay = recipe.weight_decay if parameter.ndim > 1 else 0.0
        groups[rate * recipe.learning_rate, decay, _is_adapter(name)].append(parameter)
    # Muon leaves a group with `use_fallback` to AdamW. Adapters are too thin to gain from it.
    settings = [
        {"params": parameters, "peak": peak, "weight_decay": decay, "use_fallback": thin}
        for (peak, decay, thin), parameters in groups.items()
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(settings, momentum=0.9)
    if recipe.optimiser == "muon":
        return Muon(settings, nesterov=True, betas=(0.9, 0.99))
    return torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)


def set_learning_rates(optimiser: torch.optim.Optimizer, share: float, steps: int) -> None:
    """For a run that has done `share` of its work in `steps`. SGD's rate does not decay."""
    if isinstance(optimiser, torch.optim.SGD):
        rate = min((steps + 1) / _SGD_WARM_UP_STEPS, 1)
    else:
        rate = min(share / _WARM_UP_SHARE + 0.02, 1, (1 - share) / _DECAY_SHARE + 0.01)
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * rate


@torch.no_grad()
def blend(model: nn.Module, other: nn.Module, share: float) -> None:
    """Move `model`'s weights `share` of the way to `other`'s."""
    for ours, theirs in zip(model.state_dict().values(), other.state_dict().values(), strict=True):
        if ours.is_floating_point():
            ours.lerp_(theirs, share)
