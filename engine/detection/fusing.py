"""The fast form of a trunk, made from its one definition when a model is loaded."""

import copy
from itertools import pairwise
from typing import Any

import torch
from timm.layers import GELU, LayerNorm2d, Mlp
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from rooftrace.engine.device import low_precision
from rooftrace.engine.models.base import BuildingModel

_ACTIVATIONS: dict[type, str] = {nn.ReLU: "relu", GELU: "gelu"}


def fused_trunk(model: BuildingModel) -> nn.Module:
    """A copy for inference: layers folded into their convolutions, in 16 bits if faster."""
    trunk = copy.deepcopy(model.trunk).eval().requires_grad_(False)
    # Only a plain chain is sure to use a convolution's output for nothing else. torch.fx could
    # tell for any module, but while it traces, it breaks the networks running on other threads.
    chains = [module for module in trunk.modules() if type(module) in (nn.Sequential, Mlp)]
    for chain in chains:
        for (name, conv), (following, norm) in _neighbours(chain):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(chain, name, fuse_conv_bn_eval(conv, norm))
                setattr(chain, following, nn.Identity())
    for block in trunk.modules():
        if isinstance(block, ConvNeXtBlock) and block.gamma is not None:
            for weights in block.mlp.fc2.parameters():
                weights.mul_(block.gamma.view(-1, *[1] * (weights.ndim - 1)))
            block.gamma = None
    dtype = low_precision(model.device) or torch.float32
    trunk.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if model.device.type == "cpu" and torch.backends.mkldnn.is_available():
        _use_cpu_kernels(trunk, chains)
    return trunk


def _neighbours(chain: nn.Module) -> list[tuple[Any, Any]]:
    # Not named_children, which skips a layer that is used twice.
    layers = [each for each in chain._modules.items() if type(each[1]) is not nn.Identity]
    return list(pairwise(layers))


def _use_cpu_kernels(trunk: nn.Module, chains: list[nn.Module]) -> None:
    for name, layer in list(trunk.named_modules()):
        if type(layer) is nn.Conv2d and layer.padding_mode == "zeros":
            trunk.set_submodule(name, _OneDnnConv(layer))
        elif type(layer) is LayerNorm2d and layer.normalized_shape[0] % 32:
            trunk.set_submodule(name, _Float32Norm(layer))
    for chain in chains:
        for (_, conv), (following, activation) in _neighbours(chain):
            if isinstance(conv, _OneDnnConv) and type(activation) in _ACTIVATIONS:
                conv.activation = _ACTIVATIONS[type(activation)]
                setattr(chain, following, nn.Identity())


class _OneDnnConv(nn.Module):
    """A convolution and its activation in the one kernel that `torch.compile` would call.

    Left to choose, PyTorch takes twice as long over a 1 × 1 convolution on one core.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv, self.activation = conv, "none"

    def forward(self, cells: Tensor) -> Tensor:
        conv = self.conv
        shape = (conv.padding, conv.stride, conv.dilation, conv.groups)
        return torch.ops.mkldnn._convolution_pointwise(
            cells, conv.weight, conv.bias, *shape, self.activation, [], "none"
        )


class _Float32Norm(nn.Module):
    """The 16-bit layer norm is slow on channels that do not fill whole vectors."""

    def __init__(self, norm: nn.Module) -> None:
        super().__init__()
        self.norm = norm.float()

    def forward(self, cells: Tensor) -> Tensor:
        return self.norm(cells.float()).to(cells.dtype)
