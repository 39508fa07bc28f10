"""The command that writes a model as ONNX."""

from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.terminal import ModelOption, OverwriteOption, WorkspaceOption
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.files import check_output

commands = typer.Typer()


@commands.command()
def onnx(
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    model: ModelOption = DEFAULT_MODEL,
    tile: Annotated[int, typer.Option(min=64, max=2048, help="A tile's side in pixels.")] = 512,
    overwrite: OverwriteOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Write a model's building mask as ONNX, for QGIS's Deepness plugin."""
    from rooftrace.app.api.lookup import find_model

    weights = find_model(model, workspace)
    check_output(out, overwrite, [weights])
    from rooftrace.engine.models.checkpoint import load_model
    from rooftrace.engine.models.onnx_export import export_onnx

    network = load_model(weights)
    export_onnx(network, out, tile)
    typer.echo(f"{out}: tiles of {tile} px at {network.config.gsd * 100:g} cm a pixel")
