"""A real server and a real browser, for the browser tests and the benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import requests
import shapely
from playwright.sync_api import sync_playwright

from rooftrace.annotations.editing.cells import Grid

ROOFTRACE = [sys.executable, "-P", "-m", "rooftrace.app.cli"]
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def find_browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    return os.environ.get("ROOFTRACE_BROWSER") or next(filter(None, map(shutil.which, names)), None)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """`rooftrace serve` on a free port, for the length of a `with` block."""

    def __init__(self, workspace, *options, base="", program=ROOFTRACE, **environment):
        self.port = free_port()
        self.url, self.workspace = f"http://localhost:{self.port}{base}", workspace
        self._command = [
            *program,
            "serve",
            "--port",
            self.port,
            "--workspace",
            workspace,
            *options,
            *(["--base-path", base] if base else []),
        ]
        self._environment = {"STREAMLIT_SERVER_HEADLESS": "true"} | environment

    def start(self):
        self.process = subprocess.Popen(
            list(map(str, self._command)),
            env=os.environ | self._environment,
            stdout=subprocess.DEVNULL,
        )
        wait_until(self._answers)
        return self

    def logged_in(self, name):
        """A requests session, for a shared server."""
        session = requests.Session()
        fields = {"name": name, "token": (self.workspace / "token").read_text()}
        session.post(f"{self.url}/login", fields).raise_for_status()
        return session

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the server stopped"
        try:
            return requests.get(f"{self.url}/_stcore/health", timeout=5).ok
        except requests.RequestException:
            return False

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Cable:
    """A relay to a server on this machine, which a test can cut. Pages use it as their server."""

    def __init__(self, server):
        self._listener, self._port = socket.create_server(("127.0.0.1", 0)), server.port
        self.url = f"http://localhost:{self._listener.getsockname()[1]}"
        self._ends, self._is_cut = [], False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_cut = True
        while self._ends:
            self._hang_up(self._ends.pop())

    def mend(self):
        self._is_cut = False

    def close(self):
        self.cut()
        self._hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                if self._is_cut:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target):
        with suppress(OSError):
            while content := source.recv(65536):
                target.sendall(content)
        self._hang_up(target)

    @staticmethod
    def _hang_up(end):
        with suppress(OSError), end:
            end.shutdown(socket.SHUT_RDWR)


@contextmanager
def launch_browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=_QUIET)


def new_page(browser, server, **options):
    """A page that can reach `server` alone. It lists its script `errors` and `refused` requests."""
    context = browser.new_context(viewport={"width": 1440, "height": 860}, **options)
    page = context.new_page()
    page.errors, page.refused = [], []

    def refuse(route):
        page.refused.append(route.request.url)
        route.abort()

    context.route(re.compile(f"^(?!{server.url}/)"), refuse)
    page.on("pageerror", page.errors.append)
    page.set_default_timeout(60_000)
    return page


def open_page(browser, server, path="", **options):
    page = new_page(browser, server, **options)
    page.goto(f"{server.url}/{path}")
    return page


def settle(page):
    page.wait_for_timeout(400)
    page.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()


class CanvasPage:
    """Drives the sketch canvas with the real mouse, in scene pixels."""

    def __init__(self, page, scene):
        self.page, grid = page, Grid.over(scene)
        place = page.get_by_role("button", name=re.compile(r"Row \d+, column"))
        place.wait_for()
        settle(page)
        row, column = (int(number) - 1 for number in re.findall(r"\d+", place.inner_text()))
        self.cell = grid.area(row * grid.columns + column)

    def on_screen(self, points):
        box = self.page.locator("canvas.upper-canvas").bounding_box()
        left, top, right, bottom = self.cell.bounds
        scale = box["width"] / (max(right - left, bottom - top) * 1.28)
        middle = np.array([box["x"], box["y"]]) + box["width"] / 2
        return (middle + (np.array(points) - self.cell.centroid.coords[0]) * scale).tolist()

    def click(self, points):
        for point in self.on_screen(points):
            self.page.mouse.click(*point)

    def use(self, tool):
        settle(self.page)
        self.page.get_by_role("radio", name=tool).click()
        settle(self.page)

    def stroke(self, tool, points):
        self.use(tool)
        first, *rest = self.on_screen(points)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in rest:
            self.page.mouse.move(*point, steps=3)
        self.page.mouse.up()

    def roofs(self, outlines):
        return outlines[shapely.contains(self.cell.buffer(10), outlines)]


class EditorPage:
    """Drives the editor with the real mouse and keys, in scene pixels."""

    def __init__(self, page):
        self.page = page
        self.wait_for("e.ready && e.store.revision >= 0")

    def run(self, script, argument=None):
        return self.page.locator(".rt-editor").evaluate(
            f"(root, a) => {{ const e = root.view; return {script}; }}", argument
        )

    def wait_for(self, condition):
        self.page.wait_for_function(
            "() => { const e = document.querySelector('.rt-editor')?.view;"
            f"return e && ({condition}); }}"
        )

    def look_at(self, x, y, zoom=1):
        self.run("void e.map.setView([a[1], a[0]], a[2], {animate: false})", [x, y, zoom])

    def on_screen(self, point):
        box = self.page.locator(".rt-editor .rt-map").bounding_box()
        at = self.run("e.map.latLngToContainerPoint([a[1], a[0]])", [float(v) for v in point])
        return box["x"] + at["x"], box["y"] + at["y"]

    def click(self, *points):
        for point in points:
            self.page.mouse.click(*self.on_screen(point))

    def double_click(self, point):
        self.page.mouse.dblclick(*self.on_screen(point))

    def drag(self, start, end, steps=4):
        self.page.mouse.move(*self.on_screen(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(end), steps=steps)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def saved(self):
        self.wait_for("!e.store.unsaved.length")

    def go_to_cell(self, cell):
        self.run("e.review.goTo(a)", cell)

    def button(self, name):
        return self.page.locator(".rt-editor").get_by_role("button", name=name, exact=True)
