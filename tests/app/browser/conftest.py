import os
import uuid
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from rooftrace.annotations.workspace import Workspace
from tests.harness import Cable, EditorPage, Server, find_browser, launch_browser, open_page
from tests.imagery import variant

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    if not find_browser():
        reason = "No Chromium on PATH or in $ROOFTRACE_BROWSER."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    with Server(tmp_path_factory.mktemp("served"), "--library", library) as server:
        server.library = library
        yield server


@pytest.fixture
def visit(browser):
    """Opens pages, and fails the test on a script error or any outside request but the basemap."""
    pages = []

    def open_(server, path=""):
        pages.append(open_page(browser, server, path))
        return pages[-1]

    yield open_
    broken = [page.get_by_test_id("stException").all_inner_texts() for page in pages]
    for page in pages:
        page.context.close()
    assert not any(broken)
    assert not [error for page in pages for error in page.errors]
    assert not [url for page in pages for url in page.refused if "tile.openstreetmap" not in url]


@pytest.fixture
def scene(server, town, tmp_path):
    """A new, unlabelled copy of the town in the shared server's workspace."""
    workspace = Workspace(server.workspace)
    record = workspace.scenes.add_in_place([variant(town.path, tmp_path / f"{uuid.uuid4()}.tif")])
    log = workspace.scenes.log(record.id)
    return SimpleNamespace(name=record.name, record=record, labels=log.labels, workspace=workspace)


@pytest.fixture
def cable(server):
    relay = Cable(server)
    yield relay
    relay.close()


@pytest.fixture
def edit(visit, server, scene):
    """Opens the editor on the scene, once its suggestions are there."""

    def open_editor(name="first", server=server, scene_name=scene.name):
        editor = EditorPage(visit(server, f"correct?scene={quote(scene_name)}&name={name}"))
        editor.wait_for("e.store.shapes.size > 5")
        editor.look_at(230, 170)
        return editor

    return open_editor
