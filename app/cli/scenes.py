"""The commands that list, rename, locate and fetch a workspace's scenes."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.opening import open_workspace
from rooftrace.app.cli.terminal import (
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def scenes(workspace: WorkspaceOption = None) -> None:
    """List the workspace's scenes, with their buildings and the share that is fully labelled."""
    scene_store = open_workspace(workspace).scenes
    for record in scene_store.all():
        progress = scene_store.progress(record)
        width, height = record.size
        columns = [
            record.name,
            f"{width} x {height} px",
            f"{progress.buildings} buildings",
            f"{progress.percentage} complete",
        ]
        typer.echo("\t".join(columns))
        if not all(path.is_file() for path in scene_store.files(record)):
            tell(f"The imagery of {record.name} is missing. See `rooftrace locate`.")


@commands.command()
def rename(
    scene: Annotated[str, typer.Argument(help="A scene's name.")],
    name: Annotated[str, typer.Argument(help="Its new name.")],
    workspace: WorkspaceOption = None,
) -> None:
    """Rename a scene. Its files and labels stay as they are."""
    scene_store = open_workspace(workspace).scenes
    record = scene_store.get(scene)
    typer.echo(f"Renamed {record.name} to {scene_store.rename(record, name).name}.")


@commands.command()
def locate(
    scene: Annotated[str, typer.Argument(help="A scene's name.")],
    places: Annotated[
        list[Path], typer.Argument(exists=True, help="Its image files, or their folder.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Take another image of the same size.")
    ] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Tell the workspace where a scene's imagery has moved to."""
    from rooftrace.annotations.store.scenes import OtherImagery

    scene_store = open_workspace(workspace).scenes
    try:
        record = scene_store.locate(scene_store.get(scene), places, force=force)
    except OtherImagery as error:
        raise RooftraceError(f"{error} If the labels fit it all the same, add --force.") from error
    typer.echo(f"{record.name} is read from {Path(record.paths[0]).parent}.")


@commands.command()
def fetch(
    source: Annotated[
        str, typer.Argument(help="A service's name, a tile template or a COG address.")
    ],
    area: Annotated[tuple[float, float, float, float], typer.Option(help="West south east north.")],
    credit: Annotated[str, typer.Option(help="For an address: whom to credit.")] = "",
    licence: Annotated[str, typer.Option(help="For an address: its licence.")] = "",
    workspace: WorkspaceOption = None,
) -> None:
    """Download imagery for an area into the workspace."""
    from rooftrace.annotations.intake import add_download
    from rooftrace.engine.imagery.download import Plan
    from rooftrace.engine.imagery.sources import Source, open_services

    listed = {service.name: service for service in open_services(area)}
    if source not in listed and "://" not in source:
        raise RooftraceError(f"Give an address, or a service for this area: {'; '.join(listed)}.")
    chosen = listed.get(source) or Source("Imagery", source, credit, licence)
    tell(Plan.of(chosen, area).summary)
    with progress_bar("Downloading") as show:
        record, notes = add_download(open_workspace(workspace), chosen, area, show)
    for note in notes:
        tell(note)
    typer.echo(record.name)
