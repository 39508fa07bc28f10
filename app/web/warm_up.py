"""Loading PyTorch and the models behind the user's back, once the first screen is up."""

import threading
import time
from functools import cache

import numpy as np

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL

_MOST_WAIT_SECONDS = 10
# The browser fetches an element's scripts once it has the element. An import meanwhile holds the
# interpreter's lock, and doubles the time that they take.
_SETTLE_SECONDS = 0.7
_first_screen, _models_due = threading.Event(), threading.Event()


def start(workspace: Workspace) -> None:
    """Load the usual models in the background, once the first screen is up."""
    threading.Thread(target=_load, args=(workspace,), daemon=True).start()


@cache
def let_first_scripts_load() -> None:
    """Call in the middle of a page, before a slow import. It waits only once."""
    time.sleep(_SETTLE_SECONDS)


def wait_for_first_screen() -> None:
    """Call at the end of a page, before PyTorch is imported, which slows all else for seconds."""
    _first_screen.set()
    _models_due.wait(_MOST_WAIT_SECONDS)


def _load(workspace: Workspace) -> None:
    _first_screen.wait(_MOST_WAIT_SECONDS)
    time.sleep(_SETTLE_SECONDS)
    _models_due.set()
    for family in (DEFAULT_MODEL, OUTLINE_MODEL, MASK_MODEL):
        detector = load_detector(workspace.versions.current(family).path)
        detector.predict(np.ones((1, 64, 64, 3), np.uint8))
