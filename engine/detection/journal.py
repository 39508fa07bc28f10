"""The windows that a long detection has finished, kept so that it can resume after a kill."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path

    def finished(self) -> dict[int, bytes]:
        with self._connect() as database:
            return dict(database.execute("SELECT window, buildings FROM windows"))

    def record(self, index: int, buildings: bytes) -> None:
        with self._connect() as database:
            database.execute("REPLACE INTO windows VALUES (?, ?)", (index, buildings))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS windows (window INTEGER PRIMARY KEY, buildings BLOB)"
            )
            yield database
