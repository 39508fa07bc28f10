"""The command that trains a model on datasets."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from rooftrace.app.cli.evaluate import (
    place_table,
)
from rooftrace.app.cli.terminal import (
    ClassOption,
    DeviceOption,
    GsdOption,
    ModelOption,
    OverwriteOption,
    WorkspaceOption,
    progress_bar,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL

commands = typer.Typer()

BackboneOption = Annotated[str | None, typer.Option(help="For a fresh model: a timm name.")]

WidthOption = Annotated[
    int | None, typer.Option(min=2, max=512, help="For a fresh model: its finest level's channels.")
]


@commands.command()
def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="COCO folders.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    minutes: Annotated[float | None, typer.Option(help="How long to train.")] = None,
    steps: Annotated[int | None, typer.Option(help="How many batches to train on.")] = None,
    seed: Annotated[int, typer.Option(help="With --steps alone, a seed repeats its run.")] = 0,
    model: ModelOption = DEFAULT_MODEL,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from the ImageNet backbone.")
    ] = False,
    general: Annotated[
        bool, typer.Option("--general", help="Go on training for many places, not adapting to one.")
    ] = False,
    backbone: BackboneOption = None,
    width: WidthOption = None,
    teacher: Annotated[
        str | None, typer.Option(help="A model whose answers are taught too.")
    ] = None,
    gsd: GsdOption = None,
    classes: ClassOption = None,
    compile: Annotated[
        bool,
        typer.Option("--compile", help="Faster steps after a slow start. Needs a C++ compiler."),
    ] = False,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Train a model on labelled imagery. Repeat the command to resume a stopped run."""
    history = train_with_bar(
        datasets,
        model,
        minutes=minutes,
        steps=steps,
        seed=seed,
        out=out,
        overwrite=overwrite,
        fresh=fresh,
        general=general,
        backbone=backbone,
        width=width,
        teacher=teacher,
        gsd=gsd,
        classes=classes or (),
        compile=compile,
        device=device,
        workspace=workspace,
    )
    if "validation" in history:
        typer.echo(place_table("validation", history["validation"]))
    typer.echo(f"{out}: {history['steps']:,} steps")


def train_with_bar(datasets: list[Path], model: str, **options: Any) -> dict[str, Any]:
    """`api.train`, with a progress bar."""
    from rooftrace.app import api

    with progress_bar(f"Training {options['out'].stem}") as show:
        return api.train(datasets, model, on_progress=lambda done: show(done.share), **options)
