"""The command that finds the buildings in images."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from rooftrace.app.cli.terminal import (
    AreaOption,
    BandsOption,
    CrsOption,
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

commands = typer.Typer()


@commands.command()
def detect(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images or folders.")],
    out: Annotated[Path, typer.Option(help="A file, whose suffix picks the format, or a folder.")],
    model: ModelOption = DEFAULT_MODEL,
    gsd: GsdOption = None,
    bands: BandsOption = None,
    area: AreaOption = None,
    crs: CrsOption = None,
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
    plan = batch.plan(inputs, out, gsd, format, overwrite, [weights], area, crs)

    def detect_in(task: batch.Task) -> str:
        with progress_bar(task.images[0].name) as show:
            found = api.detect(
                task.images,
                weights,
                gsd=task.gsd,
                bands=bands,
                area=area,
                threshold=threshold,
                thorough=thorough,
                device=device,
                cluster=cluster,
                on_progress=show,
            )
        found.save(task.out, format, square, overwrite, crs)
        for note in found.scene.notes:
            tell(f"{task.images[0]}: {note}")
        return f"{len(found):,} buildings{batch.scale_remark(found.scene)}"

    with _cluster(scheduler, workers) as cluster:
        succeeded = batch.run(plan, detect_in)
    raise typer.Exit(0 if succeeded else 1)


def _cluster(scheduler: str | None, workers: int | None) -> Any:
    if not (scheduler or workers):
        return nullcontext()
    from rooftrace.engine.detection.cluster import connect

    return connect(scheduler, workers)
