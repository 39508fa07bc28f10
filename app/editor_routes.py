"""The editor's own line to the store. It bypasses Streamlit, so that no edit waits for a rerun."""

from typing import Any

from shapely.errors import ShapelyError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rooftrace.annotations.database import StoreUnavailable
from rooftrace.annotations.edit_log import Clash, Stamp
from rooftrace.annotations.edits import Desk, Edit
from rooftrace.annotations.labels import BUILDING, Status, outlines_of
from rooftrace.app.login import logged_in_name
from rooftrace.app.served import workspace
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.geometry import rings_of
from rooftrace.engine.web import is_shared


def _desk(scene: str, model: str, device: str = "auto") -> Desk:
    opened = workspace()
    # An edit that waited in the browser still counts when its model has been deleted meanwhile.
    version = next((v for v in opened.versions.all() if v.id == model), opened.versions.get("tqr"))
    return opened.predictions.desk(opened.scenes.get(scene), version, device)


def state(request: Request) -> Response:
    """What has changed after revision `since`; -1 asks for everything."""
    desk = _desk(request.path_params["scene"], request.query_params.get("model", ""))
    return JSONResponse(_changes(desk, int(request.query_params.get("since", -1))))


def _changes(desk: Desk, since: int) -> dict[str, Any]:
    labels = desk.log.labels()
    if labels.revision == since:
        return {"revision": since}
    changed = (
        desk.log.changes_between(since, labels.revision) if since > 0 else labels.items.values()
    )
    items = [item for item in changed if since > 0 or item.status in (*BUILDING, Status.REJECTED)]
    return {
        "revision": labels.revision,
        "items": [
            {"id": item.id, "status": item.status, "rings": rings}
            for item, rings in zip(items, rings_of(outlines_of(items), 3), strict=True)
        ],
        "open": (desk.suggestions.open_mask(labels).view("u1") + ord("0")).tobytes().decode(),
        "done": desk.grid.done(labels),
    }


async def edits(request: Request) -> Response:
    body = await request.json()
    if is_shared():
        for sent in body["edits"]:
            sent["author"] = logged_in_name(request.cookies)
    return JSONResponse(await run_in_threadpool(_apply_all, request.path_params["scene"], body))


def _apply_all(scene: str, body: dict[str, Any]) -> dict[str, Any]:
    """Apply edits in order. One that cannot be stored fails the request, which is then resent."""
    results = []
    for sent in body["edits"]:
        desk = _desk(scene, sent["model"], sent["device"])
        try:
            stamp = Stamp(
                str(sent["author"]), "editor", str(sent["client"]), sent["seen"], str(sent["key"])
            )
            changed = desk.apply(Edit(**sent["edit"]), stamp)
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
        "state": view and _changes(_desk(scene, view["model"]), view["since"]),
    }
