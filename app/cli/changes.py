"""The commands that find what changed, and that add buildings up by zone."""

from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.terminal import (
    AreaOption,
    BandsOption,
    ClassOption,
    CrsOption,
    DeviceOption,
    GsdOption,
    ModelOption,
    OverwriteOption,
    WorkspaceOption,
    progress_bar,
    tell,
)
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import check_output, write_atomically

commands = typer.Typer()


@commands.command()
def changes(
    before: Annotated[Path, typer.Argument(help="A label file or imagery, or a folder of them.")],
    after: Annotated[Path, typer.Argument(help="Later imagery, or a folder of it.")],
    out: Annotated[Path, typer.Option(help="A file, whose suffix picks the format, or a folder.")],
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report here.")] = None,
    model: ModelOption = DEFAULT_MODEL,
    gsd: GsdOption = None,
    bands: BandsOption = None,
    area: AreaOption = None,
    crs: CrsOption = None,
    classes: ClassOption = None,
    format: Annotated[
        str | None, typer.Option(help="geojson, gpkg, shapefile, geoparquet or csv.")
    ] = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
    workspace: WorkspaceOption = None,
) -> None:
    """Find the buildings that are new, demolished or extended."""
    from rooftrace.annotations.exchange.formats.registry import check_gis_format, files_of
    from rooftrace.app import api
    from rooftrace.app.api.lookup import find_model
    from rooftrace.app.cli import batch
    from rooftrace.app.cli.pairing import Pairs
    from rooftrace.app.reports.changes import render_changes, section_of

    weights, pairs = find_model(model, workspace), Pairs(before, after)
    read = [weights, *files_of(pairs.earlier_files)]
    plan = batch.plan([after], out, gsd, format, overwrite, read, area, crs)
    check_gis_format(plan.format, "changes")
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise RooftraceError(f"The report is a web page. Call it {report.stem}.html.")
        check_output(report, overwrite)
    plan.failures += pairs.unpaired()
    sections = []

    def compare(task: batch.Task) -> str:
        earlier = list(dict.fromkeys(map(pairs.earlier_of, task.images)))
        with progress_bar(task.images[0].name) as show:
            found = api.changes(
                earlier,
                task.images,
                weights,
                gsd=task.gsd,
                bands=bands,
                area=area,
                classes=classes or (),
                # Or one register for many images would have each building listed by them all.
                off_scene=before.is_dir() or not after.is_dir() or task.out == out,
                device=device,
                on_progress=show,
            )
        found.save(task.out, format, overwrite, crs)
        if report:
            name = task.images[0].relative_to(after) if after.is_dir() else after.name
            sections.append(section_of(str(name), found.found))
        for note in found.notes:
            tell(note)
        counts = ", ".join(f"{count:,} {change}" for change, count in found.counts.items())
        return counts + batch.scale_remark(found.scene)

    succeeded = batch.run(plan, compare)
    if report and sections:
        write_atomically(report, render_changes(sections).encode())
    raise typer.Exit(0 if succeeded else 1)


@commands.command()
def totals(
    buildings: Annotated[Path, typer.Argument(help="A GIS file of buildings, or of changes.")],
    zones: Annotated[Path, typer.Argument(help="A GIS file of polygons, such as wards.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    layer: Annotated[
        str | None, typer.Option(help="The zones' layer, if there are several.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Count the buildings, and their area, in each zone."""
    from rooftrace.app import api

    if out.suffix.lower() != ".csv":
        raise RooftraceError(f"Totals are written as CSV. Call the file {out.stem}.csv.")
    check_output(out, overwrite, [buildings, zones])
    result = api.totals(buildings, zones, layer)
    write_atomically(out, result.to_csv())
    typer.echo(f"{out}: {result.buildings.sum():,} buildings in {len(result.buildings):,} zones")
    if result.outside:
        tell(f"{result.outside:,} more lie in no zone, and are not counted.")
