"""The workspace's scenes: adding, opening, finding again and removing them."""

import filecmp
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from rooftrace.annotations.store.database import Database, now, unused_name
from rooftrace.annotations.store.edit_log import EditLog, last_revision, new_id
from rooftrace.annotations.store.identity import content_digest, same_place
from rooftrace.annotations.store.progress import Progress
from rooftrace.annotations.store.scene_record import SceneRecord, footprint_of
from rooftrace.annotations.store.scratch import staging_folder
from rooftrace.engine.imagery.display import Display
from rooftrace.engine.imagery.raster import Bands
from rooftrace.engine.imagery.scene import Scene, open_scene, sidecars_of
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing

LONGEST_NAME = 120
_SCENES_KEPT_OPEN = 8
_COLUMNS = "id, name, facts, removed"
_HOW_TO_LOCATE = (
    "The labels are safe. Locate the image on the map page, or with `rooftrace locate`."
)


class MissingImagery(RooftraceError):
    """A scene's files are gone, or now hold another image. `SceneStore.locate` mends that."""


class OtherImagery(RooftraceError):
    """The files are of the scene's size, but show something else or lie elsewhere."""


class SceneStore:
    """With `allowed_folders`, no file is read outside the workspace and those folders."""

    def __init__(
        self, root: Path, database: Database, allowed_folders: list[Path] | None = None
    ) -> None:
        self._root, self._database, self._allowed_folders = root, database, allowed_folders
        # Each is also keyed by the files' states, so that a changed file is read again.
        self._open = lru_cache(_SCENES_KEPT_OPEN)(self._open_files)
        self._digest = lru_cache(_SCENES_KEPT_OPEN)(lambda paths, _: content_digest(paths))
        self._display = lru_cache(_SCENES_KEPT_OPEN)(_checked_display)
        self._progress = lru_cache(256)(self._read_progress)
        #: The edit log of the scene with this id.
        self.log = lru_cache(_SCENES_KEPT_OPEN)(lambda scene_id: EditLog(database, scene_id))

    def all(self) -> list[SceneRecord]:
        """The scenes in use, oldest first."""
        return self._select("removed IS NULL")

    def edited(self) -> list[SceneRecord]:
        """The scenes in use that have an edit or an import."""
        return self._select("removed IS NULL AND id IN (SELECT scene FROM operations)")

    def in_bin(self) -> list[SceneRecord]:
        """The removed scenes that can be restored."""
        return self._select("removed IS NOT NULL")

    def get(self, id_or_name: str) -> SceneRecord:
        """The scene in use with this id or name."""
        found = self._select("id = ?1 OR name = ?1", id_or_name)
        if not found:
            raise RooftraceError(
                f"The workspace has no scene '{id_or_name}'. See `rooftrace scenes`."
            )
        if found[0].removed:
            raise RooftraceError(
                f"The scene '{found[0].name}' was removed. The bin, in the app, restores it."
            )
        return found[0]

    def is_in_use(self, record: SceneRecord) -> bool:
        """Whether it is neither in the bin nor deleted."""
        return bool(self._select("id = ? AND removed IS NULL", record.id))

    def revision(self, record: SceneRecord) -> int:
        """Its last operation, or 0, without loading its labels."""
        with self._database.reading() as connection:
            return last_revision(connection, record.id)

    def progress(self, record: SceneRecord) -> Progress:
        """How far its labelling is."""
        return self._progress(record, self.revision(record))

    def folder(self, record: SceneRecord) -> Path:
        """Where its caches lie, and its imagery unless that was opened in place."""
        return self._root / "scenes" / record.id

    def files(self, record: SceneRecord) -> tuple[Path, ...]:
        """The absolute paths of its images."""
        return tuple(self._root / path for path in record.paths)

    def cache(self, record: SceneRecord) -> Path:
        """Where to keep what can be made again from this scene as it is read now."""
        return self.folder(record) / "cache" / self.open(record).fingerprint

    def open(self, record: SceneRecord) -> Scene:
        """Its imagery, or `MissingImagery` unless that is what its labels were drawn on."""
        paths = self.files(record)
        for path in paths:
            if self.may_read(path) and not path.is_file():
                raise MissingImagery(f"{path} is missing. {_HOW_TO_LOCATE}")
        states = _file_states(paths)
        scene = self._open(paths, record.gsd, record.bands, record.gsd_estimated, states)
        if (scene.width, scene.height) != record.size:
            raise MissingImagery(f"{scene.name} has changed size. {_HOW_TO_LOCATE}")
        if not record.in_place or states == record.file_states:
            return scene
        if record.content:
            is_same = self._digest(paths, states) == record.content
        else:
            is_same = same_place(footprint_of(scene), record.footprint)
        if not is_same:
            raise MissingImagery(f"{scene.name} now holds another image. {_HOW_TO_LOCATE}")
        return scene

    def has_imagery(self, record: SceneRecord) -> bool:
        """Whether `open` would succeed."""
        try:
            self.open(record)
        except RooftraceError:
            return False
        return True

    def overview(self, record: SceneRecord) -> Path:
        """Where the reduced copy of a large scene belongs. It may not exist yet."""
        return self.folder(record) / "cache" / f"overview-{self.open(record).pixels_key}.tif"

    def display(self, record: SceneRecord) -> Display:
        """The scene for viewing. A damaged overview is deleted, so that it is built again."""
        scene, overview = self.open(record), self.overview(record)
        try:
            return self._display(scene, overview, _file_states([overview]))
        except Exception:  # Some of GDAL's errors come through rasterio with no public class.
            overview.unlink(missing_ok=True)
            return Display(scene)

    def staging(self) -> AbstractContextManager[Path]:
        """A scratch folder on the workspace's disk."""
        return staging_folder(self._root)

    def may_read(self, path: Path) -> bool:
        """Whether `path`, with its links followed, lies in a folder that is allowed."""
        if self._allowed_folders is None:
            return True
        folders = [self._root, *self._allowed_folders]
        return any(path.resolve().is_relative_to(folder) for folder in folders)

    def add_in_place(self, paths: Sequence[Path]) -> SceneRecord:
        """The scene of these images, read where they lie. A moved image finds its scene again."""
        images = sorted(path.resolve() for path in paths)
        self._check_allowed(images)
        new = _describe(images)
        with self._one_addition_at_a_time():
            for known in self.all():
                same_files = known.paths == new.paths and known.content == new.content
                if same_files or (_same_image(known, new) and not self.has_imagery(known)):
                    return self._link(known, new)
            twins = [known for known in self.all() if _same_image(known, new)]
            return twins[0] if twins else self._insert(new)

    def add_copies(
        self, images: Sequence[Path], name: str = "", credit: str = "", generated: bool = False
    ) -> SceneRecord:
        """The scene of these images, copied into the workspace with their world files."""
        new = _describe(images)
        with self._one_addition_at_a_time():
            for known in (each for each in self.all() if _same_image(each, new)):
                opens = self.has_imagery(known)
                # Copying reads every byte anyway, so here a difference between samples counts too.
                if opens and not _same_bytes(self.files(known), images):
                    continue
                if opens and not known.in_place:
                    return known
                return self._link(known, self._copied(new, known.id))
            new = replace(new, name=name or new.name, credit=credit, generated=generated)
            try:
                return self._insert(self._copied(new, new.id))
            except RooftraceError:
                shutil.rmtree(self.folder(new), ignore_errors=True)
                raise

    def locate(
        self, record: SceneRecord, places: Sequence[Path], force: bool = False
    ) -> SceneRecord:
        """Tie a scene to its imagery again. `places` are its images, or the folder of them.

        With `force`, any imagery of its size will do.
        """
        images = sorted(path.resolve() for path in places)
        if len(images) == 1 and self.may_read(images[0]) and images[0].is_dir():
            images = [images[0] / path.name for path in self.files(record)]
        self._check_allowed(images)
        found = _describe(images)
        if found.size != record.size:
            sizes = [f"{width:,} × {height:,} px" for width, height in (found.size, record.size)]
            raise RooftraceError(
                f"That imagery has {sizes[0]} and {record.name} has {sizes[1]}, so the labels "
                "would not fit."
            )
        if not force and record.content not in ("", found.content):
            raise OtherImagery(f"That is not the image that {record.name} was labelled on.")
        if not force and not same_place(found.footprint, record.footprint):
            raise OtherImagery(f"That image does not have the georeference of {record.name}.")
        return self._link(record, found)

    def digest_older_scenes(self) -> None:
        """Give each scene from format 1 its content digest, if its imagery is at hand."""
        for record in self.all():
            if not record.content:
                with suppress(RooftraceError, OSError):
                    paths = self.open(record).paths
                    content, states = content_digest(paths), _file_states(paths)
                    self.change(record, content=content, file_states=states)

    def update(self, record: SceneRecord) -> SceneRecord:
        """Store the record's reading settings and credit, if the scene opens with them."""
        self.open(record)
        settings = ("gsd", "gsd_estimated", "bands", "credit")
        return self.change(record, **{name: getattr(record, name) for name in settings})

    def change(self, record: SceneRecord, **facts: Any) -> SceneRecord:
        """Store these facts and leave the rest, which may have changed since `record` was read."""
        with self._database.writing() as connection:
            query = f"SELECT {_COLUMNS} FROM scenes WHERE id = ?"
            row = connection.execute(query, (record.id,)).fetchone()
            if row is None:
                raise RooftraceError(f"The scene '{record.name}' has been deleted.")
            record = replace(SceneRecord.from_row(*row), **facts)
            query = "UPDATE scenes SET facts = ? WHERE id = ?"
            connection.execute(query, (record.facts, record.id))
        return record

    def rename(self, record: SceneRecord, name: str) -> SceneRecord:
        """Give a scene a name that no other has. Its id, files and labels stay."""
        name = " ".join(name.split())
        if not name or len(name) > LONGEST_NAME or "/" in name or "\\" in name:
            raise RooftraceError(
                f"Give a name of 1 to {LONGEST_NAME} characters with no slash: "
                "exported files are named after it."
            )
        with self._database.writing() as connection:
            query = "SELECT removed FROM scenes WHERE ?1 IN (id, name) AND id != ?2"
            if taken := connection.execute(query, (name, record.id)).fetchone():
                other = "A scene in the bin" if taken[0] else "Another scene"
                raise RooftraceError(f"{other} is called '{name}'. Give another name.")
            query = "UPDATE scenes SET name = ? WHERE id = ? AND removed IS NULL"
            if not connection.execute(query, (name, record.id)).rowcount:
                raise RooftraceError(f"The scene '{record.name}' has been removed.")
        return replace(record, name=name)

    def remove(self, record: SceneRecord) -> bool:
        """Move a scene to the bin, with all that it has. False if it was not in use."""
        query = "UPDATE scenes SET removed = ? WHERE id = ? AND removed IS NULL"
        with self._database.writing() as connection:
            return connection.execute(query, (now(), record.id)).rowcount > 0

    def restore(self, record: SceneRecord) -> bool:
        """Take a scene out of the bin. False if it was not there."""
        query = "UPDATE scenes SET removed = NULL WHERE id = ? AND removed IS NOT NULL"
        with self._database.writing() as connection:
            return connection.execute(query, (record.id,)).rowcount > 0

    def purge(self, record: SceneRecord) -> bool:
        """Delete a scene for good, with its labels and the workspace's copy of its imagery.

        Files opened in place stay. False, and nothing is deleted, if the scene has gone into or
        out of the bin since `record` was read.
        """
        query = "DELETE FROM scenes WHERE id = ? AND removed IS ?"
        with self._database.writing() as connection:
            if not connection.execute(query, (record.id, record.removed)).rowcount:
                return False
        # Windows deletes no file that is open.
        for cache in (self._open, self._display):
            cache.cache_clear()
        shutil.rmtree(self.folder(record), ignore_errors=True)
        return True

    def _one_addition_at_a_time(self) -> FileLock:
        """So that a double click makes one scene."""
        return FileLock(self._root / "scenes.lock")

    def _read_progress(self, record: SceneRecord, revision: int) -> Progress:
        with self._database.reading() as connection:
            return Progress.read(connection, record)

    def _open_files(
        self,
        paths: tuple[Path, ...],
        gsd: float | None,
        bands: Bands | None,
        estimated: bool,
        states: object,
    ) -> Scene:
        self._check_allowed(paths)
        return open_scene(paths, gsd, bands, estimated)

    def _check_allowed(self, paths: Sequence[Path]) -> None:
        if self._allowed_folders is None:
            return
        present = [path.resolve() for path in paths if path.exists()]
        if not all(map(self.may_read, paths)) or not all(map(self.may_read, sidecars_of(present))):
            raise RooftraceError(
                f"{paths[0].name} lies outside this shared server's workspace and library. "
                "Ask its operator to move it into the library."
            )

    def _copied(self, record: SceneRecord, scene_id: str) -> SceneRecord:
        """Copy the record's files into the folder of `scene_id`, and point it at them."""
        images = self.files(record)
        names = names_of_copies(scene_id, images)
        for file, name in names.items():
            with replacing(self._root / name) as scratch:
                shutil.copyfile(file, scratch)
        return replace(record, paths=tuple(names[image] for image in images))

    def _link(self, record: SceneRecord, found: SceneRecord) -> SceneRecord:
        about_files = ("paths", "footprint", "content", "file_states")
        return self.change(record, **{name: getattr(found, name) for name in about_files})

    def _insert(self, record: SceneRecord) -> SceneRecord:
        # A scene in the bin keeps its name, so that a link to it opens no other image.
        namesakes = self._select("removed IS NOT NULL AND name = ?", record.name)
        with self._database.writing() as connection:
            name = unused_name(connection, "scenes", record.name)
            if namesakes and _same_image(namesakes[0], record):
                query = "UPDATE scenes SET name = ? WHERE id = ?"
                connection.execute(query, (name, namesakes[0].id))
                name = record.name
            query = "INSERT INTO scenes (id, name, facts) VALUES (?, ?, ?)"
            connection.execute(query, (record.id, name, record.facts))
        return replace(record, name=name)

    def _select(self, condition: str, *values: str) -> list[SceneRecord]:
        query = f"SELECT {_COLUMNS} FROM scenes WHERE {condition} ORDER BY rowid"
        with self._database.reading() as connection:
            rows = connection.execute(query, values).fetchall()
        return [SceneRecord.from_row(*row) for row in rows]


