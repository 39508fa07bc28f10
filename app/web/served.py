"""What the pages and the routes of one server share."""

import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.outlines.geometry import rings_of
from rooftrace.engine.runtime.web import is_shared

_MOST_PUBLISHED = 32
_published: OrderedDict[str, Callable[[], bytes]] = OrderedDict()
_publishing = threading.Lock()


@cache
def workspace() -> Workspace:
    folder = library()
    return Workspace(allowed_folders=([folder] if folder else []) if is_shared() else None)


def library() -> Path | None:
    folder = os.environ.get("ROOFTRACE_LIBRARY")
    return Path(folder).resolve() if folder else None


def publish_shapes(key: str, outlines: np.ndarray) -> str:
    """An address for outlines, which the browser fetches once and not with every rerun."""
    with _publishing:
        _published.setdefault(
            key, cache(lambda: json.dumps(rings_of(outlines, 1), separators=(",", ":")).encode())
        )
        _published.move_to_end(key)
        if len(_published) > _MOST_PUBLISHED:
            _published.popitem(last=False)
    return f"api/shapes/{key}"


def published_shapes(key: str) -> bytes | None:
    encode = _published.get(key)
    return encode() if encode else None
