"""Outside services: their addresses, and one polite way to call them."""

import os
import re
import textwrap
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry
from urllib3.exceptions import HTTPError

from rooftrace.engine.runtime.errors import RooftraceError

TIMEOUT_SECONDS = 20
MOST_CONNECTIONS = 4
SHARED_VARIABLE = "ROOFTRACE_SHARED"
CONTACT_VARIABLE = "ROOFTRACE_CONTACT"
_WAIT_SECONDS = 0.2
_MOST_QUOTED_LETTERS = 160

Wanted = TypeVar("Wanted")
Fetched = TypeVar("Fetched")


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


def user_agent() -> str:
    """Names the program and, from $ROOFTRACE_CONTACT, whom a service's operator can write to."""
    contact = quote(os.environ.get(CONTACT_VARIABLE, "").strip(), safe="@:/+")
    about = "; ".join(filter(None, ["building mapping from aerial imagery", contact]))
    return f"Rooftrace/{version('rooftrace')} ({about})"


def web_session(retries: int = 4) -> requests.Session:
    """Retries with back-off on throttling and server errors, and honours Retry-After."""
    retry = Retry(
        retries,
        # Each try of a silent service costs a whole time-out.
        connect=1,
        read=1,
        backoff_factor=0.25,
        status_forcelist=(429, 500, 502, 503, 504),
        allowed_methods=None,
        raise_on_status=False,
    )
    session = requests.Session()
    session.headers["User-Agent"] = user_agent()
    adapter = _ListedOnly if is_shared() else HTTPAdapter
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapter(pool_maxsize=MOST_CONNECTIONS, max_retries=retry))
    return session


@dataclass(frozen=True)
class Answer:
    """What the service called `name` sent for one request."""

    name: str
    status: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def words(self) -> str:
        """The start of the body as plain text; empty if it is not text."""
        text = self.content[:4000].decode("utf-8", "replace")
        if "\0" in text or "\ufffd" in text[:20]:
            return ""
        text = re.sub(r"(?s)<(style|script).*?(</\1>|$)|<[^>]*>", " ", text)
        return textwrap.shorten(text, _MOST_QUOTED_LETTERS, placeholder="…")

    @property
    def refuses_key(self) -> bool:
        """Services report a bad key under any status, 200 included."""
        about_key = re.search(r"(?i)api[ _-]?key|(invalid|missing) key|token", self.words)
        return self.status in (401, 403) or about_key is not None

    def as_error(self) -> RooftraceError:
        """For an answer that is not what was asked for: the cause, in the service's own words."""
        if self.status >= 500:
            fault, remedy = "is down", "Try again later."
        elif self.status == 429:
            fault, remedy = "is getting too many requests", "Try again later."
        elif self.refuses_key:
            fault, remedy = "refuses the download", "Check its key."
        else:
            fault, remedy = "did not send what was asked for", "Check its address."
        quoted = f': "{self.words}"' if self.words else ""
        return RooftraceError(f"{self.name} {fault} (HTTP {self.status}{quoted}). {remedy}")


def get(
    session: requests.Session,
    name: str,
    address: str,
    most_bytes: int,
    headers: Mapping[str, str] | None = None,
) -> Answer:
    """Ask the service called `name`, and read `most_bytes` at most. Raises if it is silent."""
    try:
        with session.get(address, headers=headers, timeout=TIMEOUT_SECONDS, stream=True) as reply:
            content = reply.raw.read(most_bytes, decode_content=True)
            return Answer(name, reply.status_code, reply.headers, content)
    except (requests.RequestException, HTTPError) as error:
        raise RooftraceError(f"{name} does not answer. Check the network and try again.") from error


def fetch_all(
    fetch: Callable[[Wanted], Fetched], wanted: Iterable[Wanted], on_wait: Callable[[], None]
) -> list[Fetched]:
    """`fetch` of each item, a few at a time. An exception from `on_wait` gives up at once."""
    # Unlike an executor's, this pool's threads are not waited for when it is left.
    with ThreadPool(MOST_CONNECTIONS) as pool:
        results = []
        for pending in [pool.apply_async(fetch, (item,)) for item in wanted]:
            while not pending.ready():
                on_wait()
                pending.wait(_WAIT_SECONDS)
            results.append(pending.get())
        return results
