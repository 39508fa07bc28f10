"""What the pages and the routes of one server share."""

import inspect
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.web import is_shared

_MOST_PUBLISHED = 32
_published: OrderedDict[str, Callable[[], bytes]] = OrderedDict()
_publishing = threading.Lock()


@cache
def workspace() -> Workspace:
    folder = library()
    return Workspace(allowed_folders=([folder] if folder else []) if is_shared() else None)


class ProvideWorkspace:
    """Middleware that hands the server's workspace to every request."""

    def __init__(self, app: ASGIApp, workspace: Workspace) -> None:
        self.app, self.workspace = app, workspace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["workspace"] = self.workspace
        await self.app(scope, receive, send)


def workspace_of(request: HTTPConnection) -> Workspace:
    """The workspace of the server that `request` came to."""
    return request.scope["workspace"]


def optional_workspace(function: Callable[..., Any]) -> Callable[..., Any]:
    """Until every caller passes the workspace."""

    def call(*arguments: Any, **options: Any) -> Any:
        given = arguments and isinstance(arguments[0], Workspace)
        return function(*(() if given else (workspace(),)), *arguments, **options)

    return call


def hand_over(function: Callable[..., Any], opened: Workspace, *rest: Any, **options: Any) -> Any:
    """Until every page and component takes the workspace."""
    takes_it = "workspace" in inspect.signature(function).parameters
    return function(*((opened,) if takes_it else ()), *rest, **options)


def library() -> Path | None:
    folder = os.environ.get("ROOFTRACE_LIBRARY")
    return Path(folder).resolve() if folder else None


def publish_shapes(key: str, outlines: np.ndarray) -> str:
    """An address for outlines, which the browser fetches once and not with every rerun."""
    with _publishing:
        _published.setdefault(
            key, cache(lambda: json.dumps(rings_of(outlines, 1), separators=(",", ":")).encode())
        )
        _published.move_to_end(key)
        if len(_published) > _MOST_PUBLISHED:
            _published.popitem(last=False)
    return f"api/shapes/{key}"


def published_shapes(key: str) -> bytes | None:
    encode = _published.get(key)
    return encode() if encode else None
