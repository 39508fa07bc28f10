"""A shared server's login: the team's token and a name for one's edits, or else OIDC."""

import hashlib
import ipaddress
import os
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import streamlit as st
from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.templating import Jinja2Templates

from rooftrace.app.web import oidc
from rooftrace.app.web.served import workspace
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import replacing

_LOGIN_SECONDS = 30 * 24 * 3600
_LEAST_TOKEN_LETTERS, _MOST_NAME_LETTERS = 20, 60
_templates = Jinja2Templates(Path(__file__).parent)


def listens_beyond_loopback() -> bool:
    address = st.get_option("server.address")
    try:
        return not ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address != "localhost"


def base_path() -> str:
    """Where the app is mounted: empty, or like `/rooftrace`."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


@cache
def token() -> str:
    """Kept in the workspace, so that logins and unsent edits outlive a restart."""
    path = workspace().root / "token"
    if not path.exists():
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_text(secrets.token_urlsafe(24))
    if len(text := path.read_text("utf-8-sig").strip()) < _LEAST_TOKEN_LETTERS:
        raise RooftraceError(f"The token in {path} is too short to be safe. Delete the file.")
    return text


def _cookie_name() -> str:
    # Servers on one host share their cookies, whatever the port.
    return f"rooftrace-{hashlib.sha256(os.fsencode(workspace().root)).hexdigest()[:8]}"


def announce() -> None:
    if oidc.allowed() is None:
        print(f"  Log in with the token {token()}", flush=True)
    else:
        oidc.check_settings()


def open_paths() -> list[str]:
    """What is served to a visitor who has not logged in."""
    paths = ["login", "_stcore/health", *(() if oidc.allowed() is None else oidc.PATHS)]
    return [f"{base_path()}/{path}" for path in paths]


def logged_in_name(cookies: Mapping[str, str]) -> str | None:
    if oidc.allowed() is not None:
        return oidc.admitted_name(cookies)
    try:
        signed = cookies.get(_cookie_name(), "")
        return URLSafeTimedSerializer(token()).loads(signed, _LOGIN_SECONDS)
    except BadData:
        return None


async def log_in(request: Request) -> Response:
    if oidc.allowed() is None:
        return await _log_in_by_token(request)
    if request.method == "POST":
        return RedirectResponse(oidc.provider_address(), 303)
    refused = bool(oidc.claims(request.cookies)) and not logged_in_name(request.cookies)
    context = {"oidc": True, "refused": refused}
    return _templates.TemplateResponse(request, "login.html", context, 403 if refused else 200)


async def _log_in_by_token(request: Request) -> Response:
    posted = request.method == "POST"
    fields = await request.form(max_files=0, max_fields=4) if posted else request.query_params
    name, given = (str(fields.get(key, "")).strip() for key in ("name", "token"))
    if posted and name and secrets.compare_digest(given.encode(), token().encode()):
        response = RedirectResponse(f"{base_path()}/", 303)
        response.set_cookie(
            _cookie_name(),
            URLSafeTimedSerializer(token()).dumps(name[:_MOST_NAME_LETTERS]),
            _LOGIN_SECONDS,
            path=f"{base_path()}/",
            secure=request.headers.get("x-forwarded-proto", request.url.scheme) == "https",
            httponly=True,
        )
        return response
    context = {"name": name, "token": "" if posted else given, "refused": posted}
    return _templates.TemplateResponse(request, "login.html", context, 401 if posted else 200)
