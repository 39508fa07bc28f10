"""The ways in which a scene arrives together with its labels or its credit."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from rooftrace.annotations.changes.registers import tags_of
from rooftrace.annotations.exchange.coverage import Coverage
from rooftrace.annotations.exchange.formats import osm
from rooftrace.annotations.exchange.formats.registry import read_labels
from rooftrace.annotations.exchange.importing import ORIGIN_PREFIX, Existing, store_labels
from rooftrace.annotations.exchange.placing import Placed, place_labels
from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.references import Reference
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.dataset import first_of_their_kind
from rooftrace.engine.imagery.download import download
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.imagery.samples import PublicSample
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.imagery.sources import Area, Source

OnProgress = Callable[[float], None]
#: Stands for a file's name when labels come through Overpass.
OPENSTREETMAP = "OpenStreetMap"


def place_files(paths: Sequence[Path], scene: Scene, classes: Collection[str] = ()) -> Placed:
    """The buildings of one label file, or of one for each of a scene's tiles. Stores nothing."""
    parts = [
        place_labels(read_labels(path, scene, classes), scene, path.name, classes) for path in paths
    ]
    if len(parts) == 1:
        return parts[0]
    placed = Placed(
        np.concatenate([part.outlines for part in parts]),
        [tags for part in parts for tags in part.tags],
        shapely.union_all([part.extent for part in parts]),
        sum(part.repaired for part in parts),
        sum((part.skipped for part in parts), Counter()),
        np.concatenate([part.beyond for part in parts]),
        np.concatenate([part.crowds for part in parts]),
    )
    placed.keep(first_of_their_kind(placed.outlines), "repeated")
    return placed


def place_openstreetmap(workspace: Workspace, scene: Scene) -> Placed:
    """The buildings that OpenStreetMap has on a scene. Stores nothing."""
    return place_labels(workspace.overpass.buildings(scene), scene, OPENSTREETMAP)


def import_stamp(name: str, author: str) -> Stamp:
    """For the import of the file called `name`."""
    return Stamp(author, ORIGIN_PREFIX + name)


def import_placed(
    workspace: Workspace,
    record: SceneRecord,
    placed: Placed,
    stamp: Stamp,
    coverage: Coverage,
    existing: Existing | None = None,
) -> str:
    """Store placed labels as one import, and say what happened."""
    scene, log = workspace.scenes.open(record), workspace.scenes.log(record.id)
    summary = store_labels(placed, scene, log, coverage, stamp, existing)
    if stamp.origin == ORIGIN_PREFIX + OPENSTREETMAP:
        _credit_openstreetmap(workspace, record)
    return summary


def _credit_openstreetmap(workspace: Workspace, record: SceneRecord) -> None:
    if osm.CREDIT not in record.credit:
        workspace.scenes.update(replace(record, credit=f"{record.credit} {osm.CREDIT}".strip()))


def import_file(
    workspace: Workspace,
    record: SceneRecord,
    path: Path,
    author: str,
    coverage: Coverage = Coverage.FILLED,
    existing: Existing | None = None,
) -> str:
    """Read a label file onto a scene, and say what happened."""
    placed = place_files([path], workspace.scenes.open(record))
    stamp = import_stamp(path.name, author)
    return import_placed(workspace, record, placed, stamp, coverage, existing)


def import_openstreetmap(
    workspace: Workspace, record: SceneRecord, author: str, coverage: Coverage
) -> str:
    """Bring in OpenStreetMap's buildings with their credit, and say what happened."""
    placed = place_openstreetmap(workspace, workspace.scenes.open(record))
    return import_placed(workspace, record, placed, import_stamp(OPENSTREETMAP, author), coverage)


def add_reference(
    workspace: Workspace, record: SceneRecord, name: str, placed: Placed
) -> Reference:
    """Keep placed buildings as a reference layer, which is never the truth."""
    credit = osm.CREDIT if name == OPENSTREETMAP else ""
    if credit:
        # The scene's too, since the layer is shown on it, and its shapes may be adopted.
        _credit_openstreetmap(workspace, record)
    return workspace.references.add(record, name, placed.outlines, tags_of(placed), credit)


def add_practice_town(workspace: Workspace) -> SceneRecord:
    """Its west comes labelled, to compare on; its east is left to correct."""
    with workspace.scenes.staging() as folder:
        path = folder / "practice-town.tif"
        outlines = write_town(path, 1000, 800, tricky=0.16)
        credit = "Generated by Rooftrace. Not a real place."
        record = workspace.scenes.add_copies(
            [path], "Practice town (generated)", credit, generated=True
        )
    if not workspace.scenes.revision(record):
        scene, labelled = workspace.scenes.open(record), shapely.box(0, 0, 667, 800)
        outlines = outlines[shapely.intersects(outlines, labelled)]
        placed = Placed(outlines, [{}] * len(outlines), labelled)
        stamp = Stamp("Rooftrace", "generated")
        store_labels(placed, scene, workspace.scenes.log(record.id), Coverage.EXTENT, stamp)
    return record


def add_sample(
    workspace: Workspace, sample: PublicSample, author: str, on_progress: OnProgress
) -> SceneRecord:
    """Download a public sample, which is labelled throughout."""
    imagery, labels = sample.fetch(workspace.downloads, on_progress)
    record = workspace.scenes.add_copies(imagery, sample.name, sample.credit)
    if not workspace.scenes.revision(record):
        import_file(workspace, record, labels, author, Coverage.SCENE)
    return record


def add_download(
    workspace: Workspace, source: Source, area: Area, on_progress: OnProgress
) -> tuple[SceneRecord, list[str]]:
    """The new scene, and notes on what is missing from it."""
    with workspace.scenes.staging() as folder:
        path = folder / "imagery.tif"
        notes = download(source, area, path, workspace.downloads / "tiles", on_progress)
        name = f"{source.name} at {(area[1] + area[3]) / 2:.4f}, {(area[0] + area[2]) / 2:.4f}"
        return workspace.scenes.add_copies([path], name, source.attribution), notes
