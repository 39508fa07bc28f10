"""What a checkpoint must say for its network to be rebuilt, and the networks known by name."""

from dataclasses import dataclass

#: The side of the patch classifier's input.
PATCH = 18
#: How far neighbouring windows overlap, unless a model needs less.
OVERLAP = 128


@dataclass(frozen=True)
class ModelConfig:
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

    def gsd_for(self, imagery_gsd: float) -> float:
        """The metres per pixel at which the network sees such imagery."""
        return min(max(imagery_gsd, self.gsd / self.detail), self.gsd)


TITLES = {
    "tqr": "TQR-Net",
    "unet": "U-net",
    "tqr-fast": "Fast TQR-Net",
    "pcm": "PCM",
    "tqr-paper": "Published TQR-Net",
    "unet-paper": "Published U-net",
    "mask-rcnn": "Mask R-CNN",
    "faster-rcnn": "Faster R-CNN",
}

_PAPER_BACKBONES = {"r101": "resnet101.tv_in1k", "x101": "resnext101_32x8d.tv_in1k"}
_REGION_MODELS = {"tqr": "tqr-paper", "mask-rcnn": "mask-rcnn", "faster-rcnn": "faster-rcnn"}

#: What `train --fresh` can build.
PRESETS = {
    **{name: ModelConfig(name, detail=1.2) for name in ("tqr", "unet")},
    "tqr-fast": ModelConfig("tqr-fast"),
    "pcm": ModelConfig("pcm", "", 6),
    "unet-paper": ModelConfig("unet-paper", ""),
    **{
        f"{name}-{size}": ModelConfig(architecture, backbone, 256)
        for name, architecture in _REGION_MODELS.items()
        for size, backbone in _PAPER_BACKBONES.items()
    },
}
