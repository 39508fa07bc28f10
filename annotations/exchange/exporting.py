"""Gathering the buildings to export."""

from dataclasses import replace

import numpy as np
import shapely

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.exchange.formats.layer import Layer
from rooftrace.annotations.exchange.formats.osm import Overpass
from rooftrace.annotations.exchange.placing import place_labels
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.evaluation.matching import Comparison
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import MOST_SHARED, overlaps
from rooftrace.engine.outlines.squaring import square_found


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
    return _layer_of_items(editing.scene, items, credit)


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
    layer = _layer_of_items(scene, items + missed, credit)
    return replace(layer, verdicts=np.array(verdicts + ["missed"] * len(missed), dtype=object))


def _layer_of_items(scene: Scene, items: list[Item], credit: str) -> Layer:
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


def without_mapped(layer: Layer, overpass: Overpass) -> Layer:
    """Leave out the buildings that OpenStreetMap already has."""
    mapped = place_labels(overpass.buildings(layer.scene), layer.scene, "OpenStreetMap").outlines
    new = np.ones(len(layer), dtype=bool)
    new[overlaps(layer.outlines, mapped, MOST_SHARED)[0]] = False
    return layer.select(new)
