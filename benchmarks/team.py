"""Ten people on one shared server, editing and detecting while a model retrains.

    python -m benchmarks.team [MINUTES]

Each person has a browser tab that opens new scenes in Compare, and sends an edit a second by the
editor's own route. At the end every acknowledged edit must be in the log under its author.
"""

import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, cycle
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page

from benchmarks.browser import report, wait_for_panes
from rooftrace.annotations.intake import add_practice_town
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.models.specs import DEFAULT_MODEL
from tests.harness import Server, launch_browser, open_page

PEOPLE = [f"person {number}" for number in range(10)]


def keep_editing(server: Server, scene: str, name: str, until: float) -> dict[str, float]:
    """The keys of the edits that were acknowledged, with the milliseconds that each took."""
    session, acknowledged, revision = server.logged_in(name), {}, -1
    for number in count():
        if time.monotonic() > until:
            break
        x, y = 700 + number % 45 * 6, PEOPLE.index(name) * 78 + number // 45 % 12 * 6
        edit = {"kind": "draw", "points": [[x, y], [x + 5, y], [x + 5, y + 5], [x, y + 5]]}
        key, started = f"{name}-{number}", time.monotonic()
        sent = {
            "key": key,
            "client": name,
            "seen": revision,
            "model": DEFAULT_MODEL,
            "device": "auto",
        }
        body = {
            "edits": [sent | {"edit": edit}],
            "view": {"model": DEFAULT_MODEL, "since": revision},
        }
        answer = session.post(f"{server.url}/api/scenes/{scene}/edits", json=body).json()
        if "error" in answer["results"][0]:
            raise SystemExit(f"{key} was refused: {answer['results']}")
        revision, acknowledged[key] = answer["state"]["revision"], time.monotonic() - started
        time.sleep(max(1 - acknowledged[key], 0))
    return {key: seconds * 1000 for key, seconds in acknowledged.items()}


def open_tab(browser: Browser, server: Server, name: str) -> Page:
    """A logged-in page."""
    page = open_page(browser, server)
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Token").fill((server.workspace / "token").read_text())
    page.get_by_role("button", name="Log in").click()
    page.get_by_text("Logged in as").wait_for()
    return page


def run(browser: Browser, folder: Path, minutes: float) -> None:
    """Work for so many minutes, then check the log and print the timings."""
    workspace = Workspace(folder / "workspace")
    scene = add_practice_town(workspace)
    with Server(workspace.root, "--shared") as server, ThreadPoolExecutor(len(PEOPLE)) as pool:
        tabs = [open_tab(browser, server, name) for name in PEOPLE]
        job = workspace.retraining.start(
            workspace.versions.get(DEFAULT_MODEL), [scene], minutes, "cpu"
        )
        started, memory = time.monotonic(), {}
        until = started + minutes * 60
        editing = {n: pool.submit(keep_editing, server, scene.id, n, until) for n in PEOPLE}
        for number, page in enumerate(cycle(tabs)):
            if time.monotonic() > until:
                break
            write_town(folder / f"{number}.tif", 640, 640, seed=number)
            record = workspace.scenes.add_copies([folder / f"{number}.tif"])
            page.goto(f"{server.url}/compare?scene={record.name}")
            wait_for_panes(page, "pane.groups?.o.length")
            megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
            memory[int((time.monotonic() - started) / 30)] = round(megabytes)
        results = {name: each.result() for name, each in editing.items()}
        while (status := workspace.retraining.status(job)).active:
            time.sleep(1)
    with closing(sqlite3.connect(workspace.root / "workspace.db")) as database:
        stored = set(database.execute("SELECT author, key FROM operations"))
    sent = {(name, key) for name, keys in results.items() for key in keys}
    print(f"{len(sent):,} edits, {len(sent - stored)} lost; {number} scenes; job {status.state}")
    report("edit acknowledged", [each for times in results.values() for each in times.values()])
    print(f"server memory each half minute, MB: {list(memory.values())}")


if __name__ == "__main__":
    with launch_browser() as chromium, tempfile.TemporaryDirectory() as scratch:
        run(chromium, Path(scratch), float((sys.argv[1:] or [5])[0]))
