"""A reference layer's shapes as suggestions, so that accepting one adopts it as a label."""

from dataclasses import replace
from functools import lru_cache

import shapely

from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.editing.suggestions import Suggestions
from rooftrace.annotations.store.labels import Item
from rooftrace.annotations.store.references import Reference, ReferenceStore


def adopting(editing: EditContext, store: ReferenceStore, layer: Reference) -> EditContext:
    """The same scene and log, with the layer in place of a model's suggestions."""
    return replace(editing, suggestions=reference_suggestions(store, layer, editing.scene.frame))


class _ReferenceSuggestions(Suggestions):
    """Each keeps its attributes, and has no score."""

    def __init__(self, store: ReferenceStore, layer: Reference, frame: shapely.Polygon) -> None:
        buildings, tags = store.shapes(layer)
        on_scene = shapely.intersects(frame, buildings.outlines)
        super().__init__(layer.id, buildings[on_scene], threshold=0)
        self._tags = tags[on_scene]

    def item(self, position: int) -> Item:
        return replace(super().item(position), score=None, tags=self._tags[position])


#: The shapes of a layer that reach a scene's frame.
reference_suggestions = lru_cache(4)(_ReferenceSuggestions)
