"""One scene's append-only log. Each operation records the new state of the items it changed."""

import sqlite3
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np
import shapely

from rooftrace.annotations.store.database import Database
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.runtime.errors import RooftraceError

_ITEM_COLUMNS = "c.item, c.status, c.outline, c.score, c.tags, c.operation"
_CHANGES = "changes c JOIN operations o ON o.id = c.operation"


def new_id() -> str:
    return uuid.uuid4().hex[:16]


class Clash(RooftraceError):
    """Somebody else changed the same shape first."""


@dataclass(frozen=True)
class Stamp:
    """Who sends an operation, from where, and knowing what."""

    author: str
    #: The tool: editor, canvas, import.
    origin: str
    #: One browser tab. Its own earlier operations never clash with its later ones.
    client: str = ""
    #: The revision on the sender's screen. None overrules whatever has happened since.
    seen: int | None = None
    #: An operation is applied once, however often its key is sent.
    key: str = field(default_factory=new_id)


class EditLog:
    def __init__(self, database: Database, scene: str) -> None:
        self._database, self._scene = database, scene
        self._latest = Labels()

    def labels(self) -> Labels:
        with self._database.reading() as connection:
            return self._caught_up(connection)

    def changes_between(self, after: int, until: int) -> list[Item]:
        with self._database.reading() as connection:
            return list({i.id: i for i in self._changes(connection, after, until)}.values())

    def append(self, kind: str, stamp: Stamp, decide: Callable[[Labels], list[Item]]) -> list[Item]:
        """Store what `decide` makes of the current labels, with no other writer in between."""
        with self._database.writing() as connection:
            if earlier := self._operation_with(connection, stamp.key):
                return self._changes(connection, earlier - 1, earlier)
            labels = self._caught_up(connection)
            items = decide(labels)
            self._refuse_clashes(connection, stamp, labels, [item.id for item in items])
            if items:
                self._insert(connection, kind, stamp, items)
            return items

    def undo(self, stamp: Stamp) -> None:
        self._step("undo", stamp)

    def redo(self, stamp: Stamp) -> None:
        self._step("redo", stamp)

    def stacks(self, author: str) -> tuple[list[int], list[int]]:
        """The author's operations that can be undone, and those that can be redone."""
        done: list[int] = []
        undone: list[int] = []
        query = "SELECT id, kind FROM operations WHERE scene = ? AND author = ? ORDER BY id"
        with self._database.reading() as connection:
            for operation, kind in connection.execute(query, (self._scene, author)):
                if kind == "undo":
                    undone.append(done.pop())
                elif kind == "redo":
                    done.append(undone.pop())
                else:
                    done.append(operation)
                    undone.clear()
        return done, undone

    def last_changed_by(self, item: Item) -> str:
        with self._database.reading() as connection:
            return self._sender(connection, item.revision)[0]

    def _step(self, kind: str, stamp: Stamp) -> None:
        with self._database.writing() as connection:
            if self._operation_with(connection, stamp.key):
                return
            stack = self.stacks(stamp.author)[kind == "redo"]
            if not stack:
                raise RooftraceError(f"There is nothing of yours to {kind}.")
            after = self._changes(connection, stack[-1] - 1, stack[-1])
            before = self._states_before(connection, stack[-1], after)
            expected, wanted = (after, before) if kind == "undo" else (before, after)
            now = self._caught_up(connection).items
            moved_on = [now[item.id] for item in expected if not _same(item, now[item.id])]
            # A step that cannot be taken is still recorded, or it would block all before it.
            self._insert(connection, kind, stamp, [] if moved_on else wanted, stack[-1])
        if moved_on:
            author = self.last_changed_by(moved_on[0])
            raise RooftraceError(f"That step was skipped: {author} has changed its shapes since.")

    def _states_before(
        self, connection: sqlite3.Connection, operation: int, items: list[Item]
    ) -> list[Item]:
        # SQLite takes the other columns from the row that holds the maximum.
        rows = connection.execute(
            f"SELECT c.item, c.status, c.outline, c.score, c.tags, MAX(c.operation) "
            f"FROM {_CHANGES} WHERE o.scene = ?1 AND c.operation < ?2 "
            "AND c.item IN (SELECT item FROM changes WHERE operation = ?2) GROUP BY c.item",
            (self._scene, operation),
        )
        earlier = {item.id: item for item in _items(rows.fetchall())}
        return [earlier.get(item.id) or replace(item, status=Status.ABSENT) for item in items]

    def _refuse_clashes(
        self, connection: sqlite3.Connection, stamp: Stamp, labels: Labels, ids: list[str]
    ) -> None:
        if stamp.seen is None:
            return
        for item in filter(None, map(labels.items.get, ids)):
            if item.revision > stamp.seen:
                author, client = self._sender(connection, item.revision)
                if client != stamp.client:
                    raise Clash(f"{author} changed this shape first, so your edit was not applied.")

    def _sender(self, connection: sqlite3.Connection, operation: int) -> tuple[str, str]:
        query = "SELECT author, client FROM operations WHERE id = ?"
        return connection.execute(query, (operation,)).fetchone()

    def _operation_with(self, connection: sqlite3.Connection, key: str) -> int | None:
        row = connection.execute("SELECT id FROM operations WHERE key = ?", (key,)).fetchone()
        return row and row[0]

    def _insert(
        self,
        connection: sqlite3.Connection,
        kind: str,
        stamp: Stamp,
        items: list[Item],
        target: int | None = None,
    ) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        operation = connection.execute(
            "INSERT INTO operations (scene, key, kind, author, time, origin, client, target) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (self._scene, stamp.key, kind, stamp.author, time, stamp.origin, stamp.client, target),
        ).lastrowid
        connection.executemany(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)",
            (
                (operation, item.id, item.status, outline, item.score, item.tags)
                for item, outline in zip(items, shapely.to_wkb(outlines_of(items)), strict=True)
            ),
        )

    def _caught_up(self, connection: sqlite3.Connection) -> Labels:
        labels = self._latest
        revision = last_revision(connection, self._scene)
        if revision > labels.revision:
            changed = {i.id: i for i in self._changes(connection, labels.revision, revision)}
            self._latest = labels = Labels(revision, labels.items | changed)
        return labels

    def _changes(self, connection: sqlite3.Connection, after: int, until: int) -> list[Item]:
        rows = connection.execute(
            f"SELECT {_ITEM_COLUMNS} FROM {_CHANGES} WHERE o.scene = ? AND o.id > ? AND o.id <= ? "
            "ORDER BY o.id, c.item",
            (self._scene, after, until),
        )
        return _items(rows.fetchall())


def last_revision(connection: sqlite3.Connection, scene: str) -> int:
    query = "SELECT COALESCE(MAX(id), 0) FROM operations WHERE scene = ?"
    return connection.execute(query, (scene,)).fetchone()[0]


def _items(rows: list[tuple]) -> list[Item]:
    outlines = shapely.from_wkb(np.array([row[2] for row in rows], dtype=object))
    statuses = {status.value: status for status in Status}
    return [
        Item(item, statuses[status], outline, score, tags, revision)
        for (item, status, _, score, tags, revision), outline in zip(rows, outlines, strict=True)
    ]


def _same(first: Item, second: Item) -> bool:
    return first.status == second.status and first.outline == second.outline
