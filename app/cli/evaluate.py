"""The command that scores models on a dataset."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rooftrace.app.cli.terminal import (
    DeviceOption,
    GsdOption,
    ThoroughOption,
    ThresholdOption,
    WorkspaceOption,
    progress_bar,
)
from rooftrace.engine.models.specs import MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically

if TYPE_CHECKING:
    from rooftrace.app.reports.report import Entry

commands = typer.Typer()

AreaTypesOption = Annotated[
    list[str] | None,
    typer.Option("--area-type", metavar="PLACE=TYPE", help="urban, suburban or rural. Repeatable."),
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
    from rooftrace.app.api.lookup import find_model
    from rooftrace.engine.imagery.dataset import read_dataset

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise RooftraceError(f"{report} must be a file name that ends in .html.")
    # In `--model tqr unet`, the parser leaves `unet` over.
    names = [*(model or []), *context.args] or [OUTLINE_MODEL, MASK_MODEL]
    weights = {name: find_model(name, workspace) for name in names}
    options = {
        "threshold": threshold,
        "thorough": thorough,
        "area_types": parse_area_types(area_types),
    }
    entries = assess_all(weights, read_dataset(dataset, gsd), device, **options)
    if as_json:
        typer.echo(json.dumps({entry.name: entry.assessment.figures for entry in entries}))
    else:
        typer.echo("\n\n".join(place_table(e.name, e.assessment.figures) for e in entries))
    if report:
        write_report(report, dataset, entries)


def assess_all(weights: dict[str, Path], samples: Any, device: str, **options: Any) -> list[Entry]:
    from rooftrace.app.reports.evaluating import assess

    entries = []
    for name, path in weights.items():
        with progress_bar(name) as show:
            entries.append(assess(name, path, samples, device, show, **options))
    return entries


def write_report(path: Path, dataset: Path, entries: list[Entry]) -> None:
    from rooftrace.app.reports.report import render_report

    write_atomically(path, render_report(f"Models on {dataset.resolve().name}", entries).encode())


def parse_area_types(options: list[str] | None) -> dict[str, str]:
    return dict(option.rpartition("=")[::2] for option in options or [])


def place_table(title: str, figures: dict[str, Any]) -> str:
    return figure_table(title, figures["places"] | {"mean": figures["mean"]})


def figure_table(title: str, rows: dict[str, dict[str, float | None]]) -> str:
    keys = [key for key in _TABLE if all(key in row for row in rows.values())]
    width = max(map(len, (title, *rows)))
    lines = [title.ljust(width) + "".join(f"{key:>13}" for key in keys)]
    for name, row in rows.items():
        cells = ("-" if row[key] is None else f"{row[key]:.3f}" for key in keys)
        lines.append(name.ljust(width) + "".join(f"{cell:>13}" for cell in cells))
    return "\n".join(lines)
