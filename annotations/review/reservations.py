"""Who is working in which cell. The server keeps this in memory: open tabs renew it."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

#: A browser lets a tab in the background speak only once a minute.
LAPSE_SECONDS = 90
#: Long enough for a reload.
GRACE_SECONDS = 10


@dataclass(frozen=True)
class Visitor:
    """One person's tab on one scene."""

    scene: str
    author: str
    client: str


@dataclass(frozen=True)
class _Hold:
    cells: frozenset[int]
    until: float


class Reservations:
    """No cell is ever held by two people. One person's tabs do not shut each other out."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._holds: dict[Visitor, _Hold] = {}

    def reserve(
        self, visitor: Visitor, wanted: Iterable[int], keep: Iterable[int] = ()
    ) -> int | None:
        """Hold the first of `wanted` that nobody else has, in place of what the tab held.

        `keep` are cells that it has left, but whose last edit is still on its way. `wanted` is
        read under the lock, so a generator can test each cell against the labels as they are now.
        """
        with self._lock:
            taken = self._held_by_others(visitor)
            cell = next((cell for cell in wanted if cell not in taken), None)
            cells = frozenset(each for each in (cell, *keep) if each is not None).difference(taken)
            self._holds[visitor] = _Hold(cells, self._clock() + LAPSE_SECONDS)
            return cell

    def leave(self, visitor: Visitor) -> None:
        """Let a tab's cells lapse soon."""
        with self._lock:
            if hold := self._holds.get(visitor):
                until = min(hold.until, self._clock() + GRACE_SECONDS)
                self._holds[visitor] = replace(hold, until=until)

    def held_by_others(self, visitor: Visitor) -> dict[int, str]:
        """Who has each cell of the visitor's scene, but for the visitor's own."""
        with self._lock:
            return self._held_by_others(visitor)

    def _held_by_others(self, visitor: Visitor) -> dict[int, str]:
        now = self._clock()
        self._holds = {holder: hold for holder, hold in self._holds.items() if hold.until > now}
        return {
            cell: holder.author
            for holder, hold in self._holds.items()
            if holder.scene == visitor.scene and holder.author != visitor.author
            for cell in hold.cells
        }
