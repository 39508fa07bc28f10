import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from playwright.sync_api import expect

from tests.app.browser.test_loop import button, figure
from tests.harness import Server

ROOT = Path(__file__).parents[3]


def install_wheel(folder):
    """A new environment that borrows this one's libraries, but not its Rooftrace."""
    source, pip = folder / "source", [sys.executable, "-m", "pip", "--quiet"]
    for name in ("app", "annotations", "engine"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "-w", folder, source], check=True)
    shutil.rmtree(source)
    venv.create(folder / "new")
    paths = sysconfig.get_paths("venv", {"base": folder / "new", "platbase": folder / "new"})
    python = Path(paths["scripts"], "python")
    subprocess.run(
        [*pip, "--python", python, "install", *offline, *folder.glob("*.whl")], check=True
    )
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return python.with_name("rooftrace")


def test_the_wheel_runs_detect_and_the_app_from_any_folder(visit, town, tmp_path, monkeypatch):
    program = install_wheel(tmp_path)
    monkeypatch.chdir(tmp_path)
    subprocess.run([program, "detect", town.path, "--out", "found.geojson"], check=True)
    assert len(json.loads(Path("found.geojson").read_text())["features"]) == len(town.outlines)
    with Server(tmp_path / "served", program=[program]) as server:
        page = visit(server)
        start = button(page, "Try the practice town")
        expect(start).to_have_css("background-color", "rgb(15, 118, 110)")
        start.click()
        expect(figure(page, "F1", 1)).to_be_visible()
        page.locator(".rt-compare img.leaflet-tile-loaded").first.wait_for()
        page.get_by_role("link", name="Models").click()
        page.get_by_role("tab", name="Report").click()
        button(page, "Make the report").click()
        report = page.frame_locator("iframe")
        expect(report.get_by_role("heading", name="Worst errors")).to_be_visible()
        expect(report.locator("th", has_text="Practice town").first).to_be_visible()
