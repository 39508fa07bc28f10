from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect
from shapely import box

from rooftrace.annotations import intake
from rooftrace.annotations.exchange.coverage import Coverage
from rooftrace.annotations.store.labels import Status
from rooftrace.annotations.store.projects import Project
from tests.openstreetmap import draw, write_extract

MARKUP = "<img src=x> **bold** [link](x)"


def test_a_cell_is_reserved_tagged_sent_back_and_reverted(edit, scene):
    scene.workspace.projects.save(Project(scene.name, "checker", (scene.record.id,), MARKUP))
    mapper, checker = edit("mapper"), edit("checker")
    cell = mapper.run("e.review.cell")
    checker.wait_for(f"e.reservations.holders[{cell}] === 'mapper' && e.review.cell !== {cell}")
    expect(mapper.page.get_by_label("This cell")).to_contain_text(MARKUP)

    mapper.go_to_cell(cell)
    mapper.press("Control+a", "e")
    mapper.page.keyboard.type("house")
    mapper.press("Enter")
    mapper.saved()
    assert {item.tags for item in scene.labels().buildings} == {'{"building": "house"}'}
    mapper.go_to_cell(cell)
    mapper.press("Enter")

    checker.wait_for(f"e.review.cellsFor('check').includes({cell})")
    checker.press("j", "w")
    left, top, right, bottom = checker.run("e.review.boxOf(e.review.cell)")
    checker.click(((left + right) / 2, (top + bottom) / 2))
    checker.page.keyboard.type(MARKUP + "\n")
    expect(checker.page.get_by_role("listitem").filter(has_text=MARKUP)).to_be_visible()
    checker.button("Send back").click()
    mapper.wait_for(f"e.store.cellStates[{cell}].stage === 'sent back'")
    checker.press("0")

    page = checker.page
    page.get_by_role("link", name="Team").click()
    expect(page.get_by_test_id("stMetric").filter(has_text="sent back")).to_contain_text("1")
    mapper.wait_for(f"e.review.cellsFor('map')[0] === {cell}")
    mapper.press("c")
    expect(mapper.page.get_by_label("This cell")).to_contain_text("Sent back by checker")

    page.get_by_role("radio", name="Revert").click()
    page.get_by_role("combobox", name="Whose edits").click()
    page.get_by_role("option", name="mapper").click()
    page.get_by_role("button", name="Revert these edits").dblclick(delay=80)
    undo = page.get_by_role("button", name="Undo the last revert")
    undo.wait_for()
    assert not scene.labels().buildings and scene.labels().having(Status.NOTE)
    undo.click()
    page.get_by_text("The reverted edits are back").wait_for()
    assert scene.labels().buildings
    expect(page.get_by_text("has changed since the preview")).to_have_count(0)
    page.get_by_role("radio", name="Project").click()
    page.get_by_role("button", name="Close the project").click()
    page.get_by_role("button", name="Start the project").wait_for()


def test_changes_are_checked_mended_and_offered_to_josm(visit, server, scene, tmp_path):
    workspace, record = scene.workspace, scene.record
    workspace.predictions.wait_for(record, workspace.versions.default(record))
    editing = workspace.predictions.edit_context(record, workspace.versions.default(record))
    source = write_extract(editing.scene, tmp_path / "source.osm")
    intake.import_file(workspace, record, source, "first", Coverage.NONE)
    draw(editing, box(57, 25, 90, 45))
    page = visit(server, f"labels?scene={scene.name}")
    page.get_by_role("radio", name="OSM changes").click()
    page.get_by_text(": Overlaps another building").wait_for()
    page.get_by_role("button", name="Mend it").click()
    page.get_by_text("Mended 1 shape").wait_for()
    page.get_by_text("Or with an .osm file").click()
    page.get_by_label("An .osm file of the area").locator("input").set_input_files(source)
    page.get_by_text("Buildings: 1 new, 0 modified, 0 deleted").wait_for()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the changes").click()
    # The harness aborts the request, which never leaves the browser.
    page.get_by_role("button", name="Open in JOSM").click()
    page.get_by_text("JOSM does not answer").wait_for()
    asked = urlsplit(page.refused.pop())
    assert (asked.netloc, asked.path) == ("127.0.0.1:8111", "/load_data")
    assert parse_qs(asked.query)["data"] == [download.value.path().read_text()]
