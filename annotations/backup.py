"""A whole workspace as one zip file, which holds the workspace's own files as they lie."""

import json
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from rooftrace.annotations.models.versions import VersionStore
from rooftrace.annotations.store.database import Database
from rooftrace.annotations.store.scenes import SceneRecord, SceneStore
from rooftrace.annotations.workspace import DATABASE, Workspace
from rooftrace.engine.imagery.scene import sidecars_of
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing

BACKUP_FORMAT = 1
_MANIFEST = "rooftrace-backup.json"


def back_up(
    workspace: Workspace, out: Path, with_linked: bool, on_progress: Callable[[float], None]
) -> list[str]:
    """Safe while the app runs. Returns a note for each file that the backup lacks."""
    if out.exists() and not _is_backup(out):
        raise RooftraceError(f"{out} exists and is not a backup, so it was left. Name another.")
    root, notes = workspace.root, []
    with replacing(out) as scratch, workspace.scenes.staging() as folder:
        with (
            workspace.database.reading() as live,
            closing(sqlite3.connect(folder / DATABASE)) as copy,
        ):
            live.backup(copy)
        database = Database(folder / DATABASE)
        scene_store, versions = SceneStore(root, database), VersionStore(root, database)
        files = {f"models/{v.path.name}": v.path for v in versions.all() if v.added}
        notes += [f"The model {v.name} is damaged, so it is left out." for v in versions.damaged()]
        for record in scene_store.all():
            if not all((root / path).is_file() for path in record.paths):
                notes.append(f"The imagery of {record.name} is missing. Its labels are included.")
            elif with_linked or not Path(record.paths[0]).is_absolute():
                files |= _take_imagery(scene_store, root, record)
        with zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": BACKUP_FORMAT}))
            archive.write(folder / DATABASE, DATABASE, zipfile.ZIP_DEFLATED)
            for done, (name, path) in enumerate(files.items(), start=1):
                archive.write(path, name)
                on_progress(done / len(files))
    return notes


def _take_imagery(scene_store: SceneStore, root: Path, record: SceneRecord) -> dict[str, Path]:
    """The scene's files by their names in the backup, which its record is changed to."""
    images = [root / path for path in record.paths]
    home = f"scenes/{record.id}/imagery"
    folders = list(dict.fromkeys(image.parent for image in images))

    def name_of(file: Path) -> str:
        # The parts of a mosaic may come from several folders, under one name.
        part = f"{folders.index(file.parent)}/" if len(folders) > 1 else ""
        return f"{home}/{part}{file.name}"

    scene_store.store(replace(record, paths=tuple(map(name_of, images))))
    return {name_of(file): file for file in [*images, *sidecars_of(images)]}


def _is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _MANIFEST in archive.namelist()


def restore(backup: Path, root: Path) -> None:
    """Into a workspace that holds no work. Nothing changes unless the whole backup is sound."""
    if (root / DATABASE).exists():
        present = Workspace(root)
        if present.scenes.all() or any(version.added for version in present.versions.all()):
            raise RooftraceError(f"{root} holds work already. Give a new folder with --workspace.")
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root, prefix=".staging-") as scratch:
        folder = Path(scratch)
        try:
            with zipfile.ZipFile(backup) as archive:
                if json.loads(archive.read(_MANIFEST))["format"] > BACKUP_FORMAT:
                    raise RooftraceError(f"{backup} comes from a newer Rooftrace. Upgrade first.")
                archive.getinfo(DATABASE)
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
            raise RooftraceError(f"{backup} is damaged, or is not a Rooftrace backup.") from error
        with Database(folder / DATABASE).reading() as restored:
            for file in [*folder.glob("scenes/**/*"), *folder.glob("models/*")]:
                if file.is_file():
                    target = root / file.relative_to(folder)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    file.replace(target)
            # Last, and in one transaction: until then the workspace is still empty.
            with closing(sqlite3.connect(root / DATABASE)) as live:
                restored.backup(live)
