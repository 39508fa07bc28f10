"""The command that scores models on a dataset."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rooftrace.app.cli.terminal import (
    ClassOption,
    DeviceOption,
    GsdOption,
    OverwriteOption,
    ThoroughOption,
    ThresholdOption,
    WorkspaceOption,
    progress_bar,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import check_output, write_atomically

if TYPE_CHECKING:
    from rooftrace.app.reports.report import Entry

commands = typer.Typer()

AreaTypesOption = Annotated[
    list[str] | None,
    typer.Option("--area-type", metavar="PLACE=TYPE", help="urban, suburban or rural. Repeatable."),
]

_COMPARED = (DEFAULT_MODEL, OUTLINE_MODEL, MASK_MODEL)
_TABLES = (
    ("precision", "recall", "building_f1", "pixel_f1", "matched_iou", "box_ap", "polygon_ap"),
    ("building_f1_75", "corner_f1", "vertex_ratio", "overlapping", "large_recall"),
)


@commands.command(context_settings={"allow_extra_args": True})
def evaluate(
    context: typer.Context,
    dataset: Annotated[Path, typer.Argument(help="A folder of labelled imagery.")],
    model: Annotated[
        list[str] | None, typer.Option(help=f"One or more models. Default: {', '.join(_COMPARED)}.")
    ] = None,
    predictions: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Score these GeoJSON or COCO files, laid out like the dataset. Repeatable.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write this HTML file.")
    ] = None,
    overwrite: OverwriteOption = False,
    area_types: AreaTypesOption = None,
    classes: ClassOption = None,
    gsd: GsdOption = None,
    threshold: ThresholdOption = None,
    thorough: ThoroughOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Score models, or files of predictions, on labelled imagery."""
    from rooftrace.annotations.exchange.datasets import read_any_dataset
    from rooftrace.app.api.lookup import find_model

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise RooftraceError(f"{report} must be a file name that ends in .html.")
    if report:
        check_output(report, overwrite)
    # In `--model tqr unet`, the parser leaves `unet` over.
    names = [*(model or []), *context.args]
    if not names and not predictions:
        names = list(_COMPARED)
    weights = {name: find_model(name, workspace) for name in names}
    samples, types = read_any_dataset(dataset, gsd, classes or ()), parse_area_types(area_types)
    from rooftrace.app.reports.evaluating import assess_predictions

    of_files = [
        assess_predictions(folder, dataset, samples, threshold, types)
        for folder in predictions or []
    ]
    of_models = assess_all(
        weights, samples, device, threshold=threshold, thorough=thorough, area_types=types
    )
    entries = of_models + of_files
    if as_json:
        typer.echo(json.dumps({entry.name: entry.assessment.figures for entry in entries}))
    else:
        typer.echo("\n\n".join(place_table(e.name, e.assessment.figures) for e in entries))
    if report:
        write_report(report, dataset, entries)


def assess_all(weights: dict[str, Path], samples: Any, device: str, **options: Any) -> list[Entry]:
    """An entry for each named checkpoint, with a progress bar. `options` go to `assess`."""
    from rooftrace.app.reports.evaluating import assess

    entries = []
    for name, path in weights.items():
        with progress_bar(name) as show:
            entries.append(assess(name, path, samples, device, show, **options))
    return entries


def write_report(path: Path, dataset: Path, entries: list[Entry]) -> None:
    """Write the HTML report."""
    from rooftrace.app.reports.report import render_report

    write_atomically(path, render_report(f"Models on {dataset.resolve().name}", entries).encode())


def parse_area_types(options: list[str] | None) -> dict[str, str]:
    """Each place's type, from options of the form PLACE=TYPE."""
    parts = [option.rpartition("=") for option in options or []]
    return {place: kind for place, _, kind in parts}


def place_table(title: str, figures: dict[str, Any]) -> str:
    """A row for each place, and one for their mean."""
    return figure_table(title, figures["places"] | {"mean": figures["mean"]})


def figure_table(title: str, rows: dict[str, dict[str, float | None]]) -> str:
    """The named rows' main figures as text, and below them their outline figures if any."""
    width, lines = max(map(len, (title, *rows))), []
    for table in _TABLES:
        keys = [key for key in table if all(key in row for row in rows.values())]
        if not keys:
            continue
        lines.append(title.ljust(width) + "".join(f"  {key:>9}" for key in keys))
        for name, row in rows.items():
            cells = (_cell(row[key]).rjust(2 + max(len(key), 9)) for key in keys)
            lines.append(name.ljust(width) + "".join(cells))
        lines.append("")
    return "\n".join(lines).rstrip()


def _cell(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"
