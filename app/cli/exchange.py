"""The commands that take labels in and write buildings out."""

from __future__ import annotations

import getpass
from pathlib import Path
from typing import Annotated, Literal

import typer

from rooftrace.app.cli.opening import SceneArgument, open_workspace, scene_named
from rooftrace.app.cli.terminal import (
    DeviceOption,
    FormatOption,
    SquareOption,
    WorkspaceOption,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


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
    from rooftrace.annotations.exchange.importing import Coverage
    from rooftrace.annotations.exchange.offset import estimate_offset, shift_imported
    from rooftrace.annotations.store.edit_log import Stamp

    opened, author = open_workspace(workspace), getpass.getuser()
    known = {record.id for record in opened.scenes.all()}
    record = scene_named(opened, scene)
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
        version = opened.versions.current(DEFAULT_MODEL)
        opened.predictions.wait_for(record, version)
        editing = opened.predictions.edit_context(record, version)
        if offset := estimate_offset(editing):
            shift_imported(editing.log, offset, Stamp(author, "import"))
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
    from rooftrace.annotations.exchange.exporting import layer_of_labels, squared_up, without_mapped
    from rooftrace.annotations.exchange.formats.registry import format_for, write_layer

    format_for(out, format)
    opened = open_workspace(workspace)
    record, version = scene_named(opened, scene), opened.versions.get(model or DEFAULT_MODEL)
    if model:
        opened.predictions.wait_for(record, version, device)
    layer = layer_of_labels(
        opened.predictions.edit_context(record, version), record.credit, bool(model)
    )
    layer = without_mapped(layer, opened.overpass) if new_only else layer
    write_layer(squared_up(layer) if square else layer, out, format)
    typer.echo(f"{out}: {len(layer):,} buildings")
