"""Reference layers: somebody else's buildings, to show and to compare, but never the truth."""

import json
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rooftrace.annotations.store.database import Database, first_unused, now
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.errors import RooftraceError

_KEPT_IN_MEMORY = 4


@dataclass(frozen=True)
class Reference:
    """One layer on one scene. Its shapes never change."""

    id: str
    #: Unlike that of any other layer on its scene.
    name: str
    buildings: int
    #: Its licence's notice, or empty.
    credit: str


class ReferenceStore:
    """The layers lie outside the log of labels, so nothing that scores or trains can see them."""

    def __init__(self, database: Database) -> None:
        self._database = database
        #: A layer's buildings in scene pixels, and each one's (N,) attributes as JSON or None.
        self.shapes = lru_cache(_KEPT_IN_MEMORY)(self._read_shapes)

    def on(self, record: SceneRecord, removed: bool = False) -> list[Reference]:
        """A scene's layers, oldest first: those in use, or those that were `removed`."""
        with self._database.reading() as connection:
            rows = connection.execute(
                "SELECT id, name, buildings, credit FROM reference_layers "
                "WHERE scene = ? AND (removed IS NOT NULL) = ? ORDER BY rowid",
                (record.id, removed),
            ).fetchall()
        return [Reference(*row) for row in rows]

    def find(self, record: SceneRecord, reference_id: str) -> Reference | None:
        """The scene's layer with this id, even if it was removed."""
        layers = self.on(record) + self.on(record, removed=True)
        return next((layer for layer in layers if layer.id == reference_id), None)

    def add(
        self,
        record: SceneRecord,
        name: str,
        outlines: np.ndarray,
        tags: np.ndarray,
        credit: str = "",
    ) -> Reference:
        """Store (N,) outlines in scene pixels with their `tags`. The same again is one layer."""
        if not len(outlines):
            raise RooftraceError(f"{name} holds no buildings, so there is nothing to keep.")
        content = Buildings.of(outlines).to_bytes(), json.dumps(tags.tolist())
        with self._database.writing() as connection:
            rows = connection.execute(
                "SELECT id, name, shapes = ? AND tags = ? FROM reference_layers WHERE scene = ?",
                (*content, record.id),
            ).fetchall()
            layer_id = next((known for known, _, is_same in rows if is_same), None)
            if layer_id is None:
                layer_id, name = new_id(), first_unused(name, {taken for _, taken, _ in rows})
                connection.execute(
                    "INSERT INTO reference_layers VALUES (?, ?, ?, ?, ?, NULL, ?, ?)",
                    (layer_id, record.id, name, len(outlines), credit, *content),
                )
            connection.execute(
                "UPDATE reference_layers SET removed = NULL WHERE id = ?", (layer_id,)
            )
        return next(layer for layer in self.on(record) if layer.id == layer_id)

    def set_removed(self, layer: Reference, removed: bool) -> None:
        """Put a layer away, with its comparisons and their decisions, or bring it back."""
        with self._database.writing() as connection:
            query = "UPDATE reference_layers SET removed = ? WHERE id = ?"
            connection.execute(query, (now() if removed else None, layer.id))

    def _read_shapes(self, layer: Reference) -> tuple[Buildings, np.ndarray]:
        with self._database.reading() as connection:
            query = "SELECT shapes, tags FROM reference_layers WHERE id = ?"
            row = connection.execute(query, (layer.id,)).fetchone()
        if row is None:
            raise RooftraceError(f"The layer {layer.name} has been deleted with its scene.")
        return Buildings.from_bytes(row[0]), np.array(json.loads(row[1]), dtype=object)
