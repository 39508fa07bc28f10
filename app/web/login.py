"""A shared server's login: the team's token and a name for one's edits, or else OIDC."""

import getpass
import hashlib
import ipaddress
import os
import re
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.templating import Jinja2Templates

from rooftrace.annotations.workspace import Workspace
from rooftrace.app.web import oidc, streamlit_auth
from rooftrace.app.web.served import workspace_of
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing
from rooftrace.engine.runtime.web import is_shared

BROWSER_COOKIE, NEXT_COOKIE = "rooftrace-browser", "rooftrace-next"
_LOGIN_SECONDS, _NEXT_SECONDS = 30 * 24 * 3600, 600
_LEAST_TOKEN_LETTERS, _MOST_NAME_LETTERS = 20, 60
_templates = Jinja2Templates([Path(__file__).parent, Path(__file__).parents[1] / "ui"])  # The logo.


def listens_beyond_loopback() -> bool:
    """Whether other machines can reach this server."""
    address = st.get_option("server.address")
    try:
        return not ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address != "localhost"


def base_path() -> str:
    """Where the app is mounted: empty, or like `/rooftrace`."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


@cache
def token(workspace: Workspace) -> str:
    """Kept in the workspace, so that logins and unsent edits outlive a restart."""
    path = workspace.root / "token"
    if not path.exists():
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(secrets.token_urlsafe(24))
    if len(text := path.read_text("utf-8-sig").strip()) < _LEAST_TOKEN_LETTERS:
        raise RooftraceError(f"The token in {path} is too short to be safe. Delete the file.")
    return text


def _cookie_name(workspace: Workspace) -> str:
    # Servers on one host share their cookies, whatever the port.
    return f"rooftrace-{hashlib.sha256(os.fsencode(workspace.root)).hexdigest()[:8]}"


def announce(workspace: Workspace) -> None:
    """At the start of a shared server: print the token, or check the OIDC settings."""
    if oidc.allowed() is None:
        print(f"  Log in with the token {token(workspace)}", flush=True)
    else:
        streamlit_auth.check_settings()


def open_paths() -> list[str]:
    """What is served to a visitor who has not logged in."""
    paths = ["login", "_stcore/health"]
    if oidc.allowed() is not None:
        paths += [
            streamlit_auth.LOGIN_PATH,
            streamlit_auth.LOGOUT_PATH,
            streamlit_auth.CALLBACK_PATH,
        ]
    return [f"{base_path()}/{path}" for path in paths]


def logged_in_name(workspace: Workspace, cookies: Mapping[str, str]) -> str | None:
    """The name that this visitor logged in with, or None."""
    if oidc.allowed() is not None:
        return oidc.admitted_name(cookies)
    try:
        signed = cookies.get(_cookie_name(workspace), "")
        return URLSafeTimedSerializer(token(workspace)).loads(signed, _LOGIN_SECONDS)
    except BadData:
        return None


def unnamed_author(cookies: Mapping[str, str]) -> str:
    """The name for the edits of somebody who gave none. Each browser has its own, and own undo."""
    mark = cookies.get(BROWSER_COOKIE, "")[:4]
    return f"{getpass.getuser()} ({mark})" if mark else getpass.getuser()


def is_unnamed(author: str) -> bool:
    """Whether `unnamed_author` made this name."""
    return author.partition(" (")[0] == getpass.getuser()


def login_address(request: HTTPConnection) -> str:
    """The login page, which leads on to the page that `request` asked for."""
    wanted = f"{request.url.path}?{request.url.query}".rstrip("?")
    return f"{base_path()}/login?{urlencode({'next': wanted})}"


def own_page(address: object) -> str:
    """`address` if it is a path within this app, else the first page."""
    home = f"{base_path()}/"
    is_own = re.fullmatch(rf"{re.escape(home)}(?![/\\])[!-~]*", str(address))
    return str(address) if is_own else home


async def log_in(request: Request) -> Response:
    """The login page, and what its form posts."""
    posted = request.method == "POST"
    fields = await request.form(max_files=0, max_fields=4) if posted else request.query_params
    if oidc.allowed() is None:
        return _log_in_by_token(request, fields)
    if posted:
        response = RedirectResponse(streamlit_auth.provider_address(), 303)
        # The provider sends everybody back to the first page; the guard leads on from there.
        _set_cookie(request, response, NEXT_COOKIE, own_page(fields.get("next")), _NEXT_SECONDS)
        return response
    refused = bool(streamlit_auth.claims(request.cookies)) and not oidc.admitted_name(
        request.cookies
    )
    context = {"oidc": True, "refused": refused, "next": own_page(fields.get("next"))}
    return _templates.TemplateResponse(request, "login.html", context, 403 if refused else 200)


def log_out(request: Request) -> Response:
    """Forget this browser's login, and show the login page."""
    by_token = oidc.allowed() is None
    response = RedirectResponse(
        f"{base_path()}/{'' if by_token else streamlit_auth.LOGOUT_PATH}", 303
    )
    response.delete_cookie(_cookie_name(workspace_of(request)), path=f"{base_path()}/")
    return response


def _log_in_by_token(request: Request, fields: Mapping[str, object]) -> Response:
    posted, wanted = request.method == "POST", own_page(fields.get("next"))
    workspace = workspace_of(request)
    name, given = (str(fields.get(key, "")).strip() for key in ("name", "token"))
    if posted and name and secrets.compare_digest(given.encode(), token(workspace).encode()):
        response = RedirectResponse(wanted, 303)
        signed = URLSafeTimedSerializer(token(workspace)).dumps(name[:_MOST_NAME_LETTERS])
        _set_cookie(request, response, _cookie_name(workspace), signed, _LOGIN_SECONDS)
        return response
    context = {"name": name, "token": "" if posted else given, "refused": posted, "next": wanted}
    return _templates.TemplateResponse(request, "login.html", context, 401 if posted else 200)


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    secure = request.headers.get("x-forwarded-proto", request.url.scheme) == "https"
    response.set_cookie(name, value, seconds, path=f"{base_path()}/", secure=secure, httponly=True)


def author_of(request: HTTPConnection, sent: Mapping[str, Any]) -> str:
    """Who sends an edit: on a shared server whoever is logged in, else the name that is `sent`."""
    if is_shared():
        return str(logged_in_name(workspace_of(request), request.cookies))
    return str(sent.get("author", ""))
