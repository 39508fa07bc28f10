"""A project across the workspace's scenes."""

import csv
import io
from collections.abc import Collection
from typing import Any

from rooftrace.annotations.exchange.formats.columns import as_cells
from rooftrace.annotations.exchange.placing import count_of
from rooftrace.annotations.review.progress import SceneProgress, cells_to_map
from rooftrace.annotations.store.projects import Project
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.runtime.errors import RooftraceError


def save_project(workspace: Workspace, project: Project) -> str:
    """Store a project whose area reaches each of its scenes, and say what there is to map."""
    cells = 0
    for record in map(workspace.scenes.get, project.scenes):
        reached = len(cells_to_map(workspace.scenes.open(record), project))
        if not reached:
            raise RooftraceError(
                f"The project's area does not reach {record.name}. Leave that scene out, or "
                "give another area."
            )
        cells += reached
    project = workspace.projects.save(project)
    tasks = f", in {count_of(len(project.tasks), 'task')}" if project.tasks else ""
    return f"{project.name} has {count_of(cells, 'cell')} to map{tasks}."


def progress_of(
    workspace: Workspace, ids: Collection[str], project: Project | None
) -> dict[SceneRecord, SceneProgress]:
    """For those of the scenes that are not in the bin."""
    scenes = workspace.scenes
    return {
        record: SceneProgress.read(scenes.open(record), scenes.log(record.id), project)
        for record in scenes.all()
        if record.id in ids
    }


def rows_as_csv(rows: list[dict[str, Any]]) -> str:
    """A table of progress, with no name that a spreadsheet would run."""
    text = io.StringIO()
    csv.writer(text).writerows([list(rows[0]), *(as_cells(row.values()) for row in rows)])
    return text.getvalue()
