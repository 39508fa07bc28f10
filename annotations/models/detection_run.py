"""Computing one version's prediction for one scene, while others watch and steer."""

from __future__ import annotations

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.annotations.models.turns import Turns
from rooftrace.engine.imagery.pixels import Bounds
from rooftrace.engine.imagery.scene import Scene
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.errors import RooftraceError

if TYPE_CHECKING:
    from rooftrace.engine.detection.sliding_window import SlidingWindow

_NICENESS = 8


class DetectionRun:
    """One thread calls `compute`. Others may read the rest, and set `focus` and `cancelled`."""

    def __init__(self, scene_id: str, turns: Turns, focus: Bounds | None = None) -> None:
        self._scene_id, self._turns = scene_id, turns
        #: The part of the scene to do next, in its pixels.
        self.focus = focus
        self.cancelled = False
        #: Why it ended without a prediction, if it did.
        self.error: str | None = None
        self.started = time.monotonic()
        self.ended = threading.Event()
        self._windows: SlidingWindow | None = None

    @property
    def share(self) -> float | None:
        """How much is done, from 0 to 1. None while the model loads, and after the end."""
        windows = self._windows
        return windows.share if windows else None

    def found_so_far(self) -> Buildings | None:
        """What the finished windows show. None whenever `share` is."""
        windows = self._windows
        return windows.buildings() if windows else None

    def compute(
        self,
        weights: Path,
        device: str,
        scene: Scene,
        journal: Path,
        is_wanted: Callable[[], bool],
        keep: Callable[[Buildings, float], None],
    ) -> None:
        """Detect, and `keep` the buildings and the model's seconds. A failure goes to `error`.

        It resumes from `journal`, and ends quietly once it is no longer wanted.
        """

        def stop_if_cancelled() -> None:
            if self.cancelled:
                raise RooftraceError("Stopped. What it has done so far is kept.")

        def after_each_window(_: float) -> None:
            if not is_wanted():
                raise _Unwanted
            stop_if_cancelled()
            windows.focus = self.focus

        try:
            detector = load_detector(weights, device)
            from rooftrace.annotations.models.turn_taking import TurnTakingWindow

            _yield_to_pages()
            windows = TurnTakingWindow(detector, scene, journal, no_data=scene.no_data)
            windows.take_turns(self._turns, self._scene_id, stop_if_cancelled)
            self._windows = windows
            windows.focus = self.focus
            share_to_do = 1 - windows.share
            with self._turns.taking_part(self._scene_id, len(windows.grid.windows)):
                found = windows.run(after_each_window)
            # A resumed run has timed only its own windows.
            keep(found, windows.seconds / (share_to_do or 1))
            self._windows = None
        except _Unwanted:
            self._windows = None
        except RooftraceError as error:
            self.error = str(error)
        except Exception as error:
            logging.exception("Detection failed")
            self.error = f"Detection failed ({error!r})."
        finally:
            self.ended.set()


def _yield_to_pages() -> None:
    """Lower the priority of this thread and of those that it starts."""
    # On other systems it would be the whole server's.
    if sys.platform == "linux":
        os.nice(_NICENESS)


class _Unwanted(Exception):
    pass
