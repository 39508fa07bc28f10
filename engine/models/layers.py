"""The layers that networks share."""

import timm
import torch
from torch import Tensor, nn


class Normalise(nn.Module):
    """RGB in 0-255 to ImageNet's standard scores, in the network's own number type."""

    scale: Tensor
    shift: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, spread = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])
        self.register_buffer("scale", 1 / spread, persistent=False)
        self.register_buffer("shift", -mean / spread, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        # Along whole rows: broadcasting over three channels would not be vectorised.
        pixels = images.permute(0, 2, 3, 1)
        rows = pixels.flatten(2).to(self.scale.dtype)
        shift, scale = (each.repeat(rows.shape[2] // 3) for each in (self.shift, self.scale))
        return torch.addcmul(shift, rows, scale).view(pixels.shape).permute(0, 3, 1, 2)


class Encoder(nn.Module):
    """A timm backbone: RGB in 0-255 to feature maps at strides 4, 8, 16 and 32.

    `folded` packs each 2 × 2 pixels into one cell of 12 channels, and gives strides 8, 16 and 32.
    """

    def __init__(self, name: str, pretrained: bool, folded: bool = False) -> None:
        super().__init__()
        self.folded, self.normalise = folded, Normalise()
        self.backbone = timm.create_model(
            name,
            pretrained=pretrained,
            features_only=True,
            in_chans=12 if folded else 3,
            out_indices=(-4, -3, -2) if folded else (-4, -3, -2, -1),
        )
        self.channels: list[int] = self.backbone.feature_info.channels()  # type: ignore[union-attr, operator]

    def forward(self, images: Tensor) -> list[Tensor]:
        return self.backbone(self.normalise(_fold(images) if self.folded else images))


def _fold(images: Tensor) -> Tensor:
    # Each pixel's RGB stays together, which is how timm spreads a first layer's weights.
    rows = images.permute(0, 2, 3, 1).flatten(2).unflatten(2, (-1, 6))
    return torch.cat([rows[:, 0::2], rows[:, 1::2]], dim=3).permute(0, 3, 1, 2)


def unfold(cells: Tensor) -> Tensor:
    """(B, 4 C, H, W) to (B, C, 2 H, 2 W). Unlike pixel shuffle, it moves whole runs of channels."""
    rows = cells.permute(0, 2, 3, 1).unflatten(3, (2, -1)).transpose(2, 3).flatten(1, 2)
    return rows.unflatten(3, (2, -1)).flatten(2, 3).permute(0, 3, 1, 2)


def conv_block(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    """A convolution that keeps the height and width, a batch norm and a ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Context(nn.Module):
    """Widens the view of a level at stride 32 by 128 px each way, for roofs with no edge near.

    It starts by changing nothing, so it can be added to a trained network.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        last_norm = nn.BatchNorm2d(width)
        nn.init.zeros_(last_norm.weight)
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=2, dilation=2, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=2, dilation=2, bias=False),
            last_norm,
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


def initialise_as_he(*modules: nn.Module, outputs: tuple[nn.Module, ...] = ()) -> None:
    """`outputs` start at a hundredth: their first errors would kill the ReLUs before them."""
    for layer in (each for module in modules for each in module.modules()):
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            layer.weight.data *= 0.01 if layer in outputs else 1
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
