"""Projects: scenes that a team maps together, with an area and instructions."""

import json
import sqlite3
from dataclasses import dataclass, field, replace

import shapely

from rooftrace.annotations.store.database import Database, now
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.engine.runtime.errors import RooftraceError

_LONGEST_NAME = 120
_COLUMNS = "id, name, organiser, instructions, scenes, area, tasks"


@dataclass(frozen=True)
class Task:
    """One of a Tasking Manager project's squares, in longitude and latitude."""

    number: int
    area: shapely.Geometry
    #: As the file gave it, such as "READY".
    status: str = ""


@dataclass(frozen=True)
class Project:
    """`scenes` are ids. `area` is in longitude and latitude; None means the scenes whole."""

    name: str
    organiser: str
    scenes: tuple[str, ...]
    instructions: str = ""
    area: shapely.Geometry | None = None
    tasks: tuple[Task, ...] = ()
    id: str = field(default_factory=new_id)

    def is_run_by(self, author: str) -> bool:
        """Whether `author` may change it and revert edits. With no organiser, anybody may."""
        return self.organiser in ("", author)


class ProjectStore:
    """A workspace's projects. A scene is in one at most."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self, closed: bool = False) -> list[Project]:
        """The open ones, or the closed ones, by name."""
        with self._database.reading() as connection:
            return _read(connection, "removed IS NOT NULL" if closed else "removed IS NULL")

    def of_scene(self, scene: str) -> Project | None:
        """The open project that the scene with this id is in."""
        condition = "removed IS NULL AND ? IN (SELECT value FROM json_each(scenes))"
        with self._database.reading() as connection:
            return next(iter(_read(connection, condition, scene)), None)

    def save(self, project: Project) -> Project:
        """Add a project, change it, or open a closed one again."""
        project = replace(project, name=" ".join(project.name.split()))
        if not 0 < len(project.name) <= _LONGEST_NAME:
            raise RooftraceError(f"Give the project a name of 1 to {_LONGEST_NAME} characters.")
        if not project.scenes:
            raise RooftraceError("A project needs at least one scene.")
        with self._database.writing() as connection:
            for other in _read(connection, "removed IS NULL AND id != ?", project.id):
                if other.name == project.name:
                    raise RooftraceError(f"Another project is called '{other.name}'.")
                if set(other.scenes) & set(project.scenes):
                    raise RooftraceError(f"One of those scenes is in the project '{other.name}'.")
            query = f"INSERT OR REPLACE INTO projects ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
            connection.execute(query, _row(project))
        return project

    def close(self, project: Project) -> None:
        """Put a project away. Its scenes and labels stay."""
        with self._database.writing() as connection:
            connection.execute("UPDATE projects SET removed = ? WHERE id = ?", (now(), project.id))

    def people(self) -> set[str]:
        """Everybody who has edited any scene."""
        with self._database.reading() as connection:
            rows = connection.execute("SELECT DISTINCT author FROM operations").fetchall()
        return {author for (author,) in rows}


def _row(project: Project) -> tuple:
    tasks = [(task.number, task.area.wkb_hex, task.status) for task in project.tasks]
    area = None if project.area is None else project.area.wkb
    texts = project.id, project.name, project.organiser, project.instructions
    return *texts, json.dumps(project.scenes), area, json.dumps(tasks)


def _read(connection: sqlite3.Connection, condition: str, *values: str) -> list[Project]:
    query = f"SELECT {_COLUMNS} FROM projects WHERE {condition} ORDER BY name"
    rows = connection.execute(query, values).fetchall()
    return [
        Project(
            name,
            organiser,
            tuple(json.loads(scenes)),
            instructions,
            shapely.from_wkb(area),
            tuple(Task(n, shapely.from_wkb(wkb), status) for n, wkb, status in json.loads(tasks)),
            project_id,
        )
        for project_id, name, organiser, instructions, scenes, area, tasks in rows
    ]
