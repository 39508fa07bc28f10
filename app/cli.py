"""The command line. Each command imports what it needs, so that `--help` is instant."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from rooftrace.app import workspace_commands
from rooftrace.app.terminal import (
    DeviceOption,
    FormatOption,
    GsdOption,
    ModelOption,
    ThresholdOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.memory import reuse_freed_memory

commands = typer.Typer(
    help="Map buildings in aerial and satellite imagery. With no command, opens the app.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

PortOption = Annotated[int | None, typer.Option("--port", min=1, max=65535, help="Default: 8501.")]
LibraryOption = Annotated[
    Path | None,
    typer.Option(
        "--library", exists=True, file_okay=False, help="A folder of imagery to open in place."
    ),
]


@commands.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    port: PortOption = None,
    library: LibraryOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    if workspace:
        os.environ["ROOFTRACE_WORKSPACE"] = str(workspace.resolve())
    if context.invoked_subcommand is None:
        serve(port, library, workspace)


@commands.command()
def serve(
    port: PortOption = None, library: LibraryOption = None, workspace: WorkspaceOption = None
) -> None:
    """Open the app."""
    from streamlit.web import cli

    from rooftrace.annotations.workspace import WORKSPACE_VARIABLE, Workspace

    os.environ[WORKSPACE_VARIABLE] = str(Workspace(workspace).root)
    if library:
        os.environ["ROOFTRACE_LIBRARY"] = str(library.resolve())
    flags = ["--server.port", str(port)] if port else []
    cli.main(["run", str(Path(__file__).with_name("server.py")), *flags], prog_name="streamlit")


@commands.command()
def detect(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images or folders.")],
    out: Annotated[Path, typer.Option(help="A file, whose suffix picks the format, or a folder.")],
    model: ModelOption = "tqr",
    gsd: GsdOption = None,
    bands: Annotated[
        tuple[int, int, int] | None, typer.Option(help="The red, green and blue bands, from 1.")
    ] = None,
    threshold: ThresholdOption = None,
    format: FormatOption = None,
    device: DeviceOption = "auto",
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Start a local Dask cluster.")] = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Find the buildings in images."""
    from rooftrace.app import api, batch

    weights = api.find_model(model, workspace)
    tasks, failures = batch.plan(inputs, out, gsd, format)
    for failure in failures:
        tell(failure)
    options: dict[str, Any] = {"bands": bands, "threshold": threshold, "device": device}
    with _cluster(scheduler, workers) as cluster:
        for task in tasks:
            try:
                with progress_bar(task.images[0].name) as show:
                    found = api.detect(
                        task.images,
                        weights,
                        gsd=task.gsd,
                        cluster=cluster,
                        on_progress=show,
                        **options,
                    )
                found.save(task.out, format)
            except (RooftraceError, OSError) as error:
                failures.append(f"{task.images[0]}: {error}")
                tell(failures[-1])
                continue
            guess = f" (at an estimated {found.scene.gsd:g} m a pixel; set it with --gsd)"
            typer.echo(f"{task.out}: {len(found):,} buildings" + guess * found.gsd_estimated)
    raise typer.Exit(1 if failures else 0)


def _cluster(scheduler: str | None, workers: int | None) -> Any:
    if not (scheduler or workers):
        return nullcontext()
    from rooftrace.engine.detection.cluster import connect

    return connect(scheduler, workers)


@commands.command(context_settings={"allow_extra_args": True})
def evaluate(
    context: typer.Context,
    dataset: Annotated[Path, typer.Argument(help="A folder with COCO annotations.json files.")],
    model: Annotated[
        list[str] | None, typer.Option(help="One or more models. Default: tqr and unet.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    gsd: GsdOption = None,
    threshold: ThresholdOption = None,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Score models on labelled imagery."""
    from rooftrace.app import api

    # In `--model tqr unet`, the parser leaves `unet` over.
    names = [*(model or []), *context.args] or ["tqr", "unet"]
    results = {}
    for name, weights in [(name, api.find_model(name, workspace)) for name in names]:
        with progress_bar(name) as show:
            results[name] = api.evaluate(
                dataset, weights, gsd=gsd, threshold=threshold, device=device, on_progress=show
            )
    typer.echo(json.dumps(results) if as_json else "\n\n".join(map(_table, results.items())))


def _table(result: tuple[str, dict[str, Any]]) -> str:
    name, figures = result
    rows = [*figures["places"].items(), ("mean", figures["mean"])]
    width = max(len(title) for title in (name, *dict(rows)))
    lines = [name.ljust(width) + "".join(f"{key:>13}" for key in figures["mean"])]
    for place, row in rows:
        lines.append(place.ljust(width) + "".join(f"{row[key]:13.3f}" for key in figures["mean"]))
    return "\n".join(lines)


@commands.command()
def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="COCO folders.")],
    minutes: Annotated[float, typer.Option(help="How long to train.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    model: ModelOption = "tqr",
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from the ImageNet backbone.")
    ] = False,
    general: Annotated[
        bool, typer.Option("--general", help="Go on training for many places, not adapting to one.")
    ] = False,
    backbone: Annotated[str | None, typer.Option(help="With --fresh: a timm model's name.")] = None,
    gsd: GsdOption = None,
    compile: Annotated[
        bool,
        typer.Option("--compile", help="Faster steps after a slow start. Needs a C++ compiler."),
    ] = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Train a model on labelled imagery. Repeat the command to resume a stopped run."""
    from rooftrace.app import api

    with progress_bar("Training") as show:
        history = api.train(
            datasets,
            model,
            minutes=minutes,
            out=out,
            fresh=fresh,
            general=general,
            backbone=backbone,
            gsd=gsd,
            compile=compile,
            device=device,
            workspace=workspace,
            on_progress=lambda progress: show(progress.share),
        )
    if "validation" in history:
        typer.echo(_table(("validation", history["validation"])))
    typer.echo(f"{out}: {history['steps']:,} steps")


commands.add_typer(workspace_commands.commands)


def main() -> None:
    reuse_freed_memory()
    try:
        commands()
    except (RooftraceError, OSError) as error:
        tell(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
