from urllib.parse import quote

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from rooftrace.annotations.workspace import Workspace
from rooftrace.engine.outlines.geometry import corners_of
from tests.harness import EditorPage, Server, wait_until
from tests.strategies import iou

BOX = [(200, 150), (260, 150), (260, 190), (200, 190)]


@pytest.fixture
def edit(visit, server, scene):
    def open_editor(name="first", server=server, scene_name=scene.name):
        editor = EditorPage(
            visit(server, f"correct?way=Editor&scene={quote(scene_name)}&name={name}")
        )
        editor.wait_for("e.store.shapes.size > 5")
        editor.look_at(230, 170)
        return editor

    return open_editor


def draw_box(editor):
    editor.press("g", "d")
    editor.click(*BOX)
    editor.press("v")
    editor.saved()
    editor.run("e.select([...e.store.shapes.values()].filter((s) => s.status === 'drawn'))")


def test_every_way_to_change_a_shape(edit, scene):
    editor = edit()

    def shapes():
        editor.saved()
        return scene.labels().outlines

    draw_box(editor)
    assert shapes()[0].bounds == pytest.approx((200, 150, 260, 190), abs=0.6)
    editor.drag((260, 170), (270, 175))  # An edge moves square to itself.
    assert shapes()[0].bounds == pytest.approx((200, 150, 270, 190), abs=0.8)
    editor.drag((230, 170), (235, 180))
    editor.press("Shift+ArrowLeft")
    assert shapes()[0].bounds == pytest.approx((200, 160, 270, 200), abs=1)
    editor.drag((270, 200), (280, 206))
    assert shapes()[0].bounds == pytest.approx((200, 160, 280, 206), abs=1.2)
    editor.press("q")
    square = shapes()[0]
    assert square.area == pytest.approx(shapely.oriented_envelope(square).area)
    left, top, right, bottom = square.bounds
    x, y = (left + right) / 2, (top + bottom) / 2
    editor.drag((x, top - 11), (x + 40, y))
    assert iou(shapes()[0], shapely.affinity.rotate(square, 90)) > 0.9
    editor.press("z")
    assert shapes()[0] == square
    editor.press("s")
    editor.click((x, top - 5), (x, bottom + 5))
    assert shapely.area(shapes()) == pytest.approx([square.area / 2] * 2, rel=0.1)
    editor.press("m")
    assert len(shapes()) == 1
    editor.press("u")
    assert len(shapes()) == 2
    editor.page.keyboard.down("Shift")
    editor.drag((190, 140), (370, 220))
    editor.page.keyboard.up("Shift")
    editor.press("Delete")
    assert len(shapes()) == 0
    editor.press("Control+z")
    assert len(shapes()) == 2
    editor.press("Control+Shift+z")
    assert len(shapes()) == 0


def test_rectangles_snap_and_one_click_fits_a_roof(edit, scene, town):
    editor = edit()
    draw_box(editor)
    corner = corners_of(scene.labels().outlines[0])[1]
    editor.press("g", "r")
    editor.click(corner + 1, corner + np.array([30, -40]), corner + np.array([-20, -50]))
    editor.saved()
    rectangle = scene.labels().outlines[1]
    assert np.abs(corners_of(rectangle) - corner).sum(axis=1).min() < 0.01
    assert rectangle.area == pytest.approx(shapely.oriented_envelope(rectangle).area)
    roof = town.outlines[0]
    editor.look_at(*roof.centroid.coords[0])
    editor.press("f")
    editor.click(roof.centroid.coords[0])
    editor.saved()
    assert iou(scene.labels().outlines[-1], roof) > 0.75


def test_a_cell_is_reviewed_with_keys_alone(edit, scene):
    editor = edit()
    cell = editor.run("e.cell")
    editor.press("c", "n", "a", "x", "Enter")
    editor.saved()
    assert len(scene.labels().having("rejected")) == 1 and scene.labels().having("accepted")
    assert editor.run("[...e.store.done]") not in ([], [cell], [editor.run("e.cell")])
    expect(editor.page.get_by_text("1 of 6 cells done")).to_be_visible()
    editor.press("b", "?")
    expect(editor.page.get_by_text("Hide or show the shapes")).to_be_visible()
    assert "brightness(1.1)" in editor.page.locator(".leaflet-tile-pane").get_attribute("style")


def test_two_people_see_each_other_and_a_clash_is_shown(edit, scene):
    first, second = edit("first"), edit("second")
    draw_box(first)
    second.wait_for("[...e.store.shapes.values()].some((s) => s.status === 'drawn')")
    second.run("e.select([...e.store.shapes.values()].filter((s) => s.status === 'drawn'))")
    second.page.mouse.move(*second.on_screen((230, 170)))
    second.page.mouse.down()
    second.page.mouse.move(*second.on_screen((230, 190)), steps=3)
    first.press("Shift+ArrowRight")
    first.saved()
    second.page.mouse.up()
    expect(second.page.get_by_text("first changed this shape first")).to_be_visible()
    assert scene.labels().outlines[0].bounds[:2] == pytest.approx((205, 150), abs=1)
    second.page.get_by_role("button", name="Use mine").click()
    second.saved()
    assert scene.labels().outlines[0].bounds[:2] == pytest.approx((200, 170), abs=1)


def test_200_rapid_edits_survive_a_retrain_a_reload_and_a_killed_server(edit, town, tmp_path):
    workspace = Workspace(tmp_path / "served")
    record = workspace.scenes.add_in_place([town.path])
    log = workspace.scenes.log(record.id)
    spots = [(8 + 24 * (n % 20), 8 + 24 * (n // 20)) for n in range(200)]
    quads = [corners_of(shapely.box(x, y, x + 12, y + 12)).tolist() for x, y in spots]
    with Server(workspace.root) as server:
        editor = edit(server=server, scene_name=record.name)
        editor.press("Enter", "Enter")
        editor.saved()
        job = workspace.retraining.start(workspace.versions.get("unet"), [], 5, "cpu")
        try:
            wait_until(lambda: job.status().state == "training")
            editor.page.on("dialog", lambda dialog: dialog.accept())
            editor.run("a.forEach((quad) => e.draw(quad))", quads[:70])
            editor.page.reload()
            editor = EditorPage(editor.page)
            editor.run("a.forEach((quad) => e.draw(quad))", quads[70:199])
            wait_until(lambda: len(log.labels().having("drawn")) > 75)
            server.kill()
            editor.run("e.draw(a)", quads[199])
            expect(editor.page.get_by_text("not saved yet")).to_be_visible()
            acknowledged = 200 - editor.run("e.store.unsaved.length")
            assert acknowledged <= len(log.labels().having("drawn")) < 200
            server.start()
            wait_until(
                lambda: editor.page.wait_for_timeout(50) or len(log.labels().having("drawn")) == 200
            )
            expect(editor.page.get_by_text("All saved", exact=True)).to_be_visible()
            assert job.status().state == "training"
        finally:
            job.cancel()
        assert sorted(item.outline.bounds[:2] for item in log.labels().having("drawn")) == sorted(
            spots
        )
        assert len(log.stacks("first")[0]) == 202
        editor.run("e.focus()")
        editor.press("z")
        editor.saved()
        assert len(log.labels().having("drawn")) == 199
