"""Logging in through an identity provider, by the routes and the cookie behind `st.login`.

`st.login` and `st.user` themselves work only inside a page, and the guard must decide before any
page or route is served. So this module, and no other, calls the functions under them.
"""

import json
from collections.abc import Mapping
from typing import Any

import streamlit as st

from rooftrace.engine.runtime.errors import RooftraceError

#: Streamlit's own, which a visitor needs in order to log in.
PATHS = ("auth/login", "auth/logout", "oauth2callback")
_EVERYBODY = "*"


def allowed() -> list[str] | None:
    """The addresses and @domains that may log in. None unless the operator has set OIDC up."""
    found = st.secrets.load_if_toml_exists() and st.secrets.get("rooftrace", {}).get("allowed")
    if found is False or found is None:
        return None
    return [str(each).lower() for each in ([found] if isinstance(found, str) else found)]


def check_settings() -> None:
    from streamlit import auth_util, errors

    if not auth_util.is_authlib_installed():
        raise RooftraceError("OIDC is not installed. Run: pip install '.[oidc]'")
    try:
        auth_util.validate_auth_credentials("default")
    except errors.StreamlitAuthError as error:
        raise RooftraceError(" ".join(str(error).split())) from error


def provider_address() -> str:
    from streamlit.user_info import generate_login_redirect_url

    return generate_login_redirect_url("default")


def claims(cookies: Mapping[str, str]) -> dict[str, Any]:
    """What the provider has said of this visitor. Empty if nothing."""
    from streamlit.web.server.starlette import starlette_websocket as socket

    return json.loads(
        socket._get_signed_cookie_with_chunks(dict(cookies), socket.USER_COOKIE_NAME) or "{}"
    )


def admitted_name(cookies: Mapping[str, str]) -> str | None:
    said, names = claims(cookies), allowed() or []
    address = str(said.get("email") or "").lower()
    if said and _EVERYBODY in names:
        return address or said.get("preferred_username") or said["sub"]
    # Some providers let people type in any address.
    listed = address in names or f"@{address.rpartition('@')[2]}" in names
    return address if listed and said.get("email_verified") is True else None
