"""The workspace's SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rooftrace.engine.runtime.errors import RooftraceError

WORKSPACE_FORMAT = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS scenes (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, facts TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS operations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scene TEXT NOT NULL REFERENCES scenes ON DELETE CASCADE,
    key TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, author TEXT NOT NULL, time TEXT NOT NULL,
    origin TEXT NOT NULL, client TEXT NOT NULL, target INTEGER
);
CREATE INDEX IF NOT EXISTS operations_by_scene ON operations (scene, id);
CREATE TABLE IF NOT EXISTS changes (
    operation INTEGER NOT NULL REFERENCES operations ON DELETE CASCADE,
    item TEXT NOT NULL, status TEXT NOT NULL, outline BLOB NOT NULL, score REAL, tags TEXT,
    PRIMARY KEY (operation, item)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS changes_by_item ON changes (item, operation);
CREATE TRIGGER IF NOT EXISTS operations_stay BEFORE UPDATE ON operations
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER IF NOT EXISTS changes_stay BEFORE UPDATE ON changes
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TABLE IF NOT EXISTS models (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, parent TEXT, added TEXT NOT NULL,
    deleted INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS current_models (
    position INTEGER PRIMARY KEY, architecture TEXT NOT NULL, model TEXT NOT NULL
);
PRAGMA user_version = {WORKSPACE_FORMAT};
COMMIT;
"""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self.reading() as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > WORKSPACE_FORMAT:
                raise RooftraceError(
                    f"The workspace {path.parent} comes from a newer Rooftrace. Upgrade to open it."
                )
            if version == 0:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(_SCHEMA)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self.path, timeout=30, isolation_level=None)
            ) as connection:
                yield connection
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise StoreUnavailable(
                f"The workspace {self.path.parent} cannot be used ({error}). Check its disk."
            ) from error

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Halves the time of a write: the last connection to close must merge SQLite's log."""
        with self.reading() as connection:
            connection.execute("PRAGMA user_version").fetchall()
            yield

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, alone among writers, that is on disk when the block ends."""
        with self.reading() as connection, connection:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            yield connection


class StoreUnavailable(RooftraceError):
    """Nothing is wrong with the request: it may work when it is sent again."""


def unused_name(connection: sqlite3.Connection, table: str, wanted: str) -> str:
    taken = {name for (name,) in connection.execute(f"SELECT name FROM {table}")}
    names = (wanted, *(f"{wanted} ({number})" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)