def names_of_copies(scene_id: str, images: Sequence[Path]) -> dict[Path, str]:
    """Where a workspace keeps each image and each of its sidecars, relative to its root."""
    folders = list(dict.fromkeys(image.parent for image in images))
    names = {}
    for file in [*images, *sidecars_of(images)]:
        # The parts of a mosaic may come from several folders, under one name.
        part = f"{folders.index(file.parent)}/" if len(folders) > 1 else ""
        names[file] = f"scenes/{scene_id}/imagery/{part}{file.name}"
    return names


def _describe(images: Sequence[Path]) -> SceneRecord:
    """The record that these images would get as a new scene, read in place."""
    scene = open_scene(images)
    others = f" and {len(images) - 1} more" if len(images) > 1 else ""
    return SceneRecord(
        new_id(),
        images[0].stem + others,
        tuple(str(image.absolute()) for image in images),
        (scene.width, scene.height),
        footprint_of(scene),
        content=content_digest(images),
        file_states=_file_states(images),
    )


def _checked_display(scene: Scene, overview: Path, state: object) -> Display:
    display = Display.of(scene, overview)
    if display.overview:
        # The smallest level lies at the end of the file, so this finds one that was cut short.
        display.read(scene.frame.bounds, 16, 16)
    return display


def _same_image(first: SceneRecord, second: SceneRecord) -> bool:
    same_pixels = (first.content, first.size) == (second.content, second.size)
    return same_pixels and same_place(first.footprint, second.footprint)


def _same_bytes(known: Sequence[Path], images: Sequence[Path]) -> bool:
    return all(any(filecmp.cmp(image, each, shallow=False) for each in known) for image in images)


def _file_states(paths: Sequence[Path]) -> tuple[tuple[int, int], ...]:
    statuses = [path.stat() for path in paths if path.exists()]
    return tuple((status.st_size, status.st_mtime_ns) for status in statuses)
