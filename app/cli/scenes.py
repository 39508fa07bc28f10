"""The commands that list and fetch a workspace's scenes."""

from __future__ import annotations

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
    """List the workspace's scenes."""
    scene_store = open_workspace(workspace).scenes
    for record in scene_store.all():
        count = len(scene_store.log(record.id).labels().buildings)
        typer.echo(f"{record.name}\t{record.size[0]} x {record.size[1]} px\t{count} buildings")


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
