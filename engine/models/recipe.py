"""Training settings."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    #: The backbone's learning rate, as a share of the rest's.
    backbone_rate: float
    #: How far light and sharpness vary: 0 is not at all, 1 is across cameras and places.
    augmentation: float
    #: The same for scale.
    rescaling: float
    #: (crops, side in pixels) of successive batches on a CPU.
    batches: tuple[tuple[int, int], ...]
    weight_decay: float = 0.05
    freeze_statistics: bool = False
    #: The share of the backbone's weight tensors, counted from the input, that stay as they are.
    frozen_backbone: float = 0.0
    #: How often a crop skips the backbone's last block (stochastic depth). Earlier ones, less.
    skip_share: float = 0.0
    #: The share of the starting weights mixed back into the result.
    parent_share: float = 0.0
    #: The share of crops that get another crop's roofs pasted in.
    paste_share: float = 0.0
    #: An outline that fills less of its convex hull does not teach where one roof ends. It may
    #: be touching roofs, merged in labels that were traced from masks.
    least_solidity: float = 0.0
    #: A GPU takes this many times the crops.
    gpu_factor: int = 4
    #: SGD keeps a fixed rate. The others warm up and decay.
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    #: How many batches go into one change of the weights.
    accumulate: int = 1
    most_gradient: float = 5.0
    #: Above zero, crops are upright windows this far apart, not turned and placed at random.
    window_stride: int = 0


# Large crops now and then show whole sheds, and the wide context that detection windows have.
GENERAL = Recipe(
    2e-3,
    0.3,
    1.0,
    1.0,
    ((8, 192), (8, 192), (4, 320)),
    weight_decay=0.2,
    skip_share=0.25,
    paste_share=0.4,
    least_solidity=0.8,
    optimiser="muon",
    accumulate=3,
)
FINE_TUNE = Recipe(
    4e-4,
    0.4,
    0.5,
    0.5,
    ((4, 192), (4, 192), (2, 288)),
    weight_decay=0.0,
    freeze_statistics=True,
    parent_share=0.25,
)
