"""The command that turns a workspace's labels into a dataset."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rooftrace.app.cli.opening import open_workspace, scene_named
from rooftrace.app.cli.terminal import OverwriteOption, WorkspaceOption, progress_bar

commands = typer.Typer()


@commands.command()
def dataset(
    out: Annotated[Path, typer.Option(help="The folder in which to write train and val.")],
    scenes: Annotated[
        list[str] | None, typer.Argument(metavar="[SCENE]...", help="Default: all with labels.")
    ] = None,
    format: Annotated[Literal["coco", "yolo-obb", "yolo-seg", "masks"], typer.Option()] = "coco",
    size: Annotated[int, typer.Option(min=64, max=8192, help="A chip's side in pixels.")] = 512,
    gsd: Annotated[
        float | None,
        typer.Option(
            min=0.005, max=2.5, help="The chips' metres per pixel. Default: 0.25 or more."
        ),
    ] = None,
    overwrite: OverwriteOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Cut the fully labelled ground into chips that other tools train on."""
    from rooftrace.annotations.exchange.chips import labelled_scenes, plan_chips
    from rooftrace.annotations.exchange.dataset_writing import check_dataset_output, write_dataset

    opened = open_workspace(workspace)
    records = [scene_named(opened, name) for name in scenes or []] or opened.scenes.edited()
    imagery = [opened.root / path for record in opened.scenes.all() for path in record.paths]
    check_dataset_output(out, overwrite, [*imagery, opened.database.path])
    chips = plan_chips(labelled_scenes(opened.scenes, records), size, gsd)
    with progress_bar("Cutting chips") as show:
        summary = write_dataset(chips, out, format, show)
    typer.echo(f"{out}: {summary}")
