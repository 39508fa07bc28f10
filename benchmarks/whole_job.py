"""Seconds that each step of a job takes in the app, as a command and in Python, at two sizes.

    python -m benchmarks.whole_job FOLDER [BUILDINGS...]

FOLDER keeps the generated scenes between runs. A command's time includes its start.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from playwright.sync_api import Locator, Page

from benchmarks.exchange import SIZES, write_polygons
from benchmarks.pages import started, wait_until_idle
from benchmarks.scenes import side_for, write_city
from rooftrace.annotations.exchange.exporting import layer_of_found
from rooftrace.annotations.workspace import Workspace
from rooftrace.app import api
from rooftrace.engine.imagery.practice import write_town
from rooftrace.engine.imagery.scene import open_scene
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.memory import tune_memory
from tests.harness import ROOFTRACE, EditorPage, launch_browser, settle

_LONGEST_WAIT_MS = 600_000
_seconds: dict[str, list[float]] = defaultdict(list)


@dataclass(frozen=True)
class Town:
    """The files of a generated town. Its register lacks every tenth building."""

    image: Path
    register: Path
    zones: Path


def write_files(scenes: Path, folder: Path, buildings: int) -> Town:
    """With a round zone for every hundred buildings."""
    side = side_for(buildings)
    outlines = write_city(image := scenes / f"city-{side}.tif", side)
    shapes = layer_of_found(open_scene(image), Buildings.of(outlines)).placed()
    print(f"{len(shapes):,} buildings on {side**2 / 1e6:.0f} MP", flush=True)
    register = write_polygons(np.delete(shapes, np.s_[::10]), folder / "register.gpkg")
    zones = write_polygons(shapely.buffer(shapes[::100], 0.002), folder / "zones.gpkg")
    return Town(image, register, zones)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Note how long the block takes."""
    start = time.perf_counter()
    yield
    _seconds[title].append(time.perf_counter() - start)


def button(page: Page, name: str) -> Locator:
    """The page's own button whose label holds `name`."""
    return page.get_by_test_id("stMain").get_by_role("button", name=name).last


def download(page: Page, title: str, name: str) -> None:
    """Time a click on a download button, until the file has arrived."""
    settle(page)
    with step(title), page.expect_download() as file:
        button(page, name).click()
        file.value.path()


def go_to(page: Page, link: str) -> None:
    """Open a page, and wait until it is at rest."""
    page.get_by_role("link", name=link).click()
    settle(page)


def find_footprints(page: Page) -> None:
    """From the click on Correct."""
    with step("App: footprints as suggestions"):
        page.get_by_role("link", name="Correct").click()
        EditorPage(page).wait_for("e.near([0, 0, 1000, 1000]).length")


def find_changes(page: Page, town: Town) -> None:
    """From the register's upload to the totals."""
    go_to(page, "Changes")
    with step("App: add a register"):
        page.locator("input[type=file]").set_input_files(town.register)
        button(page, "Find changes").wait_for()
    settle(page)
    with step("App: changes"):
        button(page, "Find changes").click()
        page.locator(".rt-facts").get_by_text("1 of").wait_for()
    button(page, "Download").click()
    settle(page)
    with step("App: the report on changes"), page.expect_download() as file:
        page.get_by_role("button", name="HTML report").click()
        file.value.path()
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Totals").click()
    zones = page.get_by_label("Zones, such as wards").locator("input")
    zones.wait_for(state="attached")
    settle(page)
    with step("App: totals"):
        zones.set_input_files(town.zones)
        page.get_by_text("By the zones of").wait_for()


def import_and_export(page: Page, town: Town) -> None:
    """The register goes in as labels, and comes out in three ways."""
    go_to(page, "Import and export")
    with step("App: preview an import"):
        page.locator("input[type=file]").set_input_files(town.register)
        page.get_by_text("Grey ground is not claimed").wait_for()
    settle(page)
    with step("App: import"):
        page.get_by_role("button", name="Import", exact=True).click()
        page.get_by_text("Imported so far").wait_for()
    download(page, "App: export", "Download")
    page.get_by_role("radio", name="Dataset").click()
    button(page, "chips").wait_for()
    download(page, "App: a dataset", "chips")
    with step("App: the checks before OpenStreetMap"):
        page.get_by_role("radio", name="OSM changes").click()
        page.get_by_text("1 of").wait_for()
    settle(page)
    with step("App: the next fault"):
        button(page, "Next").click()
        page.get_by_text("2 of").wait_for()


def watch_the_team(page: Page) -> None:
    """The progress, and the preview of reverting the import."""
    settle(page)
    with step("App: the team's progress"):
        page.get_by_role("link", name="Team").click()
        page.get_by_text("Somebody is here").wait_for()
    page.get_by_role("radio", name="Revert").click()
    page.get_by_role("combobox", name="Whose edits").click()
    with step("App: preview a revert"):
        page.get_by_role("option").first.click()
        page.get_by_text("Gets its tags back").wait_for()


def in_the_app(town: Town, folder: Path) -> None:
    """On a new server, with Chromium on the same cores."""
    workspace = Workspace(folder / "workspace")
    name = workspace.scenes.add_in_place([town.image]).name
    command("project", "Ward", "--scene", name, "--workspace", workspace.root)
    with launch_browser() as browser, started(browser, workspace) as (server, page):
        page.set_default_timeout(_LONGEST_WAIT_MS)
        page.goto(f"{server.url}/models?scene={name}")
        settle(page)
        find_footprints(page)
        wait_until_idle(server)  # Two more models run, to order the cells.
        find_changes(page, town)
        import_and_export(page, town)
        watch_the_team(page)


def command(*arguments: object) -> None:
    """Run `rooftrace`."""
    subprocess.run([*ROOFTRACE, *map(str, arguments)], check=True, capture_output=True)


def without_the_app(town: Town, folder: Path) -> None:
    """Each from the files to a GeoPackage."""
    with step("Command: footprints"):
        command("detect", town.image, "--out", folder / "command.gpkg")
    with step("Command: changes"):
        command("changes", town.register, town.image, "--out", folder / "command-changes.gpkg")
    write_town(small := folder / "small.tif", 256, 256)
    api.detect(small)  # Loads the model.
    with step("Python: footprints"):
        api.detect(town.image).save(folder / "python.gpkg")
    with step("Python: changes"):
        api.changes(town.register, town.image).save(folder / "python-changes.gpkg")


def main(scenes: Path, sizes: list[int]) -> None:
    """Print a line for each step, with its seconds at each size."""
    tune_memory()
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            town = write_files(scenes, Path(folder), size)
            in_the_app(town, Path(folder))
            without_the_app(town, Path(folder))
    for title, seconds in _seconds.items():
        print(f"{title}: {', '.join(f'{each:.1f} s' for each in seconds)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]] or list(SIZES))
