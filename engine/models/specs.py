"""The table of models, and the roles by which the app asks for them."""

from dataclasses import replace

from rooftrace.engine.models.baselines.specs import BASELINES
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.recipe import GENERAL
from rooftrace.engine.models.spec import ModelSpec

_FOOTPRINTS = ModelSpec(
    ModelConfig("footprints", detail=1.2),
    "Footprints",
    "footprints:Footprints",
    GENERAL,
    shipped=True,
)
_TQR = ModelSpec(ModelConfig("tqr", detail=1.2), "TQR-Net", "tqr:TqrNet", GENERAL, shipped=True)
_UNET = ModelSpec(ModelConfig("unet", detail=1.2), "U-net", "unet:UNet", GENERAL, shipped=True)
_TQR_FAST = ModelSpec(
    ModelConfig("tqr-fast"),
    "Fast TQR-Net",
    "tqr:FastTqrNet",
    # Too small to learn its training ground by heart, so it is held back less.
    replace(
        GENERAL,
        batches=((4, 256), (4, 256), (2, 384)),
        backbone_rate=0.6,
        weight_decay=0.05,
        skip_share=0.0,
        paste_share=0.2,
    ),
    shipped=True,
)

SPECS = {spec.name: spec for spec in (_FOOTPRINTS, _TQR, _UNET, _TQR_FAST, *BASELINES)}

#: What detects, suggests, fits and exports unless the user names another.
DEFAULT_MODEL = _FOOTPRINTS.name
#: The pair that Compare opens on, and whose disagreement orders the review queue.
OUTLINE_MODEL, MASK_MODEL = _TQR.name, _UNET.name

#: What `train --fresh` can build.
PRESETS = {
    name: config
    for spec in SPECS.values()
    for name, config in (spec.sizes or {spec.name: spec.config}).items()
}
