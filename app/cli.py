"""The command line. Each command imports what it needs, so that `--help` is instant."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from rooftrace.app import research_commands, workspace_commands
from rooftrace.app.terminal import (
    DeviceOption,
    FormatOption,
    GsdOption,
    ModelOption,
    SquareOption,
    ThoroughOption,
    ThresholdOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.memory import tune_memory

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
    port: PortOption = None,
    library: LibraryOption = None,
    workspace: WorkspaceOption = None,
    host: Annotated[
        str | None, typer.Option(help="Default: 127.0.0.1. Any other machine must log in.")
    ] = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Require a login on loopback too, as behind a proxy.")
    ] = False,
    base_path: Annotated[
        str | None, typer.Option(help="A proxy's sub-path, such as /rooftrace. Implies --shared.")
    ] = None,
) -> None:
    """Open the app."""
    from streamlit.web import cli

    from rooftrace.annotations.workspace import WORKSPACE_VARIABLE, Workspace
    from rooftrace.engine.web import SHARED_VARIABLE

    os.environ[WORKSPACE_VARIABLE] = str(Workspace(workspace).root)
    if library:
        os.environ["ROOFTRACE_LIBRARY"] = str(library.resolve())
    if shared or base_path:
        os.environ[SHARED_VARIABLE] = "1"
    headless = "true" if shared or base_path or host else None
    settings = {"port": port, "address": host, "baseUrlPath": base_path, "headless": headless}
    flags = [f"--server.{name}={value}" for name, value in settings.items() if value]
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
    thorough: ThoroughOption = False,
    square: SquareOption = False,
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
                        thorough=thorough,
                        cluster=cluster,
                        on_progress=show,
                        **options,
                    )
                found.save(task.out, format, square)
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


commands.add_typer(research_commands.commands)
commands.add_typer(workspace_commands.commands)


def main() -> None:
    tune_memory()
    try:
        commands()
    except (RooftraceError, OSError) as error:
        tell(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
