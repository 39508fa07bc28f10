"""Loading PyTorch and the models behind the user's back, once the first screen is up."""

import threading
import time

import numpy as np

from rooftrace.annotations.predictions import load_detector
from rooftrace.app.served import workspace

_MOST_WAIT_SECONDS = 10
# The browser goes on fetching the first screen's scripts after the page has run.
_SETTLE_SECONDS = 0.7
_first_screen, _models_due = threading.Event(), threading.Event()


def start() -> None:
    threading.Thread(target=_load, daemon=True).start()


def wait_for_first_screen() -> None:
    """Call at the end of a page, before PyTorch is imported, which slows all else for seconds."""
    _first_screen.set()
    _models_due.wait(_MOST_WAIT_SECONDS)


def _load() -> None:
    _first_screen.wait(_MOST_WAIT_SECONDS)
    time.sleep(_SETTLE_SECONDS)
    _models_due.set()
    for family in ("tqr", "unet"):
        detector = load_detector(workspace().versions.current(family).path)
        detector.look(np.ones((1, 64, 64, 3), np.uint8))
