"""The command that finds the buildings in images."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from rooftrace.app.cli.terminal import (
    DeviceOption,
    FormatOption,
    GsdOption,
    ModelOption,
    OverwriteOption,
    SquareOption,
    ThoroughOption,
    ThresholdOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def detect(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images or folders.")],
    out: Annotated[Path, typer.Option(help="A file, whose suffix picks the format, or a folder.")],
    model: ModelOption = DEFAULT_MODEL,
    gsd: GsdOption = None,
    bands: Annotated[
        tuple[int, int, int] | None, typer.Option(help="The red, green and blue bands, from 1.")
    ] = None,
    threshold: ThresholdOption = None,
    thorough: ThoroughOption = False,
    square: SquareOption = False,
    format: FormatOption = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Start a local Dask cluster.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Find the buildings in images."""
    from rooftrace.app import api
    from rooftrace.app.api.lookup import find_model
    from rooftrace.app.cli import batch

    weights = find_model(model, workspace)
    plan = batch.plan(inputs, out, gsd, format, overwrite, weights)
    tasks, failures = plan.tasks, plan.failures
    for failure in failures:
        tell(failure)
    options: dict[str, Any] = {"bands": bands, "threshold": threshold, "device": device}
    with _cluster(scheduler, workers) as cluster:
        for task in tasks:
            try:
                with progress_bar(task.images[0].name) as show:
                    found = api.detect(
                        task.images,
                        weights,
                        gsd=task.gsd,
                        thorough=thorough,
                        cluster=cluster,
                        on_progress=show,
                        **options,
                    )
                found.save(task.out, format, square, overwrite)
            except (RooftraceError, OSError) as error:
                failures.append(f"{task.images[0]}: {error}")
                tell(failures[-1])
                continue
            summary = f"{task.out}: {len(found):,} buildings"
            if found.gsd_estimated:
                summary += f" (at an estimated {found.scene.gsd:g} m a pixel; --gsd gives areas)"
            typer.echo(summary)
            for note in found.scene.notes:
                tell(f"{task.images[0]}: {note}")
    raise typer.Exit(1 if failures else 0)


def _cluster(scheduler: str | None, workers: int | None) -> Any:
    if not (scheduler or workers):
        return nullcontext()
    from rooftrace.engine.detection.cluster import connect

    return connect(scheduler, workers)
