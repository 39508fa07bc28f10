"""What the commands share: options, progress bars and messages."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", help="Default: $ROOFTRACE_WORKSPACE, else your data folder."),
]
ModelOption = Annotated[
    str,
    typer.Option("--model", help="footprints, tqr, unet, tqr-fast, pcm, a version, or a file."),
]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cuda, cuda:N, mps or cpu.")]
GsdOption = Annotated[
    float | None, typer.Option("--gsd", help="Metres per pixel. Overrules what files state.")
]
BandsOption = Annotated[
    tuple[int, int, int] | None,
    typer.Option("--bands", help="The red, green and blue bands, from 1."),
]
AreaOption = Annotated[
    Path | None,
    typer.Option("--area", help="A file of polygons. Only buildings centred in one are kept."),
]
CrsOption = Annotated[
    str | None, typer.Option("--crs", help="The output's CRS, such as EPSG:27700.")
]
ClassOption = Annotated[
    list[str] | None,
    typer.Option("--class", help="A class or layer that means a building, or `all`. Repeatable."),
]
ThresholdOption = Annotated[
    float | None,
    typer.Option("--threshold", min=0, max=1, help="Least score. Default: the model's."),
]
ThoroughOption = Annotated[
    bool, typer.Option("--thorough", help="Average eight flips and turns. Eight times as slow.")
]
SquareOption = Annotated[
    bool, typer.Option("--square", help="Fit straight, shared walls to a model's outlines.")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output if it exists.")
]
FormatOption = Annotated[
    str | None,
    typer.Option(
        "--format",
        help="geojson, gpkg, shapefile, geoparquet, csv, osm, coco, dota, yolo-obb or mask.",
    ),
]


def tell(message: str) -> None:
    """For people. Standard output is kept for results."""
    typer.echo(message, err=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. In a log it prints a line each tenth."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    started, tenths = time.monotonic(), 0
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(title), total=1)

        def show(share: float) -> None:
            nonlocal tenths
            bar.update(task, completed=share)
            if bar.disable and int(share * 10) > tenths and time.monotonic() - started > 10:
                tenths = int(share * 10)
                tell(f"{title}: {share:.0%}")

        yield show
