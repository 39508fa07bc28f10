"""Gathering the buildings to export."""

from dataclasses import replace

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.exchange.formats.layer import Layer
from rooftrace.annotations.exchange.formats.osm import Overpass
from rooftrace.annotations.exchange.placing import place_labels
from rooftrace.annotations.review.checks import Fault, find_faults
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.evaluation.matching import Comparison
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.frames import LONLAT
from rooftrace.engine.outlines.geometry import MOST_SHARED, overlaps
from rooftrace.engine.outlines.squaring import square_found
from rooftrace.engine.runtime.errors import RooftraceError


def layer_of_found(scene: Scene, found: Buildings, credit: str = "") -> Layer:
    """A model's buildings, which nobody has judged."""
    origins = np.full(len(found), Status.SUGGESTED.value, dtype=object)
    return Layer(scene, found.outlines, found.scores, origins, np.full(len(found), None), credit)


def layer_of_labels(editing: EditContext, credit: str, with_suggestions: bool) -> Layer:
    """People's buildings and, if asked, the suggestions that nobody has judged."""
    labels = editing.log.labels()
    items: list[Item] = labels.buildings
    if with_suggestions:
        items = items + editing.suggestions.open_in(labels, editing.scene.frame)
    return layer_of_items(editing.scene, items, credit)


def layer_of_comparison(
    scene: Scene, found: Buildings, labels: Labels, comparison: Comparison, credit: str
) -> Layer:
    """A model's shapes, each with the attributes of its match, and the buildings it missed."""
    truth = labels.buildings
    tags = {ours: truth[theirs].tags for ours, theirs in comparison.pairs.tolist()}
    items = [
        Item("", Status.SUGGESTED, outline, score, tags.get(index))
        for index, (outline, score) in enumerate(zip(found.outlines, found.scores, strict=True))
    ]
    missed = [truth[index] for index in np.flatnonzero(comparison.fn)]
    verdicts = np.select([comparison.tp, comparison.fp], ["found", "false"], "not scored").tolist()
    layer = layer_of_items(scene, items + missed, credit)
    return replace(layer, verdicts=np.array(verdicts + ["missed"] * len(missed), dtype=object))


def layer_of_items(scene: Scene, items: list[Item], credit: str) -> Layer:
    """Shapes of the log or of a model, with their tags."""
    scores = np.array([item.score for item in items], dtype=float)
    origins = np.array([item.status.value for item in items], dtype=object)
    tags = np.array([item.tags for item in items], dtype=object)
    return Layer(scene, outlines_of(items), scores, origins, tags, credit)


def squared_up(layer: Layer) -> Layer:
    """With straight, shared walls for the shapes that no person has judged."""
    scene, suggested = layer.scene, layer.origins == Status.SUGGESTED.value
    found = Buildings(layer.outlines[suggested], layer.scores[suggested])
    outlines = layer.outlines.copy()
    outlines[suggested] = square_found(found, scene.pixel_size, scene.frame)
    return replace(layer, outlines=outlines).select(~shapely.is_empty(outlines))


def known_crs(crs: object) -> str:
    """A CRS as a user gives it, such as EPSG:27700, in the one spelling that we use."""
    try:
        parsed = CRS.from_user_input(crs).to_2d()
    except CRSError as error:
        raise RooftraceError(f"There is no CRS '{crs}'. Give one such as EPSG:3857.") from error
    if not (parsed.is_projected or parsed.is_geographic):
        raise RooftraceError(f"{parsed.name} is no CRS for a map. Give one such as EPSG:3857.")
    return LONLAT if parsed.equals(LONLAT, ignore_axis_order=True) else parsed.to_string()


def in_crs(layer: Layer, crs: object) -> Layer:
    """The layer, to be written in the CRS that a user gives. None leaves it to the format."""
    if crs is None:
        return layer
    if layer.scene.georeference is None:
        raise RooftraceError(f"{layer.scene.name} has no georeference, so it fits no CRS.")
    return replace(layer, crs=known_crs(crs))


def without_mapped(layer: Layer, overpass: Overpass) -> Layer:
    """Leave out the buildings that OpenStreetMap already has."""
    mapped = place_labels(overpass.buildings(layer.scene), layer.scene, "OpenStreetMap").outlines
    new = np.ones(len(layer), dtype=bool)
    new[overlaps(layer.outlines, mapped, MOST_SHARED)[0]] = False
    return layer.select(new)


def faults_of(editing: EditContext) -> list[Fault]:
    """What the checks find in a scene's labels."""
    labels = editing.log.labels()
    truncated = layer_of_items(editing.scene, labels.buildings, "").truncated()
    return find_faults(editing, labels, truncated)
