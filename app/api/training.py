"""Training a model on labelled imagery."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rooftrace.app.api.lookup import PathIn, find_model
from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.specs import PRESETS, SPECS
from rooftrace.engine.runtime.errors import RooftraceError

if TYPE_CHECKING:
    from rooftrace.engine.training.loop import Progress


def train(
    datasets: PathIn | Sequence[PathIn],
    model: PathIn = "tqr",
    *,
    minutes: float,
    out: PathIn,
    fresh: bool = False,
    general: bool = False,
    backbone: str | None = None,
    width: int | None = None,
    teacher: PathIn = "tqr",
    gsd: float | None = None,
    compile: bool = False,
    device: str = "auto",
    workspace: PathIn | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Fine-tune `model`, or with `fresh` train its like from ImageNet weights. Returns the history.

    `general` goes on with a fresh model's recipe, for many places and hours.
    A run that is stopped resumes when it is called again with the same arguments.
    """
    out, general = Path(out), general or fresh
    if not 0 < minutes < math.inf:
        raise RooftraceError("Give a number of minutes above zero.")
    if out.suffix != ".safetensors" or out.is_dir():
        raise RooftraceError(f"{out} must be a file name that ends in .safetensors.")
    folders = [datasets] if isinstance(datasets, str | PathLike) else datasets
    samples = [sample for folder in folders for sample in read_dataset(Path(folder), gsd)]
    config = _config_to_train(model, fresh, backbone, width, workspace)
    from rooftrace.engine.models.checkpoint import build_model, load_model, save_model
    from rooftrace.engine.runtime.device import choose_device
    from rooftrace.engine.training.distil import student_of
    from rooftrace.engine.training.run import train_model

    processor, tutor = choose_device(device), None
    lineage: dict[str, Any] = {}
    if general and config.architecture == "tqr-fast":
        tutor = load_model(find_model(teacher, workspace), processor)
        if tutor.config.architecture != "tqr":
            raise RooftraceError("The teacher must be tqr, or a version trained from it.")
        lineage = {"parent": Path(teacher).stem}
    if fresh:
        network = student_of(tutor) if tutor else build_model(config, pretrained=True)
    else:
        start = find_model(model, workspace)
        network, card = load_model(start), read_card(start)
        # Going on is more of the same training; adapting makes a child.
        more = {"parent": card.history.get("parent"), "earlier_runs": card.runs}
        lineage = more if general else {"parent": Path(model).stem}
    state = out.with_name(out.name + ".resume")
    recipe = (
        SPECS[config.architecture].recipe if general else SPECS[config.architecture].fine_tuning
    )
    trained, history = train_model(
        network.to(processor), samples, recipe, minutes, on_progress, state, compile, tutor
    )
    save_model(trained, out, history | lineage)
    state.unlink(missing_ok=True)
    return history | lineage


def _config_to_train(
    model: PathIn, fresh: bool, backbone: str | None, width: int | None, workspace: PathIn | None
) -> ModelConfig:
    preset = PRESETS.get(str(model)) if fresh else None
    config = preset or read_card(find_model(model, workspace)).config
    if (backbone or width) and not fresh:
        raise RooftraceError(
            "A backbone or width can be chosen only for a fresh model. Add --fresh."
        )
    if (backbone or width) and config.architecture == "tqr-fast":
        raise RooftraceError("tqr-fast takes its backbone and width from its --teacher.")
    return replace(config, backbone=backbone or config.backbone, width=width or config.width)
