"""What a checkpoint must say for its network to be rebuilt."""

from dataclasses import dataclass

#: The side of the patch classifier's input.
PATCH = 18
#: How far neighbouring windows overlap, unless a model needs less.
OVERLAP = 128


@dataclass(frozen=True)
class ModelConfig:
    """Stored in each checkpoint. A new field's default must describe the older ones."""

    architecture: str
    #: A timm model's name. Empty for the architectures that have no backbone.
    backbone: str = "convnext_atto.d2_in1k"
    #: Channels of the finest level.
    width: int = 64
    #: Metres per pixel that imagery is resampled to.
    gsd: float = 0.3
    #: The default least score of a building.
    threshold: float = 0.5
    #: Imagery finer than `gsd` keeps up to this many times the pixels a side, for small roofs.
    detail: float = 1.0
    #: Whether the coarsest level has the extra layers that widen its view.
    context: bool = False
    #: The name of a foundation encoder that works beside the backbone, or empty.
    foundation: str = ""

    def gsd_for(self, imagery_gsd: float) -> float:
        """The metres per pixel at which the network sees such imagery."""
        return min(max(imagery_gsd, self.gsd / self.detail), self.gsd)
