"""The command that opens the app."""

import os
from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.terminal import (
    WorkspaceOption,
)

commands = typer.Typer()

PortOption = Annotated[int | None, typer.Option("--port", min=1, max=65535, help="Default: 8501.")]

LibraryOption = Annotated[
    Path | None,
    typer.Option(
        "--library", exists=True, file_okay=False, help="A folder of imagery to open in place."
    ),
]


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
    from rooftrace.app.web.no_delay import send_without_delay
    from rooftrace.engine.runtime.web import SHARED_VARIABLE

    os.environ[WORKSPACE_VARIABLE] = str(Workspace(workspace).root)
    if library:
        os.environ["ROOFTRACE_LIBRARY"] = str(library.resolve())
    if shared or base_path:
        os.environ[SHARED_VARIABLE] = "1"
    headless = "true" if shared or base_path or host else None
    settings = {"port": port, "address": host, "baseUrlPath": base_path, "headless": headless}
    flags = [f"--server.{name}={value}" for name, value in settings.items() if value]
    send_without_delay()
    cli.main(["run", str(Path(__file__).parents[1] / "server.py"), *flags], prog_name="streamlit")
