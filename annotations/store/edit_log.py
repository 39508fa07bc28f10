"""One scene's append-only log. Each operation records the new state of the items it changed."""

import sqlite3
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from rooftrace.annotations.store.database import Database, now
from rooftrace.annotations.store.labels import Item, Labels, Status, outlines_of
from rooftrace.engine.runtime.errors import RooftraceError

_ITEM_COLUMNS = "c.item, c.status, c.outline, c.score, c.tags, c.operation"
_CHANGES = "changes c JOIN operations o ON o.id = c.operation"


def new_id() -> str:
    """Sixteen random hexadecimal digits."""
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


@dataclass(frozen=True)
class Operation:
    """One entry of the log. `id` is the revision that it made, and the rest is as in `Stamp`."""

    id: int
    key: str
    kind: str
    author: str
    #: UTC, in ISO 8601.
    time: str
    origin: str


@dataclass(frozen=True)
class Change:
    """One state of an item, and who gave it that."""

    item: Item
    author: str
    #: The operation's kind; for an undo or a redo, that of the operation that it is about.
    kind: str


class EditLog:
    """Reads and appends to one scene's log. Safe among threads and among processes."""

    def __init__(self, database: Database, scene: str) -> None:
        self._database, self._scene = database, scene
        #: The labels as last read, and the key of the last operation in them.
        self._latest: tuple[Labels, str | None] = Labels(), None

    def labels(self) -> Labels:
        """The labels as they stand. Only what has changed since the last call is read."""
        with self._database.reading() as connection:
            return self._caught_up(connection)

    def changes_between(self, after: int, until: int) -> list[Item]:
        """The last state of each item that changed after one revision and up to another."""
        with self._database.reading() as connection:
            changes = self._changes(connection, after, until)
        return list({item.id: item for item in changes}.values())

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

    def undo(self, stamp: Stamp, target: str | None = None) -> list[Item]:
        """Take back the author's last operation, and return its items as they now stand.

        `target` is the key of the operation that the author means. If it was never stored, nothing
        happens. If it is no longer their last, the undo is refused.
        """
        return self._step("undo", stamp, target)

    def redo(self, stamp: Stamp, target: str | None = None) -> list[Item]:
        """Apply again what the author undid last. The arguments and result are as for `undo`."""
        return self._step("redo", stamp, target)

    def stacks(self, author: str) -> tuple[list[Operation], list[Operation]]:
        """The author's operations that can be undone, and those that can be redone; next last."""
        with self._database.reading() as connection:
            return self._stacks(connection, author)

    def operations(self, kind: str) -> list[Operation]:
        """The scene's operations of one kind, oldest first."""
        with self._database.reading() as connection:
            return self._operations(connection, "kind", kind)

    def histories(self, column: str, value: str) -> dict[str, list[Change]]:
        """By id, every state of each item that one "author" or "kind" has touched, oldest first."""
        with self._database.reading() as connection:
            rows = connection.execute(
                f"SELECT {_ITEM_COLUMNS}, o.author, COALESCE(t.kind, o.kind) FROM {_CHANGES} "
                "LEFT JOIN operations t ON t.id = o.target WHERE o.scene = ?1 AND c.item IN "
                f"(SELECT c.item FROM {_CHANGES} WHERE o.scene = ?1 AND o.{column} = ?2) "
                "ORDER BY o.id",
                (self._scene, value),
            ).fetchall()
        found: dict[str, list[Change]] = {}
        for item, row in zip(_items([row[:-2] for row in rows]), rows, strict=True):
            found.setdefault(item.id, []).append(Change(item, *row[-2:]))
        return found

    def authors(self) -> dict[int, str]:
        """The author of each of the scene's operations, by the revision that it made."""
        with self._database.reading() as connection:
            query = "SELECT id, author FROM operations WHERE scene = ?"
            return dict(connection.execute(query, (self._scene,)).fetchall())

    def last_changed_by(self, item: Item) -> str:
        """The author of the operation that gave `item` its state."""
        with self._database.reading() as connection:
            return self._sender(connection, item.revision)[0]

    def unseen_author(self, item: Item, stamp: Stamp) -> str | None:
        """Who changed `item` in another tab after the sender's screen was drawn, if anybody."""
        with self._database.reading() as connection:
            return self._unseen_author(connection, item, stamp)

    def _unseen_author(
        self, connection: sqlite3.Connection, item: Item, stamp: Stamp
    ) -> str | None:
        if stamp.seen is None or item.revision <= stamp.seen:
            return None
        author, client = self._sender(connection, item.revision)
        return None if client == stamp.client else author

    def _operations(
        self, connection: sqlite3.Connection, column: str, value: str
    ) -> list[Operation]:
        rows = connection.execute(
            "SELECT id, key, kind, author, time, origin FROM operations "
            f"WHERE scene = ? AND {column} = ? ORDER BY id",
            (self._scene, value),
        )
        return [Operation(*row) for row in rows]

    def _stacks(
        self, connection: sqlite3.Connection, author: str
    ) -> tuple[list[Operation], list[Operation]]:
        done: list[Operation] = []
        undone: list[Operation] = []
        for step in self._operations(connection, "author", author):
            if step.kind == "undo":
                undone.append(done.pop())
            elif step.kind == "redo":
                done.append(undone.pop())
            else:
                done.append(step)
                undone.clear()
        return done, undone

    def _step(self, kind: str, stamp: Stamp, target: str | None) -> list[Item]:
        with self._database.writing() as connection:
            if earlier := self._operation_with(connection, stamp.key):
                return self._changes(connection, earlier - 1, earlier)
            if target is not None and not self._operation_with(connection, target):
                return []
            done, undone = self._stacks(connection, stamp.author)
            stack = done if kind == "undo" else undone
            if target is not None and not (stack and stack[-1].key == target):
                raise RooftraceError(
                    f"Your history has changed in another tab, so nothing was {kind}ne."
                )
            if not stack:
                raise RooftraceError(f"There is nothing of yours to {kind}.")
            operation = stack[-1].id
            after = self._changes(connection, operation - 1, operation)
            before = self._states_before(connection, operation, after)
            expected, wanted = (after, before) if kind == "undo" else (before, after)
            present = self._caught_up(connection).items
            moved_on = [present[item.id] for item in expected if not _same(item, present[item.id])]
            # A step that cannot be taken is still recorded, or it would block all before it.
            self._insert(connection, kind, stamp, [] if moved_on else wanted, operation)
        if moved_on:
            author = self.last_changed_by(moved_on[0])
            raise RooftraceError(f"That step was skipped: {author} has changed its shapes since.")
        return wanted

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
        for item in filter(None, map(labels.items.get, ids)):
            if (author := self._unseen_author(connection, item, stamp)) is not None:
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
        query = "SELECT 1 FROM scenes WHERE id = ? AND removed IS NULL"
        if not connection.execute(query, (self._scene,)).fetchone():
            raise RooftraceError("This scene has been removed, so the edit was not stored.")
        operation = connection.execute(
            "INSERT INTO operations (scene, key, kind, author, time, origin, client, target) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (self._scene, stamp.key, kind, stamp.author, now(), stamp.origin, stamp.client, target),
        ).lastrowid
        connection.executemany(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)",
            (
                (operation, item.id, item.status, outline, item.score, item.tags)
                for item, outline in zip(items, shapely.to_wkb(outlines_of(items)), strict=True)
            ),
        )

    def _caught_up(self, connection: sqlite3.Connection) -> Labels:
        labels, key = self._latest
        if key != self._key_of(connection, labels.revision):
            # Another process has deleted this log, or put a backup's in its place.
            labels = Labels()
        revision = last_revision(connection, self._scene)
        if revision > labels.revision:
            changes = self._changes(connection, labels.revision, revision)
            labels = Labels(revision, labels.items | {item.id: item for item in changes})
            self._latest = labels, self._key_of(connection, revision)
        return labels

    def _key_of(self, connection: sqlite3.Connection, operation: int) -> str | None:
        row = connection.execute("SELECT key FROM operations WHERE id = ?", (operation,)).fetchone()
        return row and row[0]

    def _changes(self, connection: sqlite3.Connection, after: int, until: int) -> list[Item]:
        rows = connection.execute(
            f"SELECT {_ITEM_COLUMNS} FROM {_CHANGES} WHERE o.scene = ? AND o.id > ? AND o.id <= ? "
            "ORDER BY o.id, c.item",
            (self._scene, after, until),
        )
        return _items(rows.fetchall())


def last_revision(connection: sqlite3.Connection, scene: str) -> int:
    """The id of the scene's last operation, or 0."""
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
    return (first.status, first.outline, first.tags) == (second.status, second.outline, second.tags)
