"""Opening the workspace and the scene that a command names."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rooftrace.annotations.store.scene_record import SceneRecord
    from rooftrace.annotations.workspace import Workspace

SceneArgument = Annotated[str, typer.Argument(help="A scene's name, or the path of an image.")]


def open_workspace(root: Path | None) -> Workspace:
    """Imported only now, so that `--help` is quick."""
    from rooftrace.annotations.workspace import Workspace

    return Workspace(root)


def scene_named(workspace: Workspace, name: str) -> SceneRecord:
    """The scene of this name, or of the image at this path, which is then added in place."""
    scene_store = workspace.scenes
    record = (
        scene_store.add_in_place([Path(name)]) if Path(name).is_file() else scene_store.get(name)
    )
    return workspace.predictions.with_scale(record)
