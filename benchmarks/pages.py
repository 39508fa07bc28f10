"""How long the pages take in a crowded workspace.

    python -m benchmarks.pages FOLDER [map|models|compare|tabs]...

FOLDER keeps the generated workspaces between runs. Each page is opened on a server that has not
shown it before. Beside the wait stands the CPU time, which a busy machine hardly changes.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.browser import labelled_city, predict_without_models, wait_for_panes
from benchmarks.scenes import write_city
from rooftrace.annotations.models.scope import Scope
from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.evaluation.check import Check
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.models.catalogue import SHIPPED, read_card
from rooftrace.engine.models.checkpoint import load_model, save_model
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from tests.harness import Server, launch_browser, open_page, settle
from tests.imagery import variant

_SCENES, _VERSIONS, _BUILDINGS = 2000, 300, 100_000
_TABS, _TAB_SCENE_SIDE = 10, 8192


def crowded_workspace(folder: Path) -> Workspace:
    """Small scenes 400 m apart, and versions that are each current around one of them."""
    workspace = Workspace(folder / "crowded")
    if workspace.scenes.all():
        return workspace
    write_town(town := folder / "town.tif", 128, 128, seed=1)
    for number in range(_SCENES):
        workspace.scenes.add_in_place([variant(town, folder / f"town-{number}.tif", number * 400)])
    records = workspace.scenes.all()
    # The smallest network under a real history, since only the history is read.
    history = read_card(SHIPPED[DEFAULT_MODEL]).history
    history = history | {"scenes": ["town"], "check": asdict(Check("better", "", 99, 0.7, 0.8))}
    smallest = min(SHIPPED.values(), key=lambda path: path.stat().st_size)
    save_model(load_model(smallest), weights := folder / "version.safetensors", history)
    for number in range(_VERSIONS):
        scope = Scope.of([records[number * _SCENES // _VERSIONS]])
        workspace.versions.add(f"v{number}", weights, f"v{number}", smallest.stem, True, scope)
    return workspace


def wait_until_idle(server: Server) -> None:
    """Until the server has ended its background work."""
    while psutil.Process(server.process.pid).cpu_percent(interval=2) > 3:
        pass


@contextmanager
def started(browser: Browser, workspace: Workspace) -> Iterator[tuple[Server, Page]]:
    """A new server that has loaded PyTorch, and a tab of it that shows no scene."""
    with Server(workspace.root) as server:
        page = open_page(browser, server, "labels?scene=none")
        page.get_by_text("no scene called").wait_for()
        page.wait_for_timeout(12_000)  # Until it has begun to load its models.
        wait_until_idle(server)
        yield server, page
        page.context.close()


@contextmanager
def timing(name: str, server: Server) -> Iterator[None]:
    """Print the block's duration, and the CPU time that the server and Chromium spent in it."""
    own = psutil.Process(server.process.pid)
    chromium = [each for each in psutil.Process().children(True) if "chrom" in each.name()]

    def clocks() -> np.ndarray:
        cpu = [sum(sum(each.cpu_times()[:2]) for each in group) for group in ([own], chromium)]
        return np.array([time.perf_counter(), *cpu])

    start = clocks()
    yield
    wait, served, shown = clocks() - start
    print(f"{name}: {wait:.2f} s (CPU: server {served:.2f} s, browser {shown:.2f} s)", flush=True)


def time_listing(browser: Browser, folder: Path, link: str, title: str, shown: str) -> None:
    """Open a page of the crowded workspace three times, until the script `shown` is true."""
    with started(browser, crowded_workspace(folder)) as (server, page):
        page.goto(f"{server.url}/labels?scene=town-0")
        for visit in ("first", "second", "third"):
            page.get_by_text("Import labels").wait_for()
            page.wait_for_timeout(3000)
            with timing(f"{title}, {visit} visit", server):
                page.get_by_role("link", name=link).click()
                page.wait_for_function(shown)
            settle(page)
            page.get_by_role("link", name="Import and export").click()


def time_map(browser: Browser, folder: Path) -> None:
    """Until the scenes' outlines are on the map."""
    shown = "document.querySelector('iframe')?.contentDocument?.querySelector('canvas')"
    time_listing(browser, folder, "Map", f"Map with {_SCENES:,} scenes", shown)


def time_models(browser: Browser, folder: Path) -> None:
    """Until a page of versions is there."""
    shown = "document.body.innerText.split('Details').length > 8"
    time_listing(browser, folder, "Models", f"Models with {_VERSIONS} versions", shown)


def time_compare(browser: Browser, folder: Path) -> None:
    """Until the imagery is there, and then every verdict. Only the predictions are stored."""
    workspace = Workspace(folder / "city")
    if not workspace.scenes.all():
        predict_without_models(workspace, labelled_city(folder, workspace, _BUILDINGS))
    title = f"Compare with {_BUILDINGS:,} buildings"
    with started(browser, workspace) as (server, page):
        picker = page.get_by_role("combobox", name="Scene")
        page.get_by_role("link", name="Compare").click()
        settle(page)
        picker.click()
        with timing(f"{title}, every verdict", server):
            with timing(f"{title}, the imagery", server):
                page.get_by_role("option", name="city").click()
                page.wait_for_function("document.querySelector('.rt-compare .leaflet-tile-loaded')")
            wait_for_panes(page, "pane.groups?.t.length")


def time_tabs(browser: Browser, folder: Path) -> None:
    """A new megapixel in Compare, while each of ten other tabs has a large scene being detected."""
    write_city(city := folder / "tab-city.tif", _TAB_SCENE_SIDE)
    write_town(town := folder / "megapixel.tif", 1000, 1000, seed=11)
    large = [folder / f"tab-{number}.tif" for number in range(_TABS)]
    for number, path in enumerate(large):
        if not path.exists():
            variant(city, path, (number + 1) * 4000)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        records = [workspace.scenes.add_in_place([path]) for path in [*large, town]]
        with started(browser, workspace) as (server, page):
            page.get_by_role("link", name="Compare").click()
            for record in records[:_TABS]:
                other = open_page(browser, server, f"compare?scene={record.name}")
                other.get_by_test_id("stMain").get_by_role("button", name="Stop").wait_for()
                # A tab in the background, or on another computer, is not painted on these cores.
                other.add_style_tag(content="html { display: none; }")
            page.get_by_role("combobox", name="Scene").fill(town.stem)
            with timing(f"A new scene's overlays beside {_TABS} busy tabs", server):
                page.get_by_role("option", name=town.stem).click()
                wait_for_panes(page, "pane.groups?.o.length")
            versions = [workspace.versions.get(role) for role in (OUTLINE_MODEL, MASK_MODEL)]
            busy = sum(
                not all(workspace.predictions.finished(record, each) for each in versions)
                for record in records[:_TABS]
            )
            print(f"{busy} of the other scenes were still being detected")
    for context in browser.contexts:
        context.close()


if __name__ == "__main__":
    parts = {"map": time_map, "models": time_models, "compare": time_compare, "tabs": time_tabs}
    with launch_browser() as chromium:
        for part in sys.argv[2:] or parts:
            parts[part](chromium, Path(sys.argv[1]))
