"""The fast form of a trunk, made from its one definition when a model is loaded."""

import copy
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from rooftrace.engine.device import low_precision
from rooftrace.engine.models.base import BuildingModel


def fused_trunk(model: BuildingModel) -> nn.Module:
    """A copy for inference: batch norms folded into their convolutions, in 16 bits if faster."""
    trunk = copy.deepcopy(model.trunk).eval().requires_grad_(False)
    # Only a plain chain is sure to use a convolution's output for nothing else. torch.fx could
    # tell for any module, but while it traces, it breaks the networks running on other threads.
    for chain in [module for module in trunk.modules() if type(module) is nn.Sequential]:
        for index, (conv, norm) in enumerate(pairwise(list(chain))):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                chain[index], chain[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    dtype = low_precision(model.device) or torch.float32
    return trunk.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
