"""Training a model on labelled imagery."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rooftrace.annotations.exchange.datasets import read_any_dataset
from rooftrace.app.api.lookup import PathIn, find_model
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.specs import DEFAULT_MODEL, PRESETS, SPECS
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import check_output

if TYPE_CHECKING:
    from rooftrace.engine.training.progress import Progress


def train(
    datasets: PathIn | Sequence[PathIn],
    model: PathIn = DEFAULT_MODEL,
    *,
    out: PathIn,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    fresh: bool = False,
    general: bool = False,
    backbone: str | None = None,
    width: int | None = None,
    teacher: PathIn | None = None,
    gsd: float | None = None,
    classes: Sequence[str] = (),
    compile: bool = False,
    device: str = "auto",
    workspace: PathIn | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Fine-tune `model`, or with `fresh` train its like from ImageNet weights. Returns the history.

    It stops after `minutes` or `steps`, whichever comes first. With `steps` alone, the same `seed`
    repeats a run. `general` goes on with a fresh model's recipe, for many places and hours.
    A run that is stopped resumes when it is called again with the same arguments.
    """
    out = Path(out)
    _check_budget(minutes, steps, seed)
    if out.suffix != ".safetensors" or out.is_dir():
        raise RooftraceError(f"{out} must be a file name that ends in .safetensors.")
    if (backbone or width) and not fresh:
        raise RooftraceError(
            "A backbone or width can be chosen only for a fresh model. Add --fresh."
        )
    start: Path | ModelConfig
    if fresh:
        start = config = _fresh_config(model, backbone, width, workspace)
    else:
        start = find_model(model, workspace)
        config = read_card(start).config
    if fresh or general:
        teacher = teacher or SPECS[config.architecture].teacher
    teacher_path = find_model(teacher, workspace) if teacher else None
    check_output(out, overwrite, [each for each in (start, teacher_path) if isinstance(each, Path)])
    folders = [datasets] if isinstance(datasets, str | PathLike) else datasets
    samples = [
        sample for folder in folders for sample in read_any_dataset(Path(folder), gsd, classes)
    ]
    # Only now, so that bad input is refused before the seconds that PyTorch takes to load.
    from rooftrace.engine.training.run import TrainingRun, train_checkpoint

    run = TrainingRun(
        start,
        samples,
        minutes,
        steps,
        seed,
        general,
        teacher_path,
        origin={} if fresh or general else {"parent": Path(model).stem},
        device=device,
        compile=compile,
    )
    return train_checkpoint(run, out, on_progress)


def _check_budget(minutes: float | None, steps: int | None, seed: int) -> None:
    if minutes is None and steps is None:
        raise RooftraceError("Say how long to train, with --minutes or --steps.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise RooftraceError("Give a number of minutes above zero.")
    if steps is not None and steps < 1:
        raise RooftraceError("Give a number of steps above zero.")
    if not 0 <= seed < 2**32:
        raise RooftraceError("Give a seed from 0 to 4,294,967,295.")


def _fresh_config(
    model: PathIn, backbone: str | None, width: int | None, workspace: PathIn | None
) -> ModelConfig:
    config = PRESETS.get(str(model)) or read_card(find_model(model, workspace)).config
    if (backbone or width) and SPECS[config.architecture].teacher:
        raise RooftraceError(
            f"{config.architecture} takes its backbone and width from its --teacher."
        )
    return replace(config, backbone=backbone or config.backbone, width=width or config.width)
