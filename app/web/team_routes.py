"""The editor's reservations: which cell a tab is in, and who has the others."""

from collections.abc import Iterator
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rooftrace.annotations.editing.cells import Grid
from rooftrace.annotations.review.reservations import Visitor
from rooftrace.annotations.review.states import CellState, cell_states
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.web.login import author_of
from rooftrace.app.web.served import workspace_of
from rooftrace.engine.runtime.errors import RooftraceError


async def reserve(request: Request) -> Response:
    """Hold the first of `cells` that is free, and with a `purpose`, still open to "map" or "check".

    Without `cells` the tab is leaving. The answer names the cell, and who has which others.
    """
    try:
        sent = await request.json()
        scene, client = request.path_params["scene"], str(sent["client"])
        cells, keep = ([int(cell) for cell in sent.get(key, [])] for key in ("cells", "keep"))
    except (ValueError, TypeError, KeyError) as error:
        raise RooftraceError("A reservation needs a client and a list of cells.") from error
    workspace = workspace_of(request)

    def answer() -> dict[str, Any]:
        visitor, cell = Visitor(scene, author_of(request, sent), client), None
        if "cells" not in sent:
            workspace.reservations.leave(visitor)
        else:
            wanted = _still_open(workspace, visitor, cells, sent.get("purpose"))
            cell = workspace.reservations.reserve(visitor, wanted, keep)
        return {"cell": cell, "holders": workspace.reservations.held_by_others(visitor)}

    return JSONResponse(await run_in_threadpool(answer))


def _still_open(
    workspace: Workspace, visitor: Visitor, cells: list[int], purpose: str | None
) -> Iterator[int]:
    """Lazy, so that the labels are read while no reservation can change."""
    if purpose is None:
        yield from cells
        return
    grid = Grid.over(workspace.scenes.open(workspace.scenes.get(visitor.scene)))
    log = workspace.scenes.log(visitor.scene)
    states = cell_states(grid, log.labels(), log)
    for cell in cells:
        state = states.get(cell, CellState())
        if state.may_be_checked_by(visitor.author) if purpose == "check" else state.needs_mapping:
            yield cell
