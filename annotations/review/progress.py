"""How far a team is: by stage, by person, and within a project's area."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import shapely

from rooftrace.annotations.editing.cells import Grid
from rooftrace.annotations.review.states import CellState, Stage, cell_states
from rooftrace.annotations.store.edit_log import EditLog
from rooftrace.annotations.store.labels import Status
from rooftrace.annotations.store.projects import Project
from rooftrace.annotations.store.scene_record import footprint_of
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import polygonal

_TALLIES = ("Mapped", "Of those, validated", "Sent back", "Checked", "Buildings")
#: In degrees: a straight edge in longitude and latitude bends on the scene's map.
_LONGEST_EDGE = 0.002


def onto_scene(area: shapely.Geometry, scene: Scene) -> shapely.Geometry:
    """The part of an area in longitude and latitude that lies on a scene, in its pixels."""
    if scene.georeference is None:
        return shapely.Polygon()
    # First cut to the scene's surroundings: far from them, its projection may be undefined.
    near = shapely.segmentize(area & _surroundings(scene), _LONGEST_EDGE)
    if near.is_empty:
        return shapely.Polygon()
    pixels = shapely.transform(near, scene.georeference.points_to_pixels)
    return polygonal(np.array([shapely.make_valid(pixels) & scene.frame]))[0]


def ground_to_map(scene: Scene, project: Project | None) -> shapely.Geometry:
    """The project's area on a scene, or else all of the scene, in its pixels."""
    if project is None or project.area is None:
        return scene.frame
    return onto_scene(project.area, scene)


def cells_to_map(scene: Scene, project: Project | None) -> list[int]:
    """The cells that `ground_to_map` reaches."""
    grid = Grid.over(scene)
    if project is None or project.area is None:
        return list(range(len(grid)))
    return grid.cells_in(ground_to_map(scene, project)).tolist()


@dataclass(frozen=True)
class SceneProgress:
    """One scene's work. `ground`, in scene pixels, and `cells` are what there is to map."""

    scene: Scene
    ground: shapely.Geometry
    cells: list[int]
    states: dict[int, CellState]
    #: By name, the buildings that each person was the last to draw, change or accept.
    buildings: Counter[str]

    @classmethod
    def read(cls, scene: Scene, log: EditLog, project: Project | None) -> "SceneProgress":
        """From the scene's edit log."""
        labels = log.labels()
        authors = log.authors()
        own = labels.having(Status.DRAWN, Status.ACCEPTED)
        return cls(
            scene,
            ground_to_map(scene, project),
            cells_to_map(scene, project),
            cell_states(Grid.over(scene), labels, log),
            Counter(authors[item.revision] for item in own),
        )

    def stages(self, cells: Iterable[int] | None = None) -> Counter[Stage]:
        """How many of `cells`, or of all that there are to map, are at each stage."""
        wanted = self.cells if cells is None else cells
        return Counter(self.states[c].stage if c in self.states else Stage.TO_DO for c in wanted)

    def row(self) -> dict[str, int]:
        """`stages`, as a table's row."""
        return _stage_row(self.stages())


def people_rows(scenes: Iterable[SceneProgress]) -> list[dict[str, Any]]:
    """A row for each person. A cell counts for whoever marked it done last."""
    people: dict[str, Counter[str]] = defaultdict(Counter)
    for progress in scenes:
        for state in progress.states.values():
            tally = people[state.mappers[-1]]
            tally["Sent back" if state.stage == Stage.SENT_BACK else "Mapped"] += 1
            tally["Of those, validated"] += state.stage == Stage.VALIDATED
            if state.validator is not None:
                people[state.validator]["Checked"] += 1
        for name, count in progress.buildings.items():
            people[name]["Buildings"] += count
    return [
        {"Name": name} | {key: people[name][key] for key in _TALLIES} for name in sorted(people)
    ]


def task_rows(project: Project, scenes: Iterable[SceneProgress]) -> list[dict[str, Any]]:
    """A row for each task that a scene reaches. A cell on two tasks counts in both."""
    stages: dict[int, Counter[Stage]] = defaultdict(Counter)
    for progress in scenes:
        grid = Grid.over(progress.scene)
        for number, area in task_areas(project, progress.scene).items():
            stages[number] += progress.stages(grid.cells_in(area).tolist())
    return [
        {"Task": task.number, "In the file": task.status} | _stage_row(stages[task.number])
        for task in project.tasks
        if stages[task.number]
    ]


def task_areas(project: Project, scene: Scene) -> dict[int, shapely.Geometry]:
    """By number, the part of each task that lies on a scene, in its pixels."""
    if scene.georeference is None:
        return {}
    near = shapely.intersects([task.area for task in project.tasks], _surroundings(scene))
    areas = {task.number: onto_scene(task.area, scene) for task in compress(project.tasks, near)}
    return {number: area for number, area in areas.items() if not area.is_empty}


def _surroundings(scene: Scene) -> shapely.Polygon:
    """A box round the scene, in longitude and latitude."""
    return shapely.multipoints(footprint_of(scene)).buffer(_LONGEST_EDGE).envelope


def _stage_row(stages: Counter[Stage]) -> dict[str, int]:
    return {stage.capitalize(): stages[stage] for stage in Stage}
