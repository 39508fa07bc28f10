"""The editor's own line to the store. It bypasses Streamlit, so that no edit waits for a rerun."""

from typing import Any

from shapely.errors import ShapelyError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rooftrace.annotations.editing.edits import Edit, EditContext
from rooftrace.annotations.store.database import StoreUnavailable
from rooftrace.annotations.store.edit_log import Clash, Stamp
from rooftrace.annotations.store.labels import BUILDING, Status, outlines_of
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.web.login import logged_in_name
from rooftrace.app.web.served import workspace_of
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import is_shared


def _edit_context(
    workspace: Workspace, scene: str, model: str, device: str = "auto"
) -> EditContext:
    # An edit that waited in the browser still counts when its model has been deleted meanwhile.
    version = next(
        (v for v in workspace.versions.all() if v.id == model),
        workspace.versions.get(DEFAULT_MODEL),
    )
    return workspace.predictions.edit_context(workspace.scenes.get(scene), version, device)


def state(request: Request) -> Response:
    """What has changed after revision `since`; -1 asks for everything."""
    editing = _edit_context(
        workspace_of(request), request.path_params["scene"], request.query_params.get("model", "")
    )
    return JSONResponse(_changes(editing, int(request.query_params.get("since", -1))))


def _changes(editing: EditContext, since: int) -> dict[str, Any]:
    labels = editing.log.labels()
    if labels.revision == since:
        return {"revision": since}
    changed = (
        editing.log.changes_between(since, labels.revision) if since > 0 else labels.items.values()
    )
    items = [item for item in changed if since > 0 or item.status in (*BUILDING, Status.REJECTED)]
    return {
        "revision": labels.revision,
        "items": [
            {"id": item.id, "status": item.status, "rings": rings}
            for item, rings in zip(items, rings_of(outlines_of(items), 3), strict=True)
        ],
        "open": (editing.suggestions.open_mask(labels).view("u1") + ord("0")).tobytes().decode(),
        "done": editing.grid.done(labels),
    }


async def edits(request: Request) -> Response:
    body = await request.json()
    if is_shared():
        for sent in body["edits"]:
            sent["author"] = logged_in_name(workspace_of(request), request.cookies)
    return JSONResponse(
        await run_in_threadpool(
            _apply_all, workspace_of(request), request.path_params["scene"], body
        )
    )


def _apply_all(workspace: Workspace, scene: str, body: dict[str, Any]) -> dict[str, Any]:
    """Apply edits in order. One that cannot be stored fails the request, which is then resent."""
    results = []
    for sent in body["edits"]:
        editing = _edit_context(workspace, scene, sent["model"], sent["device"])
        try:
            stamp = Stamp(
                str(sent["author"]), "editor", str(sent["client"]), sent["seen"], str(sent["key"])
            )
            changed = editing.apply(Edit(**sent["edit"]), stamp)
            result: dict[str, Any] = {
                "changed": [item.id for item in changed if item.status in BUILDING]
            }
        except StoreUnavailable:
            raise
        except RooftraceError as error:
            result = {"error": str(error), "clash": isinstance(error, Clash)}
        except (ValueError, TypeError, ShapelyError):
            result = {"error": "That edit makes no shape, so it was not applied.", "clash": False}
        results.append(result)
    view = body.get("view")
    return {
        "results": results,
        "state": view and _changes(_edit_context(workspace, scene, view["model"]), view["since"]),
    }
