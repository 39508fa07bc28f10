"""Outside services: their addresses, and one polite way to call them."""

import os
import tomllib
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from rooftrace.engine.runtime.errors import RooftraceError

USER_AGENT = f"Rooftrace/{version('rooftrace')} (building mapping)"
TIMEOUT_SECONDS = 30
MOST_CONNECTIONS = 4
SHARED_VARIABLE = "ROOFTRACE_SHARED"


def is_shared() -> bool:
    """Whether this process serves people other than the one who started it."""
    return bool(os.environ.get(SHARED_VARIABLE))


def services() -> dict[str, Any]:
    """The table in services.toml, with $ROOFTRACE_SERVICES' top-level entries in their place."""
    table = tomllib.loads((Path(__file__).parents[1] / "services.toml").read_text("utf-8"))
    if own := os.environ.get("ROOFTRACE_SERVICES"):
        try:
            table |= tomllib.loads(Path(own).read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise RooftraceError(
                f"$ROOFTRACE_SERVICES cannot be read ({error}). Mend it."
            ) from error
    return table


class _ListedOnly(HTTPAdapter):
    @cached_property
    def _listed(self) -> set[tuple[str, str]]:
        table = services()
        addresses = [table["overpass"], table["catalogue"], *table["also_allowed"]]
        addresses += [source["url"] for source in table["imagery"]]
        return {urlsplit(address.lower())[:2] for address in addresses}

    # Every request comes through here, each hop of a redirect too.
    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> Any:
        scheme, host = urlsplit(request.url or "")[:2]
        if (scheme, host) not in self._listed:
            raise RooftraceError(
                f"This shared server does not fetch from {host.rpartition('@')[2]}. "
                "Ask its operator to list it."
            )
        return super().send(request, *args, **options)


def web_session(retries: int = 4) -> requests.Session:
    """Retries with back-off on throttling and server errors, and honours Retry-After."""
    retry = Retry(
        retries,
        backoff_factor=0.25,
        status_forcelist=(429, 500, 502, 503, 504),
        allowed_methods=None,
        raise_on_status=False,
    )
    session = requests.Session()
    session.headers["User-Agent"] = USER_AGENT
    adapter = _ListedOnly if is_shared() else HTTPAdapter
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapter(pool_maxsize=MOST_CONNECTIONS, max_retries=retry))
    return session
