"""Keeps other machines, and pages on other sites, away from the workspace."""

import ipaddress
import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class LoopbackOnly:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _allowed(scope):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            refusal = PlainTextResponse("Rooftrace answers only its own pages, on localhost.", 403)
            await refusal(scope, receive, send)


def _allowed(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # A link from elsewhere may open the app; an image, script or frame from there may not.
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return (
        ipaddress.ip_address(scope["client"][0]).is_loopback
        and _OWN_HOST.fullmatch(host) is not None
        and headers.get("origin", f"http://{host}").partition("://")[2] == host
        and not (foreign and headers.get("sec-fetch-dest") != "document")
    )
