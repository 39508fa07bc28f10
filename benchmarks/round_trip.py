"""What JOSM's validator says before and after a scene's changes are applied to OpenStreetMap.

    python -m benchmarks.round_trip [GEOTIFF LABELS]

With files, every second label stands for OpenStreetMap, and the model's suggestions for the rest
are accepted and mended. Those that still overlap are rejected, as a person might. Without files,
the tests' extract gets one edit of each kind. pyosmium applies the changes. It needs Debian's
`josm`; the exit status is 1 if there is a new warning or error.
"""

import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.josm import validate
from rooftrace.annotations import intake
from rooftrace.annotations.editing.request import Edit
from rooftrace.annotations.exchange.coverage import Coverage
from rooftrace.annotations.exchange.exporting import faults_of, layer_of_found
from rooftrace.annotations.exchange.formats import josm
from rooftrace.annotations.exchange.openstreetmap.extract import read_extract
from rooftrace.annotations.exchange.openstreetmap.round_trip import plan_round_trip
from rooftrace.annotations.review.checks import Check, mend
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.buildings import Buildings
from tests.openstreetmap import a_day_s_work, uploaded, write_extract


def write_half(scene: Scene, labels: Path, path: Path) -> None:
    """Every second label as an extract, with ids and versions."""
    outlines = intake.place_files([labels], scene).outlines[::2]
    josm.write(layer_of_found(scene, Buildings(outlines, np.ones(len(outlines)))), path)
    text = re.sub(r' id="-(\d+)"', r' id="\1" version="1"', path.read_text())
    path.write_text(text.replace('ref="-', 'ref="'))


def main(folder: Path, image: str = "", labels: str = "") -> bool:
    """Print the validator's counts, and say whether a warning or an error has become commoner."""
    workspace, source = Workspace(folder / "workspace"), folder / "source.osm"
    if not image:
        write_town(folder / "town.tif", 512, 384, seed=1)
    record = workspace.scenes.add_in_place([Path(image or folder / "town.tif")])
    scene, version = workspace.scenes.open(record), workspace.versions.default(record)
    if image:
        write_half(scene, Path(labels), source)
        workspace.predictions.wait_for(record, version)
    else:
        write_extract(scene, source)
    intake.import_file(workspace, record, source, "mapper", Coverage.NONE)
    editing = workspace.predictions.edit_context(record, version)
    if image:
        waiting = editing.suggestions.open_in(editing.log.labels(), scene.frame)
        editing.apply(Edit("accept", [item.id for item in waiting]), Stamp("mapper", "editor"))
    else:
        a_day_s_work(editing)
    started = time.process_time()
    while mended := mend(editing.log, faults_of(editing), Stamp("mapper", "checks")):
        print(f"{mended} mended")
    print("Left to a person:", dict(Counter(str(fault.check) for fault in faults_of(editing))))
    overlapping = [fault.item.id for fault in faults_of(editing) if fault.check == Check.OVERLAP]
    editing.apply(Edit("remove", overlapping), Stamp("mapper", "editor"))
    trip = plan_round_trip(scene, editing.log, read_extract(source), "Imagery")
    print(trip.summary(), *trip.left_out, f"{time.process_time() - started:.1f} s of CPU")
    before, after = validate(source), validate(uploaded(source, trip.changeset))
    for fault in sorted(before | after):
        print(f"{before[fault]:5} -> {after[fault]:5}  {': '.join(fault)}")
    (folder / "changes.osm").write_bytes(trip.changeset.as_osm())
    print("In the file for JOSM alone:", dict(validate(folder / "changes.osm")))
    return any(severity != "Other" for severity, _ in after - before)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), *sys.argv[1:]))
