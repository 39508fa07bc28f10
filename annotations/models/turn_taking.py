"""A detection that starts each window only in its scene's turn. Importing this loads PyTorch."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from rooftrace.annotations.models.turns import Turns
from rooftrace.engine.detection.sliding_window import SlidingWindow
from rooftrace.engine.detection.windows import Window
from rooftrace.engine.outlines.buildings import Buildings

_ASK_EVERY_SECONDS = 0.05


class TurnTakingWindow(SlidingWindow):
    """Call `take_turns` before `run`."""

    def take_turns(self, turns: Turns, scene_id: str, while_waiting: Callable[[], None]) -> None:
        """To stop a detection that is waiting for its turn, raise from `while_waiting`."""
        self._turns, self._scene_id, self._while_waiting = turns, scene_id, while_waiting

    def remaining(self) -> Iterator[int]:
        """As `SlidingWindow.remaining`, but each comes only once the thread is admitted."""
        for index in super().remaining():
            while not self._turns.admit(self._scene_id):
                self._while_waiting()
                time.sleep(_ASK_EVERY_SECONDS)
            yield index

    def detect_windows(self, windows: list[Window], pixels: np.ndarray) -> list[Buildings]:
        """As `SlidingWindow.detect_windows`, after which another thread may be admitted."""
        try:
            return super().detect_windows(windows, pixels)
        finally:
            self._turns.release()
