"""The commands that start a team's project and report on it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.opening import open_workspace, scene_named
from rooftrace.app.cli.terminal import WorkspaceOption
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def project(
    name: Annotated[str, typer.Argument(help="The project's name.")],
    scene: Annotated[
        list[str] | None, typer.Option(help="A scene's name, or the path of an image.")
    ] = None,
    area: Annotated[
        Path | None, typer.Option(help="A Tasking Manager file, or any GeoJSON of polygons.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="Shown in the editor.")] = None,
    organiser: Annotated[
        str | None, typer.Option(help="Who alone may change it and revert edits. Default: anybody.")
    ] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Start or change a team's project. With no option, print its progress by person, as CSV."""
    from dataclasses import replace

    from rooftrace.annotations import team
    from rooftrace.annotations.exchange.tasking_manager import with_file
    from rooftrace.annotations.review.progress import people_rows
    from rooftrace.annotations.store.projects import Project

    opened = open_workspace(workspace)
    found = next((each for each in opened.projects.all() if each.name == name), None)
    if found is None and not scene:
        raise RooftraceError(f"There is no project '{name}'. To start it, give --scene.")
    if found and not scene and (area, instructions, organiser) == (None, None, None):
        rows = people_rows(team.progress_of(opened, found.scenes, found).values())
        typer.echo(team.rows_as_csv(rows) if rows else "Nobody has mapped anything yet.")
        return
    changed = found or Project(name, "", ())
    if scene:
        changed = replace(changed, scenes=tuple({scene_named(opened, s).id: s for s in scene}))
    if instructions is not None:
        changed = replace(changed, instructions=instructions)
    if organiser is not None:
        changed = replace(changed, organiser=organiser.strip())
    if area:
        changed = with_file(changed, area.name, area.read_bytes())
    typer.echo(team.save_project(opened, changed))
