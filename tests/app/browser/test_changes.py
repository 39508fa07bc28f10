import json
import uuid

import numpy as np
import shapely
from playwright.sync_api import expect

from rooftrace.annotations import intake
from rooftrace.annotations.exchange.coverage import Coverage
from rooftrace.engine.imagery.practice import PLACE
from tests.harness import EditorPage, settle, wait_until
from tests.imagery import cleared, variant


def write(path, outlines, **columns):
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": dict(zip(columns, row, strict=True)),
        }
        for shape, *row in zip(PLACE.to_map(np.array(outlines)), *columns.values(), strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def button(page, name):
    return page.get_by_role("button", name=name).first


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label, exact=True).click()
    return download.value.path().read_text("utf-8")


def test_a_register_is_compared_reviewed_exported_and_totalled(visit, cable, scene, town, tmp_path):
    register = town.outlines[4:]
    refs = [f"<i>{number}" for number in range(len(register))]
    # Another scene on the same ground, as other tests leave, is what the page offers first.
    scene.workspace.scenes.add_in_place([variant(town.path, tmp_path / f"{uuid.uuid4()}.tif")])
    page = visit(cable, f"changes?scene={scene.name}&name=first")
    button(page, "Add a layer").click()
    page.locator("input[type=file]").set_input_files(
        write(tmp_path / "old.geojson", register, ref=refs)
    )
    expect(page.get_by_text("and old.geojson as the earlier")).to_be_visible()
    page.keyboard.press("Escape")
    button(page, "Find changes").dblclick()
    facts, saved = page.locator(".rt-facts"), page.locator(".rt-changes .rt-saved")
    expect(facts).to_contain_text("1 of 4: New")
    assert not scene.labels().items

    comparisons = scene.workspace.comparisons
    (reference,) = scene.workspace.references.on(scene.record)
    comparison = comparisons.store.latest(scene.record.id, reference.id)
    order = comparisons.verdicts(comparison).surest_first()

    def decisions():
        stored = comparisons.store.decisions(comparison)
        return [stored[index].decision if index in stored else None for index in order]

    button(page, "Confirm").dblclick()
    for key in "xxz":
        page.keyboard.press(key)
    expect(facts).to_contain_text("3 of 4")
    expect(saved).to_have_text("All saved")
    assert decisions() == ["confirmed", "dismissed", None, None]
    cable.cut()
    page.keyboard.press("a")
    expect(saved).to_contain_text("Not saved")
    cable.mend()
    page.reload()
    expect(facts).to_contain_text("4 of 4")
    wait_until(lambda: decisions()[2] == "confirmed")

    button(page, "Find again").click()
    wait_until(lambda: comparisons.store.latest(scene.record.id, reference.id) != comparison)
    expect(button(page, "Find again")).to_be_enabled()
    settle(page)
    expect(page.get_by_text("3 of 4 decided")).to_be_visible()
    button(page, "Download").click()
    rows = [each["properties"] for each in json.loads(downloaded(page, "GeoJSON"))["features"]]
    assert [row["ref"] for row in rows if "ref" in row] == refs
    decided = sorted(
        (row["change"], row["decision"], row["decided_by"]) for row in rows if row["decision"]
    )
    assert decided == [("new", "confirmed", "first")] * 2 + [("unclear", "dismissed", "first")]
    assert downloaded(page, "HTML report").count("<img") == 6
    page.keyboard.press("Escape")

    page.get_by_role("radio", name="Totals").click()
    wards = write(tmp_path / "wards.geojson", [town.scene.frame], ward=["<b>All"])
    zones = page.get_by_test_id("stFileUploader").filter(has_text="Zones")
    zones.locator("input").set_input_files(wards)
    page.locator(".rt-zones .rt-map").hover()
    expect(page.locator(".rt-zones figcaption")).to_have_text("<b>All: 3 buildings")


def test_two_scenes_are_compared_with_the_earlier_in_the_left_pane(
    visit, server, scene, town, tmp_path
):
    far = [variant(town.path, tmp_path / f"{uuid.uuid4()}.tif", 70_000) for _ in "ab"]
    later = cleared(far[1], tmp_path / f"{uuid.uuid4()}.tif", town.outlines[1:2])
    _, record = (scene.workspace.scenes.add_in_place([path]) for path in (far[0], later))
    page = visit(server, f"changes?scene={record.name}")
    with page.expect_response("**/comparisons/*/tiles/**") as tile:
        button(page, "Find changes").click()
    assert tile.value.ok
    expect(page.locator(".rt-facts")).to_contain_text("1 of 1: Demolished")
    centre = page.locator(".rt-changes").evaluate("root => root.view.review.maps[0].getCenter()")
    assert town.outlines[1].contains(shapely.Point(centre["lng"], centre["lat"]))


def test_a_reference_is_scored_in_a_pane_and_adopted_in_the_editor(
    visit, server, scene, town, tmp_path
):
    workspace, count = scene.workspace, len(town.outlines)
    theirs = write(tmp_path / "theirs.geojson", town.outlines, ref=range(count))
    intake.import_file(
        workspace,
        scene.record,
        write(tmp_path / "few.geojson", town.outlines[:2]),
        "a",
        Coverage.SCENE,
    )
    page = visit(server, f"labels?scene={scene.name}")
    page.locator("input[type=file]").set_input_files(theirs)
    button(page, "Keep as a reference").click()
    expect(page.get_by_text("Kept theirs.geojson as a reference layer")).to_be_visible()
    assert len(scene.labels().buildings) == 2

    def choose(label):
        settle(page)
        page.get_by_role("combobox", name=label).click()
        page.get_by_role("option", name="Reference · theirs.geojson").click()
        settle(page)

    page.get_by_role("link", name="Compare").click()
    choose("Left model")
    expect(page.locator(".st-key-counts-left")).to_have_text(f"2 found {count - 2} false 0 missed")
    page.get_by_role("link", name="Correct").click()
    choose("Suggestions from")
    editor = EditorPage(page)
    (reference,) = workspace.references.on(scene.record)
    editor.wait_for(f"e.store.shapes.has('{reference.id}-5')")
    editor.look_at(*town.outlines[5].centroid.coords[0])
    editor.click(town.outlines[5].centroid.coords[0])
    editor.press("a")
    adopted = wait_until(lambda: scene.labels().buildings[2:])
    assert [json.loads(item.tags) for item in adopted] == [{"ref": 5}]
    assert adopted[0].outline.hausdorff_distance(town.outlines[5]) < 0.01
