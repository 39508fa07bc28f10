"""The commands that work on a workspace: its scenes, labels, retraining and backups."""

from __future__ import annotations

import getpass
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rooftrace.app.terminal import (
    DeviceOption,
    FormatOption,
    SquareOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.errors import RooftraceError

if TYPE_CHECKING:
    from rooftrace.annotations.scenes import SceneRecord
    from rooftrace.annotations.workspace import Workspace

commands = typer.Typer()

SceneArgument = Annotated[str, typer.Argument(help="A scene's name, or the path of an image.")]


def _open(root: Path | None) -> Workspace:
    from rooftrace.annotations.workspace import Workspace

    return Workspace(root)


def _scene(workspace: Workspace, name: str) -> SceneRecord:
    shelf = workspace.scenes
    record = shelf.add_in_place([Path(name)]) if Path(name).is_file() else shelf.get(name)
    return workspace.predictions.with_scale(record)


@commands.command()
def scenes(workspace: WorkspaceOption = None) -> None:
    """List the workspace's scenes."""
    shelf = _open(workspace).scenes
    for record in shelf.all():
        count = len(shelf.log(record.id).labels().buildings)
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
        record, notes = add_download(_open(workspace), chosen, area, show)
    for note in notes:
        tell(note)
    typer.echo(record.name)


@commands.command("import")
def import_(
    scene: SceneArgument,
    labels: Annotated[str, typer.Argument(help="A label file, or `osm` for OpenStreetMap.")],
    covers: Annotated[
        Literal["extent", "scene", "none"] | None,
        typer.Option(help="Where no building is missing. Default: extent; for osm, none."),
    ] = None,
    shift: Annotated[bool, typer.Option("--shift", help="Mend a constant offset, if any.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Add labels to a scene."""
    from rooftrace.annotations import intake
    from rooftrace.annotations.edit_log import Stamp
    from rooftrace.annotations.importing import Coverage
    from rooftrace.annotations.offset import estimate_offset, shift_imported

    opened, author = _open(workspace), getpass.getuser()
    known = {record.id for record in opened.scenes.all()}
    record = _scene(opened, scene)
    try:
        if labels == "osm":
            typer.echo(
                intake.import_openstreetmap(opened, record, author, Coverage(covers or "none"))
            )
        else:
            typer.echo(
                intake.import_file(
                    opened, record, Path(labels), author, Coverage(covers or "extent")
                )
            )
    except RooftraceError:
        if record.id not in known:
            opened.scenes.remove(record)
        raise
    if shift:
        version = opened.versions.current("tqr")
        opened.predictions.wait_for(record, version)
        desk = opened.predictions.desk(record, version)
        if offset := estimate_offset(desk):
            shift_imported(desk.log, offset, Stamp(author, "import"))
        typer.echo(
            f"Shifted the labels {offset.words}." if offset else "No constant offset was found."
        )


@commands.command()
def export(
    scene: SceneArgument,
    out: Annotated[Path, typer.Option(help="The file to write. Its suffix picks the format.")],
    format: FormatOption = None,
    model: Annotated[
        str | None, typer.Option(help="Also write this model's suggestions that nobody has judged.")
    ] = None,
    new_only: Annotated[
        bool, typer.Option("--new-only", help="Leave out what OpenStreetMap already has.")
    ] = False,
    square: SquareOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Write a scene's buildings to a file."""
    from rooftrace.annotations.exporting import layer_of_labels, squared_up, without_mapped
    from rooftrace.annotations.formats.registry import format_for, write_layer

    format_for(out, format)
    opened = _open(workspace)
    record, version = _scene(opened, scene), opened.versions.get(model or "tqr")
    if model:
        opened.predictions.wait_for(record, version, device)
    layer = layer_of_labels(opened.predictions.desk(record, version), record.credit, bool(model))
    layer = without_mapped(layer, opened.overpass) if new_only else layer
    write_layer(squared_up(layer) if square else layer, out, format)
    typer.echo(f"{out}: {len(layer):,} buildings")


@commands.command()
def retrain(
    model: Annotated[
        str, typer.Option(help="tqr or unet for the current version, or a version's name.")
    ] = "tqr",
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 2,
    scene: Annotated[
        list[str] | None, typer.Option(help="A scene to learn from. Default: all with labels.")
    ] = None,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Train a new version on the workspace's corrections, and check it against its parent."""
    from rooftrace.engine.models.catalogue import SHIPPED

    opened = _open(workspace)
    parent = opened.versions.get(f"{model}@current" if model in SHIPPED else model)
    records = [_scene(opened, name) for name in scene or []]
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


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The zip file to write.")],
    linked: Annotated[
        bool, typer.Option(help="Include imagery that was opened in place, as from the library.")
    ] = True,
    workspace: WorkspaceOption = None,
) -> None:
    """Write the workspace's scenes, labels and models to one file."""
    from rooftrace.annotations.backup import back_up
    from rooftrace.annotations.workspace import DATABASE, workspace_root

    if not (workspace_root(workspace) / DATABASE).exists():
        raise RooftraceError(f"There is no workspace in {workspace_root(workspace)}.")
    with progress_bar("Backing up") as show:
        notes = back_up(_open(workspace), file, linked, show)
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
