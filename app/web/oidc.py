"""Who may log in through an identity provider."""

from collections.abc import Mapping

import streamlit as st

from rooftrace.app.web.streamlit_auth import claims

_EVERYBODY = "*"
#: The standard claim, and Microsoft Entra's: "e-mail domain owner verified".
_VERIFIED_CLAIMS = ("email_verified", "xms_edov")


def allowed() -> list[str] | None:
    """The addresses and @domains that may log in. None unless the operator has set OIDC up."""
    if not st.secrets.load_if_toml_exists():
        return None
    found = st.secrets.get("rooftrace", {}).get("allowed")
    if found is None:
        return None
    return [str(each).lower() for each in ([found] if isinstance(found, str) else found)]


def admitted_name(cookies: Mapping[str, str]) -> str | None:
    """The name for this visitor's edits, or None if they may not come in."""
    said, names = claims(cookies), allowed() or []
    address = str(said.get("email") or "").lower()
    if said and _EVERYBODY in names:
        return address or said.get("preferred_username") or said["sub"]
    listed = address in names or f"@{address.rpartition('@')[2]}" in names
    # Some providers let people type in any address.
    verified = any(said.get(claim) is True for claim in _VERIFIED_CLAIMS)
    return address if listed and verified else None
