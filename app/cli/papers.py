"""The command that reruns both papers' comparisons."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.evaluate import AreaTypesOption, parse_area_types
from rooftrace.app.cli.terminal import (
    DeviceOption,
    GsdOption,
    OverwriteOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.app.cli.train import BackboneOption, WidthOption
from rooftrace.engine.models.baselines.specs import paper_configs
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import check_output, write_atomically

commands = typer.Typer()

_FIVE = tuple(paper_configs())


@commands.command()
def papers(
    training: Annotated[Path, typer.Argument(help="The dataset to train on.")],
    test: Annotated[Path, typer.Argument(help="The dataset to score on.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="A folder for weights and results.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Train each for so many steps.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Or for so long.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For starting weights and crops.")] = 0,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Train only this of {', '.join(_FIVE)}. Repeatable."),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="Also compare this trained model. Repeatable.")
    ] = None,
    backbone: BackboneOption = None,
    width: WidthOption = None,
    area_types: AreaTypesOption = None,
    gsd: GsdOption = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Rerun both papers' comparisons. Repeat the command to resume a stopped run.

    With neither --steps nor --minutes, it judges each paper whose models the folder holds.
    """
    from rooftrace.annotations.exchange.datasets import read_any_dataset
    from rooftrace.app.api.lookup import find_model
    from rooftrace.app.cli.paper_runs import add_row, is_trained
    from rooftrace.app.reports.paper_rows import read_rows
    from rooftrace.app.reports.papers import CLAIMS, RESULT_FILES, judges_a_paper, render_results
    from rooftrace.engine.evaluation.assessment import check_area_types
    from rooftrace.engine.runtime.device import choose_device
    from rooftrace.engine.training.run import TrainingRun, train_checkpoint

    names = _names_to_train(only, steps, minutes)
    for file in RESULT_FILES:
        check_output(out / file, overwrite)
    others = {_row_name(name): find_model(name, workspace) for name in model or []}
    samples, types = read_any_dataset(test, gsd), parse_area_types(area_types)
    check_area_types(samples, types)
    processor, configs = choose_device(device), paper_configs(backbone, width)
    training_samples = read_any_dataset(training, gsd) if names else []
    weights = {name: out / f"{name}.safetensors" for name in names}
    runs = {
        name: TrainingRun(configs[name], training_samples, minutes, steps, seed, device=device)
        for name in names
    }
    unfinished = [name for name in names if not is_trained(runs[name], weights[name])]
    for name in unfinished:
        with progress_bar(f"Training {name}") as show:
            train_checkpoint(runs[name], weights[name], lambda done: show(done.share))
    for name, path in (weights | others).items():
        with progress_bar(f"Detecting with {name}") as show:
            add_row(out, name, path, test, samples, processor, show)

    rows = read_rows(out)
    missing = ", ".join(name for name in _FIVE if name not in rows)
    if names and missing:
        tell(f"The comparison still needs {missing}.")
        return
    if not judges_a_paper(rows):
        raise RooftraceError(f"{out} has no results for {missing}. Give --steps to train them.")
    with progress_bar("Scoring") as show:
        results = render_results(out, rows, test, samples, types, show)
    for file, text in results.items():
        write_atomically(out / file, text.encode())
    typer.echo(results[CLAIMS])
    tell(f"The figures and curves are in {out / 'report.html'}.")


def _names_to_train(only: list[str] | None, steps: int | None, minutes: float | None) -> list[str]:
    if minutes is not None and not 0 < minutes < math.inf:
        raise RooftraceError("Give a number of minutes above zero.")
    if unknown := [name for name in only or [] if name not in _FIVE]:
        raise RooftraceError(f"The papers have no model '{unknown[0]}'. Use {', '.join(_FIVE)}.")
    if steps or minutes:
        return list(dict.fromkeys(only or _FIVE))
    if only:
        raise RooftraceError("--only chooses what to train. Add --steps or --minutes.")
    return []


def _row_name(model: str) -> str:
    """A folder's name, which must not be one of the five's."""
    name = Path(model).name.removesuffix(".safetensors")
    return f"{name}-given" if name in _FIVE else name
