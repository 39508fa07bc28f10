"""From the model that a caller names to its checkpoint."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.models.catalogue import SHIPPED, read_card
from rooftrace.engine.runtime.errors import RooftraceError

PathIn = str | PathLike[str]


def find_model(model: PathIn, workspace: PathIn | None = None) -> Path:
    """The checkpoint behind a shipped model's name, a file, or a workspace version's name."""
    name, path = str(model), Path(model)
    if name in SHIPPED:
        return SHIPPED[name]
    if path.is_file():
        read_card(path)
        return path
    if path.suffix == ".safetensors":
        raise RooftraceError(f"{path} does not exist. Check the path.")
    return Workspace(Path(workspace) if workspace else None).versions.get(name).path
