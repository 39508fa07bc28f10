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
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def retrain(
    model: Annotated[
        str | None,
        typer.Option(
            help="A shipped model's name for its current version, or a version's name. "
            "Default: the one that suggests on these scenes."
        ),
    ] = None,
    minutes: Annotated[float, typer.Option(help="How long to take, with the check.")] = 2,
    scene: Annotated[
        list[str] | None, typer.Option(help="A scene to learn from. Default: all with labels.")
    ] = None,
    everywhere: Annotated[
        bool, typer.Option("--everywhere", help="Make a better version current on all ground.")
    ] = False,
    validated: Annotated[
        bool, typer.Option("--validated", help="Learn only from validated cells.")
    ] = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Train a new version on the workspace's corrections, and check it against its parent."""
    from rooftrace.engine.models.catalogue import SHIPPED

    opened = open_workspace(workspace)
    versions = opened.versions
    records = [scene_named(opened, name) for name in scene or []]
    records = records or opened.retraining.usual_scenes()
    if model is None:
        parent = versions.default(*records)
    else:
        parent = versions.current(model, *records) if model in SHIPPED else versions.get(model)
    job = opened.retraining.start(parent, records, minutes, device, validated)
    with progress_bar(f"Retraining {parent.name}") as show:
        while (status := opened.retraining.status(job)).active:
            try:
                show(status.share)
                time.sleep(0.3)
            except KeyboardInterrupt:
                job.cancel()
    if (child := opened.retraining.result_of(job)) is None:
        raise RooftraceError(status.message)
    if everywhere and child.card.history["check"]["outcome"] == "better":
        versions.make_current(child)
    typer.echo(f"{child.name}: {status.message}")
    if where := versions.where_current(opened.scenes.all()).get(child.id):
        typer.echo(f"It is current {where}.")
    else:
        typer.echo(f"The current model is {versions.current(child.architecture, *records).name}.")
