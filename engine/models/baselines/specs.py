"""The papers' models, with the published sizes and training settings."""

from dataclasses import replace

from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.recipe import FINE_TUNE, Recipe
from rooftrace.engine.models.spec import ModelSpec

_REGION_BACKBONES = {"r101": "resnet101.tv_in1k", "x101": "resnext101_32x8d.tv_in1k"}
_REGION_RECIPE = Recipe(
    0.002,
    1.0,
    0.5,
    0.5,
    ((3, 512),),
    weight_decay=1e-4,
    freeze_statistics=True,
    gpu_factor=1,
    optimiser="sgd",
    most_gradient=35,
)
_UNET_RECIPE = Recipe(5e-4, 1.0, 0.0, 0.0, ((1, 572),), weight_decay=0.0, window_stride=150)


def _region_model(name: str, short_name: str, title: str, network: str) -> ModelSpec:
    sizes = {
        f"{short_name}-{size}": ModelConfig(name, backbone, 256)
        for size, backbone in _REGION_BACKBONES.items()
    }
    return ModelSpec(sizes[f"{short_name}-r101"], title, network, _REGION_RECIPE, sizes=sizes)


BASELINES = (
    ModelSpec(
        ModelConfig("pcm", "", 6),
        "PCM",
        "baselines.pcm:Pcm",
        replace(_UNET_RECIPE, learning_rate=3e-3, batches=((16, 90),), window_stride=18),
        shipped=True,
        classifies_patches=True,
    ),
    ModelSpec(
        ModelConfig("unet-paper", ""),
        "Published U-net",
        "baselines.unet_paper:PaperUNet",
        _UNET_RECIPE,
        fine_tuning=replace(FINE_TUNE, batches=_UNET_RECIPE.batches),
    ),
    _region_model("tqr-paper", "tqr", "Published TQR-Net", "baselines.tqr_paper:PaperTqrNet"),
    _region_model("mask-rcnn", "mask-rcnn", "Mask R-CNN", "baselines.mask_rcnn:MaskRcnn"),
    _region_model("faster-rcnn", "faster-rcnn", "Faster R-CNN", "baselines.rcnn:FasterRcnn"),
)
