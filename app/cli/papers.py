"""The command that reruns both papers' comparisons."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.evaluate import (
    AreaTypesOption,
    assess_all,
    figure_table,
    parse_area_types,
    write_report,
)
from rooftrace.app.cli.terminal import (
    DeviceOption,
    GsdOption,
)
from rooftrace.app.cli.train import BackboneOption, WidthOption, train_with_bar
from rooftrace.engine.runtime.files import write_atomically

commands = typer.Typer()


@commands.command()
def papers(
    training: Annotated[Path, typer.Argument(help="The COCO folder to train on.")],
    test: Annotated[Path, typer.Argument(help="The COCO folder to score on.")],
    minutes: Annotated[float, typer.Option(help="How long to train each of the five models.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="A folder for weights and report.")],
    backbone: BackboneOption = None,
    width: WidthOption = None,
    area_types: AreaTypesOption = None,
    gsd: GsdOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Rerun both papers' comparisons. Repeat the command to resume a stopped run."""
    from rooftrace.app.cli.paper_runs import is_trained, paper_runs
    from rooftrace.engine.evaluation.assessment import check_area_types
    from rooftrace.engine.imagery.dataset import read_dataset

    samples, types = read_dataset(test, gsd), parse_area_types(area_types)
    check_area_types(samples, types)
    runs = paper_runs(out, backbone, width)
    lessons = read_dataset(training, gsd)
    for run in [run for run in runs if not is_trained(run, minutes, lessons)]:
        size = {"backbone": run.config.backbone or None, "width": run.config.width}
        settings = {"minutes": minutes, "out": run.weights, "gsd": gsd, "device": device}
        train_with_bar([training], run.preset, fresh=True, **size, **settings)
    weights = {run.weights.stem: run.weights for run in runs}
    entries = assess_all(weights, samples, device, area_types=types)
    figures = {entry.name: entry.assessment.figures for entry in entries}
    write_atomically(out / "figures.json", json.dumps(figures, indent=1).encode())
    write_report(out / "report.html", test, entries)
    typer.echo(
        figure_table("mean over places", {name: each["mean"] for name, each in figures.items()})
    )
    typer.echo(out / "report.html")
