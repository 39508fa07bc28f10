"""The list of scenes, the browser of errors, and what fits on a screen."""

import re

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from rooftrace.annotations.store.edit_log import Stamp
from rooftrace.annotations.store.labels import Item, Status
from tests.app.browser.test_loop import button
from tests.harness import EditorPage, settle
from tests.imagery import variant


def test_overlapping_scenes_are_each_picked_searched_and_renamed(visit, server, scene, tmp_path):
    scenes = scene.workspace.scenes
    source = scene.record.paths[0]
    pair = [variant(source, tmp_path / f"flight {name}.tif", 90_000) for name in "ab"]
    first, second = (scenes.add_in_place([path]) for path in pair)
    page, other_tab = (visit(server, f"?scene={each.name}") for each in (first, second))
    page.frame_locator("iframe").locator(
        f".leaflet-tile-loaded[src*='{first.id}']"
    ).first.wait_for()
    settle(page)
    page.locator("iframe").click()
    expect(page.get_by_role("heading", name="flight b")).to_be_visible()
    expect(page.get_by_text("2 scenes here")).to_be_visible()
    button(page, "flight a").click()
    expect(page.get_by_role("heading", name="flight a")).to_be_visible()

    button(page, "Show all").click()
    page.get_by_label("Search the scenes").fill("FLIGHT b")
    pictures = page.locator(".scene-row img")
    expect(pictures).to_have_count(1)
    expect(pictures).to_have_js_property("naturalWidth", 160)
    button(page, "flight b").click()
    expect(page.get_by_role("heading", name="flight b")).to_be_visible()
    button(page, "Rename").click()
    for name, answer in (("flight a", "Another scene is called"), ("after the flood", None)):
        page.get_by_role("textbox", name="New name").fill(name)
        button(page, "Save name").click()
        expect(
            page.get_by_text(answer) if answer else page.locator("h3", has_text=name)
        ).to_be_visible()
    expect(page).to_have_url(re.compile("scene=after"))

    # The other tab stays on its scene, though another has taken that name.
    scenes.rename(first, "flight b")
    other_tab.get_by_role("tab", name="Add imagery").click()
    expect(other_tab.get_by_role("heading", name="after the flood")).to_be_visible()


def test_errors_are_counted_and_browsed_worst_first_above_the_fold(visit, server, scene, town):
    places = shapely.box(np.arange(0, 490, 5), 180, np.arange(14, 504, 5), 194)
    phantom = places[shapely.distance(places, shapely.union_all(town.outlines)).argmax()]
    by_size = town.outlines[np.argsort(-shapely.area(town.outlines))]
    unlabelled, labels = by_size[[0, -1]], [*by_size[1:-1], phantom]
    items = [Item(str(number), Status.IMPORTED, each) for number, each in enumerate(labels)]
    items.append(Item("all", Status.COVERED, town.scene.frame))
    log = scene.workspace.scenes.log(scene.record.id)
    log.append("import", Stamp("first", "import"), lambda _: items)
    page = visit(server, f"compare?scene={scene.name}")
    expect(page.locator(".counts").last).to_have_text(f"{len(labels) - 1} found 2 false 1 missed")
    strip = page.locator(".rt-errors section").last
    thumbnails = strip.locator(".rt-thumbnails button")
    expect(thumbnails).to_have_count(3)
    expect(thumbnails.first.locator("img")).to_have_js_property("naturalWidth", 160)
    for width in (1366, 820):
        page.set_viewport_size({"width": width, "height": 768})
        for needed in (thumbnails.first, page.get_by_test_id("stMetric").last):
            expect(needed).to_be_in_viewport(ratio=1)

    strip.get_by_label("Which errors").select_option(label="Missed, worst first")
    expect(thumbnails).to_have_text(["Missed"])
    strip.get_by_label("Which errors").select_option(label="False, worst first")
    thumbnails.first.click()
    for roof in unlabelled:
        seen = page.locator(".rt-compare").evaluate("({view}) => view.panes[0].map.getCenter()")
        assert roof.contains(shapely.Point(seen["lng"], seen["lat"]))
        page.keyboard.press("ArrowRight")
    button(strip, "Correct it").click()
    editor = EditorPage(page)
    editor.wait_for("e.selected.length")
    assert editor.run("e.selected[0].box") == pytest.approx(unlabelled[1].bounds, abs=4)
