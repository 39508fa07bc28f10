"""The five training runs behind both papers' comparisons."""

from dataclasses import dataclass, replace
from pathlib import Path

from rooftrace.engine.imagery.dataset import Sample, count_buildings
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.specs import PRESETS
from rooftrace.engine.runtime.errors import RooftraceError


@dataclass(frozen=True)
class PaperRun:
    preset: str
    config: ModelConfig
    weights: Path


def paper_runs(folder: Path, backbone: str | None, width: int | None) -> list[PaperRun]:
    """The region models share `backbone` and `width`. U-net's width keeps its published ratio."""
    full = PRESETS["tqr-r101"]
    backbone, width = backbone or full.backbone, width or full.width
    configs = {
        name: replace(PRESETS[name], backbone=backbone, width=width)
        for name in ("tqr-r101", "mask-rcnn-r101", "faster-rcnn-r101")
    }
    configs["unet-paper"] = replace(PRESETS["unet-paper"], width=max(width // 4, 2))
    configs["pcm"] = PRESETS["pcm"]
    return [
        PaperRun(name, config, folder / f"{config.architecture}.safetensors")
        for name, config in configs.items()
    ]


def is_trained(run: PaperRun, minutes: float, samples: list[Sample]) -> bool:
    if not run.weights.exists():
        return False
    card = read_card(run.weights)
    if (
        replace(card.config, threshold=run.config.threshold) != run.config
        or card.history.get("budget_seconds") != minutes * 60
        or card.history.get("buildings") != count_buildings(samples)
    ):
        raise RooftraceError(f"{run.weights} comes from other data or settings. Use a new folder.")
    return True
