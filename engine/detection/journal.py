"""The windows that a long detection has finished, kept so that it can resume after a kill."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rooftrace.engine.runtime.errors import RooftraceError

_SCHEMA = "CREATE TABLE IF NOT EXISTS results (window INTEGER PRIMARY KEY, content BLOB, crc INT)"


class Journal:
    """A small SQLite file. Whatever in it is damaged is detected again."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def finished(self) -> dict[int, bytes]:
        """What `record` was given, by window."""
        try:
            with self._connect() as database:
                rows = []
                if database.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
                    rows = database.execute("SELECT window, content, crc FROM results").fetchall()
        except RooftraceError:
            rows = []
        if not rows:
            self.discard()
        return {index: content for index, content, crc in rows if crc == _checksum(index, content)}

    def record(self, index: int, buildings: bytes) -> None:
        """Keep one window's result."""
        with self._connect() as database:
            row = (index, buildings, _checksum(index, buildings))
            database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)

    def discard(self) -> None:
        """Delete the file."""
        self.path.unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                database.execute(_SCHEMA)
                yield database
        except (sqlite3.DatabaseError, OSError, UnicodeDecodeError) as error:
            raise RooftraceError(
                f"Progress cannot be saved in {self.path} ({error}). Check its disk."
            ) from error


def _checksum(index: int, content: object) -> int:
    return zlib.crc32(content, index) if isinstance(content, bytes) else -1
