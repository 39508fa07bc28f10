"""The private functions under `st.login` and `st.user`, which themselves work only in a page.

The guard must decide before any page or route is served. No other module calls these.
"""

import json
from collections.abc import Mapping
from typing import Any

from rooftrace.engine.runtime.errors import RooftraceError

LOGIN_PATH, LOGOUT_PATH, CALLBACK_PATH = "auth/login", "auth/logout", "oauth2callback"


def check_settings() -> None:
    """Raise if the `[auth]` table of the secrets cannot work."""
    from streamlit import auth_util, errors

    if not auth_util.is_authlib_installed():
        raise RooftraceError("OIDC is not installed. Run: pip install '.[oidc]'")
    try:
        auth_util.validate_auth_credentials("default")
    except errors.StreamlitAuthError as error:
        raise RooftraceError(" ".join(str(error).split())) from error


def provider_address() -> str:
    """The address that starts a login at the identity provider."""
    from streamlit.user_info import generate_login_redirect_url

    return generate_login_redirect_url("default")


def claims(cookies: Mapping[str, str]) -> dict[str, Any]:
    """What the provider has said of this visitor. Empty if nothing."""
    from streamlit.web.server.starlette import starlette_websocket as socket

    signed = socket._get_signed_cookie_with_chunks(dict(cookies), socket.USER_COOKIE_NAME)
    return json.loads(signed or "{}")
