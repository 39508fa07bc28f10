"""Removing, restoring, locating and renaming, as a hurried user with two tabs does them."""

import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

from rooftrace.engine.models.catalogue import SHIPPED
from tests.app.browser.test_loop import add_imagery, button, settle, upload
from tests.imagery import variant


def test_a_removal_hits_only_the_scene_that_was_seen_and_can_be_undone(
    visit, server, scene, town, tmp_path
):
    scenes = scene.workspace.scenes
    scenes.add_in_place([variant(town.path, tmp_path / "bystander.tif")])
    before = scenes.all()
    first, second = tabs = [visit(server, f"?scene={scene.name}") for _ in range(2)]
    for page in tabs:
        page.locator("iframe").wait_for()
        settle(page)
        button(page, "Remove").click()
    button(first, "Remove scene and labels").dblclick(delay=80)
    expect(first.get_by_text(f"{scene.name} is in the bin")).to_be_visible()
    button(second, "Remove scene and labels").click()
    expect(second.get_by_text(f"{scene.name} is in the bin")).to_be_visible()
    settle(first), settle(second)
    assert scenes.all() == [record for record in before if record != scene.record]

    second.goto(f"{server.url}/models")
    expect(second).to_have_url(re.compile(r"\?scene=."))
    second.goto(f"{server.url}/compare?scene=nowhere")
    expect(second.get_by_text("no scene called nowhere")).to_be_visible()
    second.goto(f"{server.url}/compare?scene={scene.name}")
    button(second, "Restore it").click()
    expect(second.get_by_text(f"Restored {scene.name}")).to_be_visible()
    first.get_by_text("Bin", exact=True).click()
    button(first, "Delete for good").click()
    button(first, "Yes, delete it").click()
    expect(first.get_by_text("nothing was deleted")).to_be_visible()
    assert scenes.all() == before


def test_a_moved_image_is_located(visit, server, scene, town, tmp_path):
    moved = Path(scene.record.paths[0]).rename(tmp_path / "moved.tif")
    page = visit(server, f"compare?scene={scene.name}")
    button(page, "Locate it").click()
    for path, answer in ((town.path, "not the image"), (f'"{moved}"', "Found the imagery")):
        page.get_by_role("textbox", name="Where is it now?").fill(str(path))
        page.keyboard.press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
    expect(button(page, "Rename")).to_be_visible()


def test_a_warning_stays_until_it_is_dismissed(visit, server, town, tmp_path):
    page = visit(server)
    add_imagery(page)
    upload(page, [variant(town.path, tmp_path / f"{year}.tif") for year in (2020, 2024)])
    button(page, "Add and compare").click()
    warning = page.get_by_test_id("stAlert").filter(has_text="These files make 2 scenes")
    expect(warning).to_be_visible()
    page.get_by_role("link", name="Models").click()
    expect(button(page, "Import a model")).to_be_visible()
    settle(page)
    expect(warning).to_be_visible()
    button(page, "Dismiss").click()
    expect(warning).to_have_count(0)


def test_each_action_on_a_version_hits_the_one_that_was_seen(visit, server, scene, tmp_path):
    store, page = scene.workspace.versions, visit(server, f"models?scene={scene.name}")
    store.add("older", SHIPPED["pcm"], "older", current=True)
    button(page, "Import a model").click()
    upload(page, shutil.copy(SHIPPED["pcm"], tmp_path / "theirs.safetensors"))
    button(page, "Add to the list").dblclick(delay=80)
    expect(page.get_by_text("Imported theirs")).to_be_visible()
    page.keyboard.press("Escape")

    def card(tab, name):
        cards = tab.locator("[data-testid=stVerticalBlock][class*=st-key-version-]")
        return cards.filter(has=tab.get_by_text(name, exact=True))

    button(card(page, "theirs"), "Use on this scene").dblclick(delay=80)
    expect(card(page, "theirs")).to_contain_text("within 5 km")
    assert [store.current("pcm", *on).name for on in ([scene.record], [])] == ["theirs", "older"]

    button(page, "Retraining options").click()
    picker = page.get_by_role("combobox", name="Model")
    picker.fill("theirs")
    page.get_by_role("option", name="theirs").click()
    settle(page)
    page.keyboard.press("Escape")
    button(card(page, "theirs"), "Rename").click()
    page.get_by_role("textbox", name="New name").fill("hill town")
    button(page, "Save name").click()
    expect(card(page, "hill town")).to_be_visible()
    button(page, "Retraining options").click()
    expect(picker).to_have_value("PCM · hill town")
    page.keyboard.press("Escape")

    stale = visit(server, f"models?scene={scene.name}")
    expect(stale.get_by_role("combobox", name="Device")).to_be_visible()
    for tab, answer in ((page, "Rolled hill town back"), (stale, "rolled back already")):
        button(card(tab, "hill town"), "Roll back").click()
        expect(tab.get_by_text(answer)).to_be_visible()
    assert store.current("pcm", scene.record).name == "older"

    settle(page)
    button(card(page, "hill town"), "Delete").click()
    button(page, "Delete this version").dblclick(delay=80)
    expect(page.get_by_text("Bin", exact=True)).to_be_visible()
    settle(page)
    expect(page.get_by_role("button", name="Delete this version")).to_have_count(0)
    assert [version.name for version in store.in_bin()] == ["hill town"]
    assert store.current("pcm").name == "older"
