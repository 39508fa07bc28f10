"""Keeps other sites' pages away from the workspace, and other machines too unless logged in."""

import ipaddress
import re

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from rooftrace.app.web.login import base_path, logged_in_name, open_paths
from rooftrace.engine.runtime.web import is_shared

_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else _refusal(HTTPConnection(scope))
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await refusal(scope, receive, send)


def _refusal(request: HTTPConnection) -> Response | None:
    if not _from_own_page(request):
        return PlainTextResponse("Rooftrace answers only its own pages.", 403)
    if not is_shared():
        advice = "Rooftrace answers only on localhost. To share it, start it with --shared."
        return None if _from_this_machine(request) else PlainTextResponse(advice, 403)
    if request.scope["path"] in open_paths() or logged_in_name(request.cookies):
        return None
    if "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(f"{base_path()}/login", 303)
    return JSONResponse({"error": "You are logged out. Reload the page to log in."}, 401)


def _from_own_page(request: HTTPConnection) -> bool:
    headers, host = request.headers, request.headers.get("host", "")
    # A link from elsewhere may open the app; an image, script or frame from there may not.
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    embedded = foreign and headers.get("sec-fetch-dest") != "document"
    return headers.get("origin", f"http://{host}").partition("://")[2] == host and not embedded


def _from_this_machine(request: HTTPConnection) -> bool:
    return (
        not any(header in request.headers for header in _PROXY_HEADERS)
        and request.client is not None
        and ipaddress.ip_address(request.client.host).is_loopback
        and _OWN_HOST.fullmatch(request.headers.get("host", "")) is not None
    )
