import io
import zipfile

import numpy as np
import rasterio
import shapely
from affine import Affine
from PIL import Image
from playwright.sync_api import expect

from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.imagery.practice import PLACE
from rooftrace.engine.outlines.rasterise import fill
from tests.app.browser.test_loop import add_imagery
from tests.harness import settle
from tests.imagery import variant


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def test_a_class_is_picked_a_claim_drawn_and_an_import_replaced_and_taken_back(
    visit, server, scene, town, tmp_path
):
    classes = np.zeros((384, 512), np.uint8)
    classes[:5] = classes[-5:] = 1
    fill(classes, town.outlines[:6], 2)
    Image.fromarray(classes).save(tmp_path / "classes.png")
    page = visit(server, f"labels?scene={scene.name}")
    page.locator("input[type=file]").set_input_files(tmp_path / "classes.png")
    picker = page.get_by_role("combobox", name="Which classes are buildings?")
    expect(picker).to_be_visible()
    expect(button(page, "Import")).to_be_disabled()
    picker.click()
    page.get_by_role("option", name="2 (6)").click()
    page.keyboard.press("Escape")
    expect(page.get_by_text("Found 6 buildings")).to_be_visible()
    expect(page.get_by_test_id("stImage")).to_be_visible()
    assert not scene.labels().items
    button(page, "Import").dblclick()
    expect(page.get_by_text("Imported 6 buildings")).to_be_visible()
    assert 0 < scene.labels().complete.area < 0.5 * town.scene.frame.area

    shapes = shapely.MultiPolygon(list(PLACE.to_map(town.outlines)))
    (tmp_path / "all.geojson").write_text(shapely.to_geojson(shapes))
    expect(page.get_by_test_id("stFileChip")).to_have_count(0)
    page.locator("input[type=file]").set_input_files(tmp_path / "all.geojson")
    expect(page.get_by_text("They lie on 6 buildings")).to_be_visible()
    expect(button(page, "Import")).to_be_disabled()
    page.get_by_text("Replace the labels").click()
    button(page, "Import").click()
    expect(page.get_by_text("Replaced 6.")).to_be_visible()
    assert len(scene.labels().buildings) == len(town.outlines)
    settle(page)
    page.get_by_role("radio", name="Dataset").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="chips").click()
    with zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())) as archive:
        assert {"train/annotations.json", "val/annotations.json"} < set(archive.namelist())

    button(page, "Take back").click()
    expect(page.get_by_text("Brought back 6")).to_be_visible()
    assert len(scene.labels().buildings) == 6


def test_uploads_of_one_name_are_all_kept_and_an_overlap_breaks_no_mosaic(
    visit, server, town, tmp_path
):
    paths = []
    for number, left in enumerate([0, 512, 520]):
        (tmp_path / str(number)).mkdir()
        paths.append(variant(town.path, tmp_path / str(number) / "same.tif"))
        with rasterio.open(paths[-1], "r+") as file:
            file.transform = PLACE.transform @ Affine.translation(left, 9000)
    page = visit(server)
    add_imagery(page)
    page.locator("input[type=file]").first.set_input_files(paths[:2])
    expect(page.get_by_test_id("stFileChip")).to_have_count(2)
    with page.expect_response(lambda response: response.request.method == "PUT"):
        page.locator("input[type=file]").first.set_input_files(paths[2])
    settle(page)
    button(page, "Add and compare").click()
    expect(page.get_by_text("These files make 2 scenes")).to_be_visible()
    added = [each for each in Workspace(server.workspace).scenes.all() if "same" in each.name]
    assert sorted(len(each.paths) for each in added) == [1, 2]
