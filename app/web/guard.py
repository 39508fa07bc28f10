"""Keeps other sites' pages away from the workspace, and other machines too unless logged in."""

import ipaddress
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from rooftrace.app.web import login
from rooftrace.app.web.served import workspace_of
from rooftrace.engine.runtime.web import is_shared

_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_MARK_SECONDS = 400 * 24 * 3600


class Guard:
    """Middleware in front of every page, route and socket."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        answer = _refusal(request) or _page_wanted_before_login(request)
        if answer is None:
            await self.app(scope, receive, _marking_browser(request, send))
        elif scope["type"] == "websocket":
            await WebSocketClose(1008)(scope, receive, send)
        else:
            await answer(scope, receive, send)


def _refusal(request: HTTPConnection) -> Response | None:
    if not _from_own_page(request):
        return PlainTextResponse("Rooftrace answers only its own pages.", 403)
    if not is_shared():
        advice = "Rooftrace answers only on localhost. To share it, start it with --shared."
        return None if _from_this_machine(request) else PlainTextResponse(advice, 403)
    if request.scope["path"] in login.open_paths() or login.logged_in_name(
        workspace_of(request), request.cookies
    ):
        return None
    if _asks_for_page(request):
        return RedirectResponse(login.login_address(request), 303)
    return JSONResponse({"error": "You are logged out. Reload the page to log in."}, 401)


def _asks_for_page(request: HTTPConnection) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _page_wanted_before_login(request: HTTPConnection) -> Response | None:
    wanted, home = request.cookies.get(login.NEXT_COOKIE), f"{login.base_path()}/"
    if not wanted or request.scope["path"] != home:
        return None
    response = RedirectResponse(login.own_page(wanted), 303)
    response.delete_cookie(login.NEXT_COOKIE, path=home)
    return response


def _marking_browser(request: HTTPConnection, send: Send) -> Send:
    """Give a new browser the cookie that tells it from others whose users give no name."""
    if is_shared() or login.BROWSER_COOKIE in request.cookies or not _asks_for_page(request):
        return send
    cookie = f"{login.BROWSER_COOKIE}={secrets.token_hex(2)}; Max-Age={_MARK_SECONDS}; Path=/"

    async def send_with_cookie(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).append("set-cookie", cookie)
        await send(message)

    return send_with_cookie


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
