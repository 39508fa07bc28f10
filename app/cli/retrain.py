"""The command that retrains on a workspace's corrections."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from rooftrace.app.cli.opening import open_workspace, scene_named
from rooftrace.app.cli.terminal import (
    DeviceOption,
    WorkspaceOption,
    progress_bar,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def retrain(
    model: Annotated[
        str, typer.Option(help="tqr or unet for the current version, or a version's name.")
    ] = DEFAULT_MODEL,
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 2,
    scene: Annotated[
        list[str] | None, typer.Option(help="A scene to learn from. Default: all with labels.")
    ] = None,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Train a new version on the workspace's corrections, and check it against its parent."""
    from rooftrace.engine.models.catalogue import SHIPPED

    opened = open_workspace(workspace)
    parent = opened.versions.get(f"{model}@current" if model in SHIPPED else model)
    records = [scene_named(opened, name) for name in scene or []]
    job = opened.retraining.start(parent, records, minutes, device)
    with progress_bar(f"Retraining {parent.name}") as show:
        while (status := opened.retraining.status(job)).active:
            try:
                show(status.share)
                time.sleep(0.3)
            except KeyboardInterrupt:
                job.cancel()
    if (child := opened.retraining.result_of(job)) is None:
        raise RooftraceError(status.message)
    current = opened.versions.current(child.architecture)
    typer.echo(f"{child.name}: {status.message}\nThe current model is {current.name}.")
