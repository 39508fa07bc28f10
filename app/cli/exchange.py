"""The command that writes a scene's buildings out."""

from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.opening import SceneArgument, open_workspace, scene_named
from rooftrace.app.cli.terminal import (
    AreaOption,
    CrsOption,
    DeviceOption,
    FormatOption,
    OverwriteOption,
    SquareOption,
    WorkspaceOption,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL

commands = typer.Typer()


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
    area: AreaOption = None,
    crs: CrsOption = None,
    square: SquareOption = False,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Write a scene's buildings to a file."""
    from rooftrace.annotations.exchange.exporting import (
        in_crs,
        known_crs,
        layer_of_labels,
        squared_up,
        without_mapped,
    )
    from rooftrace.annotations.exchange.formats import registry
    from rooftrace.annotations.exchange.zones import area_of_interest, centred_in

    registry.check_layer_output(out, format, overwrite, [Path(scene), *filter(None, [area])])
    crs = crs and known_crs(crs)
    opened = open_workspace(workspace)
    record, version = scene_named(opened, scene), opened.versions.get(model or DEFAULT_MODEL)
    inputs = [*registry.files_of(opened.scenes.open(record).paths), opened.database.path]
    registry.check_layer_output(out, format, overwrite, [*inputs, version.path])
    interest = area and area_of_interest(area, opened.scenes.open(record))
    if model:
        opened.predictions.wait_for(record, version, device)
    editing = opened.predictions.edit_context(record, version)
    layer = layer_of_labels(editing, record.credit, bool(model))
    layer = layer.select(centred_in(layer.outlines, interest)) if area else layer
    layer = without_mapped(layer, opened.overpass) if new_only else layer
    layer = squared_up(layer) if square else layer
    registry.write_layer(in_crs(layer, crs), out, format, overwrite)
    typer.echo(f"{out}: {len(layer):,} buildings")
