"""What a checkpoint must say for its network to be rebuilt and used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelConfig:
    architecture: str
    backbone: str = "convnext_atto.d2_in1k"
    #: Channels of the finest decoder level.
    width: int = 64
    #: Metres per pixel that imagery is resampled to.
    gsd: float = 0.3
    #: The default least score of a building.
    threshold: float = 0.5
