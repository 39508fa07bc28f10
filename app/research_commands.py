"""The commands that work on datasets: evaluate, train, papers."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rooftrace.app.terminal import (
    DeviceOption,
    GsdOption,
    ModelOption,
    ThoroughOption,
    ThresholdOption,
    WorkspaceOption,
    progress_bar,
)
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.files import write_atomically

if TYPE_CHECKING:
    from rooftrace.app.report import Entry

commands = typer.Typer()

AreaTypesOption = Annotated[
    list[str] | None,
    typer.Option("--area-type", metavar="PLACE=TYPE", help="urban, suburban or rural. Repeatable."),
]
BackboneOption = Annotated[str | None, typer.Option(help="For a fresh model: a timm name.")]
WidthOption = Annotated[
    int | None, typer.Option(min=2, max=512, help="For a fresh model: its finest level's channels.")
]
_TABLE = ("precision", "recall", "building_f1", "pixel_f1", "matched_iou", "box_ap", "polygon_ap")


@commands.command(context_settings={"allow_extra_args": True})
def evaluate(
    context: typer.Context,
    dataset: Annotated[Path, typer.Argument(help="A folder with COCO annotations.json files.")],
    model: Annotated[
        list[str] | None, typer.Option(help="One or more models. Default: tqr and unet.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write this HTML file.")
    ] = None,
    area_types: AreaTypesOption = None,
    gsd: GsdOption = None,
    threshold: ThresholdOption = None,
    thorough: ThoroughOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Score models on labelled imagery."""
    from rooftrace.app.api import find_model
    from rooftrace.engine.dataset import read_dataset

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise RooftraceError(f"{report} must be a file name that ends in .html.")
    # In `--model tqr unet`, the parser leaves `unet` over.
    names = [*(model or []), *context.args] or ["tqr", "unet"]
    weights = {name: find_model(name, workspace) for name in names}
    options = {"threshold": threshold, "thorough": thorough, "area_types": _pairs(area_types)}
    entries = _assess_all(weights, read_dataset(dataset, gsd), device, **options)
    if as_json:
        typer.echo(json.dumps({entry.name: entry.assessment.figures for entry in entries}))
    else:
        typer.echo("\n\n".join(_table(e.name, e.assessment.figures) for e in entries))
    if report:
        _write_report(report, dataset, entries)


@commands.command()
def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="COCO folders.")],
    minutes: Annotated[float, typer.Option(help="How long to train.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    model: ModelOption = "tqr",
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from the ImageNet backbone.")
    ] = False,
    general: Annotated[
        bool, typer.Option("--general", help="Go on training for many places, not adapting to one.")
    ] = False,
    backbone: BackboneOption = None,
    width: WidthOption = None,
    teacher: Annotated[str, typer.Option(help="The TQR-Net that tqr-fast learns from.")] = "tqr",
    gsd: GsdOption = None,
    compile: Annotated[
        bool,
        typer.Option("--compile", help="Faster steps after a slow start. Needs a C++ compiler."),
    ] = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Train a model on labelled imagery. Repeat the command to resume a stopped run."""
    history = _train(
        datasets,
        model,
        minutes=minutes,
        out=out,
        fresh=fresh,
        general=general,
        backbone=backbone,
        width=width,
        teacher=teacher,
        gsd=gsd,
        compile=compile,
        device=device,
        workspace=workspace,
    )
    if "validation" in history:
        typer.echo(_table("validation", history["validation"]))
    typer.echo(f"{out}: {history['steps']:,} steps")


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
    from rooftrace.app.papers import is_trained, paper_runs
    from rooftrace.engine.dataset import read_dataset
    from rooftrace.engine.evaluation.assessment import check_area_types

    samples, types = read_dataset(test, gsd), _pairs(area_types)
    check_area_types(samples, types)
    runs = paper_runs(out, backbone, width)
    lessons = read_dataset(training, gsd)
    for run in [run for run in runs if not is_trained(run, minutes, lessons)]:
        size = {"backbone": run.config.backbone or None, "width": run.config.width}
        settings = {"minutes": minutes, "out": run.weights, "gsd": gsd, "device": device}
        _train([training], run.preset, fresh=True, **size, **settings)
    weights = {run.weights.stem: run.weights for run in runs}
    entries = _assess_all(weights, samples, device, area_types=types)
    figures = {entry.name: entry.assessment.figures for entry in entries}
    write_atomically(out / "figures.json", json.dumps(figures, indent=1).encode())
    _write_report(out / "report.html", test, entries)
    typer.echo(_rows("mean over places", {name: each["mean"] for name, each in figures.items()}))
    typer.echo(out / "report.html")


def _train(datasets: list[Path], model: str, **options: Any) -> dict[str, Any]:
    from rooftrace.app import api

    with progress_bar(f"Training {options['out'].stem}") as show:
        return api.train(datasets, model, on_progress=lambda done: show(done.share), **options)


def _assess_all(weights: dict[str, Path], samples: Any, device: str, **options: Any) -> list[Entry]:
    from rooftrace.app.evaluating import assess

    entries = []
    for name, path in weights.items():
        with progress_bar(name) as show:
            entries.append(assess(name, path, samples, device, show, **options))
    return entries


def _write_report(path: Path, dataset: Path, entries: list[Entry]) -> None:
    from rooftrace.app.report import render_report

    write_atomically(path, render_report(f"Models on {dataset.resolve().name}", entries).encode())


def _pairs(options: list[str] | None) -> dict[str, str]:
    return dict(option.rpartition("=")[::2] for option in options or [])


def _table(title: str, figures: dict[str, Any]) -> str:
    return _rows(title, figures["places"] | {"mean": figures["mean"]})


def _rows(title: str, rows: dict[str, dict[str, float | None]]) -> str:
    keys = [key for key in _TABLE if all(key in row for row in rows.values())]
    width = max(map(len, (title, *rows)))
    lines = [title.ljust(width) + "".join(f"{key:>13}" for key in keys)]
    for name, row in rows.items():
        cells = ("-" if row[key] is None else f"{row[key]:.3f}" for key in keys)
        lines.append(name.ljust(width) + "".join(f"{cell:>13}" for cell in cells))
    return "\n".join(lines)
