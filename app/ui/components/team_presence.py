"""Whether this tab is one of a team's, and what the editor is told of that team."""

from typing import Any

import numpy as np
import streamlit as st

from rooftrace.annotations.review.progress import ground_to_map
from rooftrace.annotations.review.reservations import Visitor
from rooftrace.annotations.store.projects import Project
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.web.login import is_unnamed
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.web import is_shared


def works_in_team(workspace: Workspace) -> bool:
    """On a shared server, with a project, or once two people have given their names."""
    if is_shared() or st.session_state.get("has-seen-team") or workspace.projects.all():
        # The page must not vanish under somebody who closes the last project.
        st.session_state["has-seen-team"] = True
        return True
    people = workspace.projects.people() | {session.author()}
    return sum(not is_unnamed(name) for name in people) > 1


def visitor_of(record: SceneRecord) -> Visitor:
    """This tab, as reservations know it."""
    stamp = session.stamp("canvas")
    return Visitor(record.id, stamp.author, stamp.client)


def team_settings(scene: Scene, project: Project | None) -> dict[str, Any]:
    """The project's name, its instructions and the rings of its area, for the editor."""
    if project is None:
        return {}
    ground = ground_to_map(scene, project)
    has_edge = project.area is not None and not ground.is_empty
    return {
        "project": {"name": project.name, "instructions": project.instructions},
        "area": rings_of(np.array([ground]), 1)[0] if has_edge else None,
    }
