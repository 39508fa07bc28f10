"""Stored comparisons of a scene with something earlier, and what people decided about them."""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum

from rooftrace.annotations.store.database import Database, now
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.engine.changes.verdicts import Verdicts
from rooftrace.engine.outlines.pairing import pair_up
from rooftrace.engine.runtime.errors import RooftraceError

_COLUMNS = "id, scene, COALESCE(reference, earlier_scene), model, added"


class Decision(StrEnum):
    """What a person says of a change. The values are stored, so they never change."""

    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class Decided:
    """A decision, with who took it and when."""

    decision: Decision
    author: str
    #: UTC, in ISO 8601.
    time: str


@dataclass(frozen=True)
class ComparisonRecord:
    """One run of a model. Its verdicts never change; running it again makes another."""

    id: str
    #: The id of the later scene.
    scene: str
    #: The id of a reference layer, or of an earlier scene.
    before: str
    #: The version's name.
    model: str
    added: str


class ComparisonStore:
    """Safe among threads and among processes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, comparison_id: str) -> ComparisonRecord:
        """The comparison with this id."""
        with self._database.reading() as connection:
            query = f"SELECT {_COLUMNS} FROM comparisons WHERE id = ?"
            row = connection.execute(query, (comparison_id,)).fetchone()
        if row is None:
            raise RooftraceError("That comparison has been deleted.")
        return ComparisonRecord(*row)

    def latest(self, scene: str, before: str) -> ComparisonRecord | None:
        """The last comparison of the scene with that reference layer or scene, by their ids."""
        with self._database.reading() as connection:
            return _latest(connection, scene, before)

    def verdicts(self, record: ComparisonRecord) -> Verdicts:
        """In the later scene's pixels."""
        with self._database.reading() as connection:
            return _verdicts(connection, record)

    def decisions(self, record: ComparisonRecord) -> dict[int, Decided]:
        """By the verdict's index."""
        with self._database.reading() as connection:
            return _decisions(connection, record)

    def add(self, scene: str, before: str, model: str, verdicts: Verdicts) -> ComparisonRecord:
        """Store a run. A change that the last run found too keeps its decision."""
        record, content = (
            ComparisonRecord(new_id(), scene, before, model, now()),
            verdicts.to_bytes(),
        )
        with self._database.writing() as connection:
            previous = _latest(connection, scene, before)
            connection.execute(
                "INSERT INTO comparisons VALUES (?1, ?2, "
                "(SELECT id FROM reference_layers WHERE id = ?3), "
                "(SELECT id FROM scenes WHERE id = ?3), ?4, ?5, ?6)",
                (record.id, scene, before, model, record.added, content),
            )
            if previous and (decisions := _decisions(connection, previous)):
                indices, changed = list(decisions), verdicts.surest_first()
                old, new = _verdicts(connection, previous)[indices], verdicts[changed]
                for i, j in pair_up(old.outlines, new.outlines)[0].tolist():
                    if old.changes[i] == new.changes[j]:
                        _store(connection, record, int(changed[j]), decisions[indices[i]])
        return record

    def decide(
        self, record: ComparisonRecord, decisions: dict[int, Decision | None], author: str
    ) -> None:
        """Confirm or dismiss verdicts, by their indices. None leaves one open again."""
        with self._database.writing() as connection:
            if _latest(connection, record.scene, record.before) != record:
                raise RooftraceError("These two have been compared again since. Reload the page.")
            for index, decision in decisions.items():
                if decision:
                    _store(connection, record, index, Decided(decision, author, now()))
                else:
                    query = "DELETE FROM decisions WHERE comparison = ? AND position = ?"
                    connection.execute(query, (record.id, index))


def _latest(connection: sqlite3.Connection, scene: str, before: str) -> ComparisonRecord | None:
    row = connection.execute(
        f"SELECT {_COLUMNS} FROM comparisons WHERE scene = ?1 AND ?2 IN (reference, earlier_scene) "
        "ORDER BY rowid DESC LIMIT 1",
        (scene, before),
    ).fetchone()
    return row and ComparisonRecord(*row)


def _verdicts(connection: sqlite3.Connection, record: ComparisonRecord) -> Verdicts:
    query = "SELECT verdicts FROM comparisons WHERE id = ?"
    return Verdicts.from_bytes(connection.execute(query, (record.id,)).fetchone()[0])


def _decisions(connection: sqlite3.Connection, record: ComparisonRecord) -> dict[int, Decided]:
    query = "SELECT position, decision, author, time FROM decisions WHERE comparison = ?"
    rows = connection.execute(query, (record.id,)).fetchall()
    return {index: Decided(Decision(word), author, time) for index, word, author, time in rows}


def _store(
    connection: sqlite3.Connection, record: ComparisonRecord, index: int, decided: Decided
) -> None:
    connection.execute(
        "INSERT OR REPLACE INTO decisions VALUES (?, ?, ?, ?, ?)",
        (record.id, index, decided.decision, decided.author, decided.time),
    )
