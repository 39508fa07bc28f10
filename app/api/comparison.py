"""Finding what changed, and adding it up by zone."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rooftrace.annotations.changes.finding import find_changes
from rooftrace.annotations.changes.registers import is_imagery, place_register, tags_of
from rooftrace.annotations.changes.result import SceneChanges
from rooftrace.annotations.exchange.exporting import in_crs
from rooftrace.annotations.exchange.formats.layer import Layer
from rooftrace.annotations.exchange.formats.registry import (
    check_layer_output,
    files_of,
    write_layer,
)
from rooftrace.annotations.exchange.totals import Totals, totals_of_file, totals_of_layer
from rooftrace.annotations.exchange.zones import area_of_interest, read_zones
from rooftrace.annotations.models.detectors import load_detector
from rooftrace.app.api.detection import as_paths, with_scale
from rooftrace.app.api.lookup import PathIn, find_model
from rooftrace.app.api.result import MapResult
from rooftrace.app.reports.changes import render_changes, section_of
from rooftrace.engine.changes.aligned import Aligned
from rooftrace.engine.imagery.display import Display
from rooftrace.engine.imagery.raster import Bands
from rooftrace.engine.imagery.scene import Scene, open_scene
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import check_output, write_atomically


@dataclass(frozen=True)
class Changes(MapResult):
    """A verdict for each building of one scene."""

    found: SceneChanges
    #: Sentences on how the inputs were read, which the user should see.
    notes: tuple[str, ...]
    #: The files that it was made from, which it never replaces.
    inputs: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.found.verdicts)

    @property
    def scene(self) -> Scene:
        """The later imagery."""
        return self.found.scene

    @property
    def counts(self) -> dict[str, int]:
        """How many buildings are new, demolished, extended, unchanged and unclear."""
        return self.found.verdicts.counts()

    def layer(self) -> Layer:
        """The buildings as the writers take them."""
        return self.found.layer()

    def save(
        self, path: PathIn, format: str | None = None, overwrite: bool = False, crs: object = None
    ) -> None:
        """Write a GIS file in the format that its suffix picks, or in the one named."""
        check_layer_output(Path(path), format, overwrite, self.inputs)
        write_layer(in_crs(self.layer(), crs), Path(path), format, overwrite)

    def save_report(self, path: PathIn, overwrite: bool = False) -> None:
        """Write one HTML file with the totals, and a pair of thumbnails for each change."""
        check_output(Path(path), overwrite, self.inputs)
        page = render_changes([section_of(self.scene.name, self.found)])
        write_atomically(Path(path), page.encode())


def changes(
    before: PathIn | Sequence[PathIn],
    after: PathIn | Sequence[PathIn],
    model: PathIn = DEFAULT_MODEL,
    *,
    gsd: float | None = None,
    bands: Bands | None = None,
    area: PathIn | None = None,
    classes: Collection[str] = (),
    off_scene: bool = True,
    device: str = "auto",
    workspace: PathIn | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Changes:
    """What is new, demolished or extended in the imagery `after`.

    `before` is a label file, or earlier imagery. Adjacent GeoTIFFs, on either side, are taken as
    one. `area` is a file of polygons. `classes` names a label file's buildings where it has several
    classes. `off_scene` lists its buildings that lie outside the imagery, as unclear.
    """
    weights, earlier_paths = find_model(model, workspace), as_paths(before)
    for path in earlier_paths:
        if not path.is_file():
            raise RooftraceError(f"{path} is not a file. Check the path.")
    scene = open_scene(as_paths(after), gsd, bands)
    interest = None if area is None else area_of_interest(Path(area), scene)
    inputs = (*files_of([*earlier_paths, *scene.paths]), weights, *as_paths(area or []))
    notes, earlier, tags = list(scene.notes), None, np.empty(0, object)
    source: np.ndarray | Aligned
    if all(map(is_imagery, earlier_paths)):
        display = Display(open_scene(earlier_paths, gsd, bands))
        Aligned(display, scene).check()
        scene = with_scale(scene, device)
        source = earlier = Aligned(display, scene)
    else:
        registers = [place_register(path, scene, classes, off_scene) for path in earlier_paths]
        source = np.concatenate([placed.outlines for placed, _ in registers])
        tags = np.concatenate([tags_of(placed) for placed, _ in registers])
        notes += [note for _, own in registers for note in own]
        scene = with_scale(scene, device)
    verdicts = find_changes(source, scene, load_detector(weights, device), interest, on_progress)
    return Changes(SceneChanges(scene, verdicts, tags, earlier), tuple(notes), inputs)


def totals(buildings: PathIn | MapResult, zones: PathIn, layer: str | None = None) -> Totals:
    """The number and area of the buildings in each zone, by `change` if they have one.

    `buildings` is a GIS file, or what `detect` or `changes` gave. `layer` names the zones' layer.
    """
    polygons = read_zones(Path(zones), layer)
    if isinstance(buildings, MapResult):
        return totals_of_layer(buildings.layer(), polygons)
    return totals_of_file(Path(buildings), polygons)
