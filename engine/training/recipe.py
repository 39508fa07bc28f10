"""Training settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    #: The backbone's learning rate, as a share of the rest's.
    backbone_rate: float
    #: How far light, sharpness and scale vary: 0 is not at all, 1 is across cameras and places.
    augmentation: float
    #: (crops, side in pixels) of successive batches on a CPU. A GPU takes four times the crops.
    batches: tuple[tuple[int, int], ...]
    weight_decay: float = 0.05
    freeze_statistics: bool = False
    #: The share of the backbone's weight tensors, counted from the input, that stay as they are.
    frozen_backbone: float = 0.0
    #: The share of the starting weights mixed back into the result.
    parent_share: float = 0.0


# Large crops now and then show whole sheds, and the wide context that detection windows have.
GENERAL = Recipe(1.5e-3, 0.4, 1.0, ((8, 192), (8, 192), (4, 320)))
FINE_TUNE = Recipe(
    4e-4,
    0.4,
    0.5,
    ((4, 192), (4, 192), (2, 288)),
    weight_decay=0.0,
    freeze_statistics=True,
    parent_share=0.25,
)
