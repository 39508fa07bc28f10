"""The command that writes a scene's changes to OpenStreetMap."""

from __future__ import annotations

import getpass
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from rooftrace.app.cli.opening import SceneArgument, open_workspace, scene_named
from rooftrace.app.cli.terminal import OverwriteOption, WorkspaceOption, tell
from rooftrace.engine.runtime.errors import RooftraceError

commands = typer.Typer()


@commands.command()
def osm(
    scene: SceneArgument,
    out: Annotated[Path, typer.Argument(help="An .osm file for JOSM, or an .osc (osmChange).")],
    against: Annotated[
        Path | None, typer.Option(help="An .osm file of the area. Default: ask Overpass.")
    ] = None,
    mend: Annotated[
        bool, typer.Option("--mend", help="First trim slight overlaps and square corners.")
    ] = False,
    validated: Annotated[
        bool, typer.Option("--validated", help="Only the changes in validated cells.")
    ] = False,
    overwrite: OverwriteOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Check a scene's buildings, and write what differs from OpenStreetMap. Uploads nothing."""
    from rooftrace.annotations.exchange.exporting import faults_of
    from rooftrace.annotations.exchange.openstreetmap.extract import from_overpass, read_extract
    from rooftrace.annotations.exchange.openstreetmap.round_trip import plan_round_trip
    from rooftrace.annotations.review import checks
    from rooftrace.annotations.review.states import only_validated
    from rooftrace.annotations.store.edit_log import Stamp
    from rooftrace.engine.runtime.files import check_output, write_atomically

    suffix = out.suffix.lower()
    if suffix not in (".osm", ".osc"):
        raise RooftraceError(f"{out.name} must end in .osm or .osc.")
    check_output(out, overwrite, [against] if against else [])
    opened = open_workspace(workspace)
    record = scene_named(opened, scene)
    editing = opened.predictions.edit_context(record, opened.versions.default(record))
    extract = (
        read_extract(against) if against else from_overpass(opened.overpass.objects(editing.scene))
    )
    if mend:
        mended = checks.mend(editing.log, faults_of(editing), Stamp(getpass.getuser(), "checks"))
        tell(f"Shapes mended: {mended:,}")
    for check, count in Counter(fault.check for fault in faults_of(editing)).items():
        tell(f"{check}: {count:,}")
    within = only_validated(editing.log.labels()).complete if validated else None
    trip = plan_round_trip(editing.scene, editing.log, extract, record.credit, within)
    for sentence in trip.left_out:
        tell(sentence)
    changeset = trip.changeset
    write_atomically(out, changeset.as_osm() if suffix == ".osm" else changeset.as_osmchange())
    typer.echo(trip.summary())
