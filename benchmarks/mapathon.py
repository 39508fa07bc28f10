"""Ten mappers and two validators on one shared server, with reloads and dropped connections.

    python -m benchmarks.mapathon [MINUTES]

Each is a thread that sends what the editor sends: an edit a second, polls, renewals and tiles.
The exit status is 1 if a cell was given to two people, or an acknowledged edit was lost.
"""

import random
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import requests

from rooftrace.annotations.editing.cells import Grid
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.practice import write_town
from tests.harness import Server

PEOPLE = {f"mapper {n}": "map" for n in range(10)} | {f"validator {n}": "check" for n in range(2)}
SIDE = 2816
DROPPED_SHARE, RELOADED_SHARE, SENT_BACK_SHARE = 0.05, 0.02, 0.2


@dataclass
class Stay:
    """From when a cell was given until its holder sent the edit that closes it."""

    name: str
    cell: int
    start: float
    end: float = np.inf


class Person:
    """One tab. All start from the same head of the queue, so that they compete for it."""

    def __init__(self, server: Server, scene: str, model: str, grid: Grid, name: str) -> None:
        self.session, self.url = server.logged_in(name), f"{server.url}/api/scenes/{scene}"
        self.model, self.grid, self.name = model, grid, name
        self.chance = random.Random(name)
        self.client, self.revision = new_id(), -1
        self.stages: dict[int, str] = {}
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.acknowledged: list[str] = []
        self.stays: list[Stay] = []
        self.drops = self.reloads = self.refusals = self.lost_cells = 0

    def work(self, until: float) -> None:
        """Take cell after cell."""
        purpose = PEOPLE[self.name]
        wanted = ("mapped",) if purpose == "check" else (None, "sent back")
        while time.monotonic() < until:
            self._poll()
            cells = [cell for cell in range(len(self.grid)) if self.stages.get(cell) in wanted]
            cell = self._reserve(cells=cells[:50], purpose=purpose)
            if cell is None:
                time.sleep(1)
                continue
            self.stays.append(stay := Stay(self.name, cell, time.monotonic()))
            self._fetch_tiles(cell)
            last = self._check(cell) if purpose == "check" else self._map(cell)
            self._poll()
            stay.end = time.monotonic()
            self._edit(kind=last, cell=cell)

    def _map(self, cell: int) -> str:
        left, top, _, _ = self.grid.bounds(cell)
        for step in range(self.chance.randint(8, 16)):
            x, y = (start + self.chance.uniform(5, 140) for start in (left, top))
            self._edit(kind="draw", points=[[x, y], [x + 15, y], [x + 15, y + 12], [x, y + 12]])
            self._pass_a_second(cell, step)
        return "finish"

    def _check(self, cell: int) -> str:
        for step in range(3):
            self._pass_a_second(cell, step)
        if self.chance.random() > SENT_BACK_SHARE:
            return "validate"
        self._edit(kind="note", points=[self.grid.area(cell).centroid.coords[0]], text="A shed")
        return "send-back"

    def _pass_a_second(self, cell: int, step: int) -> None:
        time.sleep(self.chance.uniform(0.5, 1.5))
        reloads = self.chance.random() < RELOADED_SHARE
        if reloads:
            self._reserve()
            self.client, self.revision = new_id(), -1
            self.reloads += 1
        self._poll()
        if reloads or step % 2:
            self.lost_cells += self._reserve(cells=[cell]) != cell

    def _edit(self, **edit: Any) -> None:
        key = new_id()
        sent = {"key": key, "client": self.client, "seen": self.revision, "model": self.model}
        body = {"edits": [sent | {"edit": edit}], "view": self._view()}
        if self.chance.random() < DROPPED_SHARE:
            self.drops += 1
            # Hangs up before the answer, and then sends the edit again, as the outbox does.
            with suppress(requests.Timeout):
                self.session.post(f"{self.url}/edits", json=body, timeout=(5, 0.001))
        answer = self._ask("edit", "POST", "edits", json=body).json()
        self._take(answer["state"])
        if "error" in answer["results"][0]:
            self.refusals += 1
        else:
            self.acknowledged.append(key)

    def _reserve(self, **request: Any) -> int | None:
        body = {"client": self.client, **request}
        return self._ask("reservation", "POST", "reservation", json=body).json()["cell"]

    def _poll(self) -> None:
        kind = "poll" if self.revision >= 0 else "whole scene"
        self._take(self._ask(kind, "GET", "state", params=self._view()).json())

    def _fetch_tiles(self, cell: int) -> None:
        left, top, right, bottom = (int(edge - 1) // 256 for edge in self.grid.bounds(cell))
        for x, y in product(range(max(left, 0), right + 1), range(max(top, 0), bottom + 1)):
            self._ask("tile", "GET", f"tiles/0/{x}/{y}")

    def _view(self) -> dict[str, Any]:
        return {"model": self.model, "since": self.revision}

    def _take(self, state: dict[str, Any]) -> None:
        self.revision = state["revision"]
        if "cellStates" in state:
            self.stages = {int(cell): each["stage"] for cell, each in state["cellStates"].items()}

    def _ask(self, kind: str, method: str, path: str, **options: Any) -> requests.Response:
        started = time.monotonic()
        response = self.session.request(method, f"{self.url}/{path}", **options)
        self.seconds[kind].append(time.monotonic() - started)
        response.raise_for_status()
        return response


def report(people: list[Person], database: Path) -> int:
    """Print the figures, and return how many promises were broken."""
    with closing(sqlite3.connect(database)) as connection:
        stored = set(connection.execute("SELECT author, key FROM operations"))
    sent = {(person.name, key) for person in people for key in person.acknowledged}
    stays = [stay for person in people for stay in person.stays]
    doubled = sum(
        a.cell == b.cell and a.name != b.name and a.start < b.end and b.start < a.end
        for a, b in combinations(stays, 2)
    )
    drops, reloads, refusals, lost_cells = (
        sum(getattr(person, count) for person in people)
        for count in ("drops", "reloads", "refusals", "lost_cells")
    )
    print(f"{len(stays)} cells given, {doubled} to two people, {lost_cells} lost by their holder")
    print(f"{len(sent):,} edits acknowledged, {len(sent - stored)} lost; {refusals} refused")
    print(f"{drops} dropped connections, {reloads} reloads")
    kinds = {kind for person in people for kind in person.seconds}
    timings = {kind: [s for person in people for s in person.seconds[kind]] for kind in kinds}
    timings["all"] = [seconds for each in timings.values() for seconds in each]
    for kind, seconds in sorted(timings.items()):
        median, slow = np.percentile(seconds, [50, 95]) * 1000
        print(f"{kind:12} {len(seconds):6,} requests, median {median:4.0f} ms, 95% {slow:4.0f} ms")
    return doubled + lost_cells + len(sent - stored)


def run(folder: Path, minutes: float) -> int:
    """Map a generated town, with the default model's suggestions, for so many minutes."""
    workspace = Workspace(folder / "workspace")
    write_town(folder / "town.tif", SIDE, SIDE, seed=0)
    record = workspace.scenes.add_in_place([folder / "town.tif"])
    version = workspace.versions.default(record)
    workspace.predictions.wait_for(record, version)
    grid = Grid.over(workspace.scenes.open(record))
    options = "--shared", "--library", folder
    with Server(workspace.root, *options) as server, ThreadPoolExecutor(len(PEOPLE)) as pool:
        people = [Person(server, record.id, version.id, grid, name) for name in PEOPLE]
        until, process = time.monotonic() + minutes * 60, psutil.Process(server.process.pid)
        process.cpu_percent()
        list(pool.map(lambda person: person.work(until), people))
        print(f"The server used {process.cpu_percent():.0f}% of one core")
    return report(people, workspace.root / "workspace.db")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(run(Path(scratch), float((sys.argv[1:] or [5])[0])) > 0)
