"""Model versions: the shipped ones, and those trained or imported in a workspace."""

import shutil
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from rooftrace.annotations.store.database import Database, unused_name
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.engine.models.catalogue import SHIPPED, Card, read_card, weights_key
from rooftrace.engine.models.specs import PRESETS
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing


@dataclass(frozen=True)
class Version:
    id: str
    name: str
    path: Path
    parent: str | None = None
    #: When it came into the workspace. None for a shipped model.
    added: str | None = None

    @cached_property
    def card(self) -> Card:
        return read_card(self.path)

    @property
    def damage(self) -> str | None:
        try:
            _ = self.card
        except RooftraceError as error:
            return str(error)
        return None

    @property
    def architecture(self) -> str:
        return self.card.config.architecture

    @property
    def key(self) -> str:
        return weights_key(self.path)


class VersionStore:
    def __init__(self, root: Path, database: Database) -> None:
        self._folder, self._database = root / "models", database

    def all(self) -> list[Version]:
        return [version for version in self._listed() if not version.damage]

    def damaged(self) -> list[Version]:
        return [version for version in self._listed() if version.damage]

    def _listed(self) -> list[Version]:
        with self._database.reading() as connection:
            query = "SELECT id, name, parent, added FROM models WHERE NOT deleted ORDER BY rowid"
            rows = connection.execute(query).fetchall()
        own = [
            Version(key, name, self._path(key), parent, added) for key, name, parent, added in rows
        ]
        return [Version(name, name, path) for name, path in SHIPPED.items()] + own

    def get(self, name: str) -> Version:
        """By id, by name, or as `tqr@current`."""
        versions = self.all()
        family = name.removesuffix("@current")
        if family != name and any(version.architecture == family for version in versions):
            return self.current(family)
        for version in versions:
            if name in (version.id, version.name):
                return version
        if name in PRESETS:
            raise RooftraceError(
                f"{name} has no trained weights. Make some with `rooftrace train --fresh`."
            )
        known = ", ".join(version.name for version in versions)
        raise RooftraceError(f"There is no model '{name}'. Use {known} or a .safetensors file.")

    def current(self, architecture: str, record: SceneRecord | None = None) -> Version:
        return self._been_current(architecture)[-1]

    def previous(self, architecture: str) -> Version | None:
        """What `roll_back` would make current."""
        earlier = self._been_current(architecture)[:-1]
        return earlier[-1] if earlier else None

    def make_current(self, version: Version) -> None:
        if self.current(version.architecture).id != version.id:
            with self._database.writing() as connection:
                self._make_current(connection, version)

    def roll_back(self, architecture: str) -> None:
        with self._database.writing() as connection:
            connection.execute(
                "DELETE FROM current_models WHERE position = "
                "(SELECT MAX(position) FROM current_models WHERE architecture = ?)",
                (architecture,),
            )

    def add(
        self, key: str, file: Path, name: str, parent: str | None = None, current: bool = False
    ) -> None:
        """Take in a copy of a checkpoint. Adding the same `key` again does nothing."""
        with self._database.writing() as connection:
            if connection.execute("SELECT 1 FROM models WHERE id = ?", (key,)).fetchone():
                return
            with replacing(self._path(key)) as scratch:
                shutil.copyfile(file, scratch)
            name = unused_name(
                connection, "models", f"{name} (imported)" if name in PRESETS else name
            )
            added = datetime.now(UTC).isoformat(timespec="seconds")
            connection.execute(
                "INSERT INTO models VALUES (?, ?, ?, ?, 0)", (key, name, parent, added)
            )
            if current:
                self._make_current(connection, Version(key, name, file))

    def next_name(self, architecture: str) -> str:
        with self._database.reading() as connection:
            count = connection.execute("SELECT COUNT(*) FROM models").fetchone()[0]
        return f"{architecture}-v{count + 2}"

    def rename(self, version: Version, name: str) -> None:
        name = name.strip()
        taken = {other.name for other in self._listed() if other.id != version.id}
        if not name or name in taken | set(PRESETS) or name.endswith("@current"):
            raise RooftraceError("Give a name that no other model has.")
        with self._database.writing() as connection:
            connection.execute("UPDATE models SET name = ? WHERE id = ?", (name, version.id))

    def delete(self, version: Version) -> None:
        """If it was current, the one before it is again."""
        if version.added is None:
            raise RooftraceError("A shipped model cannot be deleted.")
        with self._database.writing() as connection:
            # The row stays, so that the job that made it cannot bring it back.
            connection.execute(
                "UPDATE models SET deleted = 1, name = id WHERE id = ?", (version.id,)
            )
            connection.execute("DELETE FROM current_models WHERE model = ?", (version.id,))
        version.path.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.safetensors"

    def _make_current(self, connection: sqlite3.Connection, version: Version) -> None:
        query = "INSERT INTO current_models (architecture, model) VALUES (?, ?)"
        connection.execute(query, (version.architecture, version.id))

    def _been_current(self, architecture: str) -> list[Version]:
        query = "SELECT model FROM current_models WHERE architecture = ? ORDER BY position"
        with self._database.reading() as connection:
            keys = [key for (key,) in connection.execute(query, (architecture,))]
        # From one listing, since someone else may be deleting a version.
        sound = {each.id: each for each in self.all() if each.architecture == architecture}
        return [*sound.values()][:1] + [sound[key] for key in keys if key in sound]
