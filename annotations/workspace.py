"""A workspace: one folder with a user's scenes, labels, models and training runs."""

import os
from pathlib import Path

import platformdirs

from rooftrace.annotations.database import Database
from rooftrace.annotations.formats.osm import Overpass
from rooftrace.annotations.predictions import Predictions
from rooftrace.annotations.retraining import Retraining
from rooftrace.annotations.scenes import SceneShelf
from rooftrace.annotations.versions import VersionShelf
from rooftrace.engine.errors import RooftraceError

WORKSPACE_VARIABLE = "ROOFTRACE_WORKSPACE"
DATABASE = "workspace.db"


def workspace_root(given: Path | None = None) -> Path:
    root = given or os.environ.get(WORKSPACE_VARIABLE) or platformdirs.user_data_dir("rooftrace")
    return Path(root).expanduser().resolve()


class Workspace:
    def __init__(self, root: Path | None = None, fence: list[Path] | None = None) -> None:
        self.root = workspace_root(root)
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RooftraceError(
                f"The workspace {self.root} cannot be made ({error.strerror}). Choose another."
            ) from error
        self.downloads = self.root / "downloads"
        self.overpass = Overpass(self.downloads)
        self.database = database = Database(self.root / DATABASE)
        self.scenes = SceneShelf(self.root, database, fence)
        self.versions = VersionShelf(self.root, database)
        self.predictions = Predictions(self.scenes, self.versions)
        self.retraining = Retraining(self.root / "runs", self.scenes, self.versions)
        if job := self.retraining.latest():
            self.retraining.status(job)  # Takes in a model that finished while nothing watched.
