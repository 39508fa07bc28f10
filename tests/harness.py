"""A real server and a real browser, for the browser tests and the benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import requests
from playwright.sync_api import sync_playwright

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


class EditorPage:
    """Drives the editor with the real mouse and keys, in scene pixels."""

    def __init__(self, page):
        self.page = page
        self.wait_for("e.cell !== undefined && e.store.revision >= 0")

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
