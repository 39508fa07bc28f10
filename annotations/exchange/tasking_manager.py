"""Reading a Tasking Manager project: its area, its tasks, or the whole project's JSON."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry import shape

from rooftrace.annotations.exchange.formats.registry import naming_faults
from rooftrace.annotations.store.projects import Project, Task
from rooftrace.engine.outlines.geometry import polygonal
from rooftrace.engine.runtime.errors import RooftraceError

_WORLD = shapely.box(-180, -90, 180, 90)


def with_file(project: Project, name: str, content: bytes) -> Project:
    """`project` with the area and tasks in a file. Its name and instructions fill only blanks.

    Any GeoJSON of polygons will do as an area. Features that have a `taskId` are tasks.
    """
    with naming_faults(Path(name)):
        document = json.loads(content.decode("utf-8-sig"))
        features = _features(document.get("tasks") or document.get("areaOfInterest") or document)
        tasks = tuple(
            Task(int(facts["taskId"]), _area([feature], name), str(facts.get("taskStatus", "")))
            for feature in features
            if "taskId" in (facts := feature.get("properties") or {})
        )
        whole = document.get("areaOfInterest")
        area = _area(_features(whole) if whole else features, name)
        about = document.get("projectInfo") or {}
        return replace(
            project,
            name=project.name or str(about.get("name") or ""),
            instructions=project.instructions or str(about.get("instructions") or ""),
            area=area,
            tasks=tasks or project.tasks,
        )


def _features(document: dict[str, Any]) -> list[dict[str, Any]]:
    if document["type"] == "FeatureCollection":
        return document["features"]
    return [document if document["type"] == "Feature" else {"geometry": document}]


def _area(features: list[dict[str, Any]], name: str) -> shapely.Geometry:
    shapes = [shape(feature["geometry"]) for feature in features if feature["geometry"]]
    area = shapely.union_all(polygonal(shapely.force_2d(np.array(shapes, object))))
    if area.is_empty:
        raise RooftraceError(f"{name} holds no area. Give the project's area or its tasks.")
    if not _WORLD.covers(area):
        raise RooftraceError(f"{name} is not in longitude and latitude. Save it in EPSG:4326.")
    return area
