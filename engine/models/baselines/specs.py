"""The papers' models, with the published sizes and training settings."""

from dataclasses import replace

from rooftrace.engine.models.config import PATCH, ModelConfig
from rooftrace.engine.models.recipe import FINE_TUNE, Recipe
from rooftrace.engine.models.spec import ModelSpec

_REGION_BACKBONES = {"r101": "resnet101.tv_in1k", "x101": "resnext101_32x8d.tv_in1k"}
_REGION_RECIPE = Recipe(
    learning_rate=0.002,
    backbone_rate=1.0,
    augmentation=0.5,
    rescaling=0.5,
    batches=((3, 512),),
    weight_decay=1e-4,
    freeze_statistics=True,
    gpu_factor=1,
    optimiser="sgd",
    most_gradient=35,
)
_UNET_RECIPE = Recipe(
    learning_rate=2e-4,
    backbone_rate=1.0,
    augmentation=0.0,
    rescaling=0.0,
    batches=((1, 572),),
    weight_decay=0.0,
    window_stride=150,
)


def _region_model(name: str, short_name: str, title: str, network: str) -> ModelSpec:
    sizes = {
        f"{short_name}-{size}": ModelConfig(name, backbone, 256)
        for size, backbone in _REGION_BACKBONES.items()
    }
    return ModelSpec(sizes[f"{short_name}-r101"], title, network, _REGION_RECIPE, sizes=sizes)


PCM = ModelSpec(
    ModelConfig("pcm", "", 6),
    "PCM",
    "baselines.pcm:Pcm",
    replace(_UNET_RECIPE, learning_rate=3e-3, batches=((16, 90),), window_stride=PATCH),
    shipped=True,
    classifies_patches=True,
)
PAPER_UNET = ModelSpec(
    ModelConfig("unet-paper", ""),
    "Published U-net",
    "baselines.unet_paper:PaperUNet",
    _UNET_RECIPE,
    fine_tuning=replace(FINE_TUNE, batches=_UNET_RECIPE.batches),
)
PAPER_TQR = _region_model(
    "tqr-paper", "tqr", "Published TQR-Net", "baselines.tqr_paper:PaperTqrNet"
)
MASK_RCNN = _region_model("mask-rcnn", "mask-rcnn", "Mask R-CNN", "baselines.mask_rcnn:MaskRcnn")
FASTER_RCNN = _region_model(
    "faster-rcnn", "faster-rcnn", "Faster R-CNN", "baselines.rcnn:FasterRcnn"
)

REGION_MODELS = (PAPER_TQR, MASK_RCNN, FASTER_RCNN)
BASELINES = (PCM, PAPER_UNET, *REGION_MODELS)


def paper_configs(backbone: str | None = None, width: int | None = None) -> dict[str, ModelConfig]:
    """The five models by name, at the published sizes unless `backbone` or `width` is given.

    The region models share both. U-net's width keeps its published ratio to theirs.
    """
    backbone, width = backbone or PAPER_TQR.config.backbone, width or PAPER_TQR.config.width
    configs = [replace(spec.config, backbone=backbone, width=width) for spec in REGION_MODELS]
    configs += [replace(PAPER_UNET.config, width=max(width // 4, 2)), PCM.config]
    return {config.architecture: config for config in configs}
