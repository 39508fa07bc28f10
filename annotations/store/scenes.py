"""The workspace's scenes: adding, opening and removing them."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import shapely

from rooftrace.annotations.store.database import Database, unused_name
from rooftrace.annotations.store.edit_log import EditLog, last_revision
from rooftrace.engine.imagery.display import Display
from rooftrace.engine.imagery.raster import Bands
from rooftrace.engine.imagery.scene import Scene, open_scene, sidecars_of
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing

_SCENES_KEPT_OPEN = 8


@dataclass(frozen=True)
class SceneRecord:
    id: str
    name: str
    #: Relative to the workspace for its own copies, absolute for files opened in place.
    paths: tuple[str, ...]
    #: Width and height. Labels are in these pixels, so files of another size are refused.
    size: tuple[int, int]
    #: Longitude, latitude corners; empty for a picture with no georeference.
    footprint: tuple[tuple[float, float], ...] = ()
    credit: str = ""
    generated: bool = False
    gsd: float | None = None
    gsd_estimated: bool = False
    bands: Bands | None = None


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


class SceneStore:
    def __init__(
        self, root: Path, database: Database, allowed_folders: list[Path] | None = None
    ) -> None:
        """With a `allowed_folders`, no file is read outside the workspace and those folders."""
        self._root, self._database, self._allowed_folders = root, database, allowed_folders
        self._open = lru_cache(_SCENES_KEPT_OPEN)(self._open_files)
        self._display = lru_cache(_SCENES_KEPT_OPEN)(lambda scene, path, _: Display.of(scene, path))
        self.log = lru_cache(_SCENES_KEPT_OPEN)(lambda scene_id: EditLog(database, scene_id))

    def all(self) -> list[SceneRecord]:
        return self._select("")

    def edited(self) -> list[SceneRecord]:
        return self._select("WHERE id IN (SELECT scene FROM operations)")

    def get(self, id_or_name: str) -> SceneRecord:
        if found := self._select("WHERE id = ?1 OR name = ?1", id_or_name):
            return found[0]
        raise RooftraceError(f"The workspace has no scene '{id_or_name}'. See `rooftrace scenes`.")

    def revision(self, record: SceneRecord) -> int:
        """Its last operation, or 0, without loading its labels."""
        with self._database.reading() as connection:
            return last_revision(connection, record.id)

    def folder(self, record: SceneRecord) -> Path:
        return self._root / "scenes" / record.id

    def cache(self, record: SceneRecord) -> Path:
        """Where to keep what can be made again from this scene as it is read now."""
        return self.folder(record) / "cache" / self.open(record).fingerprint

    def open(self, record: SceneRecord) -> Scene:
        paths = tuple(self._root / path for path in record.paths)
        changed = tuple(path.exists() and path.stat().st_mtime_ns for path in paths)
        scene = self._open(paths, record.gsd, record.bands, changed)
        if (scene.width, scene.height) != record.size:
            raise RooftraceError(
                f"{scene.name} has changed size since it was added, so its labels no longer fit. "
                "Put the original back."
            )
        return scene

    def overview(self, record: SceneRecord) -> Path:
        return self.folder(record) / "cache" / f"overview-{self.open(record).pixels_key}.tif"

    def display(self, record: SceneRecord) -> Display:
        overview = self.overview(record)
        return self._display(self.open(record), overview, overview.exists())

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder on the workspace's disk."""
        with tempfile.TemporaryDirectory(dir=self._root, prefix=".staging-") as folder:
            yield Path(folder)

    def add_in_place(self, paths: Sequence[Path]) -> SceneRecord:
        resolved = sorted(path.resolve() for path in paths)
        self._check_allowed(resolved)
        scene_id = hashlib.sha256(repr([str(path) for path in resolved]).encode()).hexdigest()[:16]
        return self._insert(_record(scene_id, open_scene(resolved), tuple(map(str, resolved))))

    def add_copies(
        self, images: Sequence[Path], name: str = "", credit: str = "", generated: bool = False
    ) -> SceneRecord:
        """Make one scene of `images`, copied into the workspace with their world files."""
        files = sorted([*images, *sidecars_of(images)])
        digest = hashlib.sha256()
        for path in files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        scene_id = digest.hexdigest()[:16]
        if known := self._select("WHERE id = ?", scene_id):
            return known[0]
        home = Path("scenes", scene_id, "imagery")
        record = _record(
            scene_id, open_scene(images), tuple((home / i.name).as_posix() for i in images)
        )
        for path in files:
            with replacing(self._root / home / path.name) as scratch:
                shutil.copyfile(path, scratch)
        return self._insert(
            replace(record, name=name or record.name, credit=credit, generated=generated)
        )

    def update(self, record: SceneRecord) -> SceneRecord:
        """Store new reading settings, if the scene opens with them."""
        self.open(record)
        self.store(record)
        return record

    def store(self, record: SceneRecord) -> None:
        with self._database.writing() as connection:
            connection.execute(
                "UPDATE scenes SET facts = ? WHERE id = ?", (_facts(record), record.id)
            )

    def may_read(self, path: Path) -> bool:
        if self._allowed_folders is None:
            return True
        return any(map(path.resolve().is_relative_to, [self._root, *self._allowed_folders]))

    def remove(self, record: SceneRecord) -> None:
        """Remove a scene, its labels and the workspace's copy. Files opened in place stay."""
        with self._database.writing() as connection:
            connection.execute("DELETE FROM scenes WHERE id = ?", (record.id,))
        for cache in (self.log, self._open, self._display):
            cache.cache_clear()
        shutil.rmtree(self.folder(record), ignore_errors=True)

    def _open_files(
        self, paths: tuple[Path, ...], gsd: float | None, bands: Bands | None, changed: object
    ) -> Scene:
        self._check_allowed(paths)
        return open_scene(paths, gsd, bands)

    def _check_allowed(self, paths: Sequence[Path]) -> None:
        if self._allowed_folders is None:
            return
        present = [path.resolve() for path in paths if path.exists()]
        if not all(map(self.may_read, paths)) or not all(map(self.may_read, sidecars_of(present))):
            raise RooftraceError(
                f"{paths[0].name} lies outside this shared server's workspace and library. "
                "Ask its operator to move it into the library."
            )

    def _insert(self, record: SceneRecord) -> SceneRecord:
        with self._database.writing() as connection:
            row = (record.id, unused_name(connection, "scenes", record.name), _facts(record))
            connection.execute("INSERT OR IGNORE INTO scenes VALUES (?, ?, ?)", row)
        return self.get(record.id)

    def _select(self, condition: str, *values: str) -> list[SceneRecord]:
        with self._database.reading() as connection:
            rows = connection.execute(f"SELECT * FROM scenes {condition} ORDER BY rowid", values)
            return [
                SceneRecord(key, name, **{k: _frozen(v) for k, v in json.loads(facts).items()})
                for key, name, facts in rows
            ]


def _facts(record: SceneRecord) -> str:
    return json.dumps({k: v for k, v in asdict(record).items() if k not in ("id", "name")})


def _record(scene_id: str, scene: Scene, paths: tuple[str, ...]) -> SceneRecord:
    footprint: tuple[Any, ...] = ()
    if scene.georeference:
        corners = scene.georeference.points_to_map(shapely.get_coordinates(scene.frame)[:4])
        footprint = tuple(map(tuple, corners.tolist()))
    others = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return SceneRecord(
        scene_id, scene.paths[0].stem + others, paths, (scene.width, scene.height), footprint
    )
