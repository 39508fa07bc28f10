"""The commands that back a workspace up and restore it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.opening import open_workspace
from rooftrace.app.cli.scenes import scenes
from rooftrace.app.cli.terminal import (
    OverwriteOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The zip file to write.")],
    linked: Annotated[
        bool, typer.Option(help="Include imagery that was opened in place, as from the library.")
    ] = True,
    overwrite: OverwriteOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write the workspace's scenes, labels and models to one file."""
    from rooftrace.annotations.backup import back_up
    from rooftrace.annotations.workspace import DATABASE, workspace_root

    if not (workspace_root(workspace) / DATABASE).exists():
        raise RooftraceError(f"There is no workspace in {workspace_root(workspace)}.")
    with progress_bar("Backing up") as show:
        notes = back_up(open_workspace(workspace), file, linked, show, overwrite)
    for note in notes:
        tell(note)
    typer.echo(f"{file}: {file.stat().st_size / 1e6:,.1f} MB")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup.")],
    workspace: WorkspaceOption = None,
) -> None:
    """Fill a new or empty workspace from a backup."""
    from rooftrace.annotations import backup
    from rooftrace.annotations.workspace import workspace_root

    backup.restore(file, workspace_root(workspace))
    scenes(workspace)
