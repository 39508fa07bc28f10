"""The Changes page's own line to the store, so that no decision waits for a rerun."""

import json
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from rooftrace.annotations.store.comparisons import ComparisonRecord, Decision
from rooftrace.app.web.login import author_of
from rooftrace.app.web.served import workspace_of
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.errors import RooftraceError


def comparison_of(request: Request) -> ComparisonRecord:
    """The comparison that the address names."""
    return workspace_of(request).comparisons.store.get(request.path_params["comparison"])


def changes(request: Request) -> Response:
    """The new, demolished and extended buildings, from the surest down."""
    result = workspace_of(request).comparisons.result(comparison_of(request))
    order = result.verdicts.surest_first()
    verdicts = result.verdicts[order]
    areas = result.square_metres(verdicts)
    columns = {
        "index": order.tolist(),
        "change": verdicts.changes.tolist(),
        "confidence": verdicts.confidences.tolist(),
        "before": rings_of(verdicts.before),
        "after": rings_of(verdicts.after),
        "areaBefore": [None if area != area else area for area in areas["area_before_m2"]],
        "areaAfter": [None if area != area else area for area in areas["area_after_m2"]],
        "tags": [json.loads(tags or "{}", parse_constant=str) for tags in result.tags_of(verdicts)],
    }
    rows = zip(*columns.values(), strict=True)
    return JSONResponse([dict(zip(columns, row, strict=True)) for row in rows])


async def decisions(request: Request) -> Response:
    """Store the decisions that are sent, if any, and answer with everybody's."""
    return JSONResponse(await run_in_threadpool(_decide, request, await request.json()))


def _decide(request: Request, sent: dict[str, Any]) -> dict[int, dict[str, str]]:
    comparisons, comparison = workspace_of(request).comparisons, comparison_of(request)
    try:
        wanted = {int(index): word and Decision(word) for index, word in sent["decisions"].items()}
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise RooftraceError("That is no decision, so it was not stored.") from error
    if wanted:
        comparisons.decide(comparison, wanted, author_of(request, sent))
    stored = comparisons.store.decisions(comparison)
    return {n: {"decision": each.decision, "author": each.author} for n, each in stored.items()}
