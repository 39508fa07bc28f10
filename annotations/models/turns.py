"""Which scene's detections have the processor, while several are being detected."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

#: How long a scene runs before it makes way for those that have run less.
TURN_SECONDS = 3
#: Enough to keep the processor busy. A scene that gets the turn waits for no more than these.
MOST_IN_FLIGHT = 4


@dataclass
class _Contender:
    """A scene that is being detected."""

    windows: int
    runs: int = 0
    looked_at: float = 0.0
    #: How long it has had the turn since then.
    seconds: float = 0.0

    def rank(self) -> tuple[float, int, float]:
        return self.seconds // TURN_SECONDS, self.windows, -self.looked_at


class Turns:
    """One scene at a time: the one that has had the fewest turns since somebody last looked at it.

    Of several such, the smallest goes first, and then the one that was looked at last. So a scene
    that has just been opened or panned is soon shown, and large ones share what is left.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._scenes: dict[str, _Contender] = {}
        #: By thread, the scene of the windows that it has been admitted with.
        self._in_flight: dict[int, str] = {}
        self._current, self._counted_at = "", clock()

    @contextmanager
    def taking_part(self, scene: str, windows: int) -> Iterator[None]:
        """For the length of one of the scene's detections, which has so many `windows`."""
        with self._lock:
            contender = self._scenes.setdefault(scene, _Contender(windows))
            contender.runs += 1
        self.looked_at(scene)
        try:
            yield
        finally:
            with self._lock:
                contender.runs -= 1
                if not contender.runs:
                    del self._scenes[scene]
                    # A thread that failed to read its window has not released it.
                    self._in_flight = {k: it for k, it in self._in_flight.items() if it != scene}

    def looked_at(self, scene: str) -> None:
        """Somebody has moved their view of this scene, and waits for that part."""
        with self._lock:
            self._count_time()
            if contender := self._scenes.get(scene):
                contender.looked_at, contender.seconds = self._counted_at, 0.0

    def admit(self, scene: str) -> bool:
        """Whether this thread may go on with a scene's windows now. If so, it must `release`."""
        thread = threading.get_ident()
        with self._lock:
            self._count_time()
            self._current = min(self._scenes, key=lambda name: self._scenes[name].rank())
            if self._current == scene and len(self._in_flight) < MOST_IN_FLIGHT:
                self._in_flight[thread] = scene
            return thread in self._in_flight

    def release(self) -> None:
        """This thread's windows are done."""
        with self._lock:
            self._in_flight.pop(threading.get_ident(), None)

    def _count_time(self) -> None:
        now = self._clock()
        if contender := self._scenes.get(self._current):
            contender.seconds += now - self._counted_at
        self._counted_at = now
