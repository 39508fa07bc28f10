import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import shapely
import timm
import torch
from PIL import Image

from rooftrace.app import api
from rooftrace.engine.evaluation.matching import compare
from rooftrace.engine.imagery.dataset import read_dataset, split_by_ground
from rooftrace.engine.imagery.display import Display, encode_png
from rooftrace.engine.imagery.practice import PLACE
from rooftrace.engine.models.catalogue import SHIPPED, read_card
from rooftrace.engine.models.checkpoint import load_model


def shapes_in(path):
    return shapely.get_parts(shapely.from_geojson(path.read_text()))


@pytest.mark.parametrize("model", ["tqr", "unet", SHIPPED["tqr"]], ids=["tqr", "unet", "file"])
def test_detect_writes_longitude_and_latitude(rooftrace, town, tmp_path, model):
    assert (
        rooftrace("detect", town.path, "--model", model, "--out", tmp_path / "out.geojson").status
        == 0
    )
    found = shapely.transform(shapes_in(tmp_path / "out.geojson"), PLACE.points_to_pixels)
    assert compare(found, town.outlines, town.scene.frame, 0.09).buildings.f1 > 0.95


def test_detect_mirrors_a_folder_and_agrees_with_evaluate(rooftrace, dataset, tmp_path):
    result = rooftrace("detect", dataset, "--model", "unet", "--out", tmp_path / "out")
    assert result.status == 0 and "estimated" not in result.out
    figures = json.loads(rooftrace("evaluate", dataset, "--model", "tqr", "unet", "--json").out)
    assert list(figures) == ["tqr", "unet"]
    for sample in read_dataset(dataset):
        found = shapes_in(tmp_path / "out" / sample.place / "a.geojson")
        tally = compare(found, sample.outlines, sample.frame, 0.09).buildings
        assert figures["unet"]["places"][sample.place]["building_f1"] == pytest.approx(tally.f1)
        assert tally.tp > 3


def test_a_typed_resolution_wins_over_the_datasets(rooftrace, dataset, tmp_path):
    options = ["--model", "unet", "--out", tmp_path / "a.json", "--gsd", 0.25]
    assert rooftrace("detect", dataset / "east" / "a.png", *options).status == 0
    assert json.loads((tmp_path / "a.json").read_text())["images"][0]["gsd"] == 0.25
    assert {sample.gsd for sample in read_dataset(dataset, 0.25)} == {0.25}


def test_no_output_replaces_a_file_unasked_or_an_input_at_all(
    rooftrace, town, tmp_path, monkeypatch
):
    image, taken = shutil.copy(town.path, tmp_path / "a.tif"), tmp_path / "a.geojson"
    taken.write_text("work")
    with monkeypatch.context() as patch:
        patch.setattr(api, "detect", None)  # The refusal comes before the work.
        for command in ("detect", "export"):
            assert "a.geojson exists" in rooftrace(command, image, "--out", taken).err
            assert "is an input" in rooftrace(command, image, "--out", image, "--overwrite").err
        assert "a.geojson exists" in rooftrace("detect", image, "--out", tmp_path).err
        masks = ["--out", tmp_path, "--format", "mask", "--overwrite"]
        assert "is an input" in rooftrace("detect", image, *masks).err
    found = api.detect(image, "tqr-fast")
    with pytest.raises(api.RooftraceError, match="overwrite=True"):
        found.save(taken)
    assert taken.read_text() == "work" and image.read_bytes() == town.path.read_bytes()
    found.save(taken, overwrite=True)
    assert len(shapes_in(taken)) == len(found)
    assert rooftrace("export", image, "--out", taken, "--overwrite").status == 0


def test_a_failing_input_is_named_and_the_rest_go_on(rooftrace, town, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "a-bad.tif").write_text("nothing")
    for name in ("good.tif", "labelled.tif"):
        shutil.copy(town.path, folder / name)
    Image.fromarray(town.pixels).save(folder / "good.webp")
    (folder / "labelled.geojson").write_text("somebody's work")
    result = rooftrace("detect", folder, tmp_path / "missing.png", "--out", folder)
    assert result.status == 1
    assert all(
        name in result.err for name in ("a-bad.tif", "missing.png", "good.webp", "labelled.geojson")
    )
    assert len(shapes_in(folder / "good.geojson")) > 10
    assert (folder / "labelled.geojson").read_text() == "somebody's work"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "nope"], "no model 'nope'"),
        (["--device", "tpu"], "no device"),
        (["--gsd", "0"], "finer than"),
        (["--format", "pdf"], "no format"),
    ],
)
def test_a_bad_option_gets_a_message(rooftrace, town, tmp_path, options, message):
    result = rooftrace("detect", town.path, "--out", tmp_path / "a.geojson", *options)
    assert result.status == 1 and message in result.err
    assert not (tmp_path / "a.geojson").exists()


def test_training_resumes_where_it_stopped(rooftrace, dataset, tmp_path):
    out, steps = tmp_path / "new.safetensors", []

    def stop_once_saved(progress):
        steps.append(progress.steps)
        if out.with_suffix(".safetensors.resume").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.train(dataset, "unet", minutes=0.08, out=out, on_progress=stop_once_saved)
    assert (
        "other data or settings" in rooftrace("train", dataset, "--minutes", 0.08, "--out", out).err
    )
    resumed = []
    api.train(dataset, "unet", minutes=0.08, out=out, on_progress=lambda p: resumed.append(p.steps))
    assert resumed[0] == steps[-1] + 1
    assert read_card(out).history["steps"] == resumed[-1]
    assert [path.name for path in tmp_path.glob("new*")] == [out.name]
    assert not all(
        map(torch.equal, load_model(out).parameters(), load_model(SHIPPED["unet"]).parameters())
    )


def test_fresh_training_starts_from_the_backbones_imagenet_weights(
    rooftrace, dataset, tmp_path, monkeypatch
):
    asked, create = [], timm.create_model
    monkeypatch.setattr(
        timm,
        "create_model",
        lambda name, pretrained, **k: asked.append((name, pretrained)) or create(name, **k),
    )
    out = tmp_path / "new.safetensors"
    options = ["--fresh", "--backbone", "mobilenetv4_conv_small", "--minutes", 0.01, "--out", out]
    assert rooftrace("train", dataset, "--model", "tqr", *options).status == 0
    assert asked == [("mobilenetv4_conv_small", True)]
    assert load_model(out).config.backbone == "mobilenetv4_conv_small"


def test_the_validation_split_is_the_same_in_any_order(dataset):
    sample = read_dataset(dataset)[0]
    samples = [replace(sample, path=sample.path.with_name(f"{n}.png")) for n in range(30)]
    training, validation = split_by_ground(samples, 0.1)
    assert len(validation) == 3 and not set(training) & set(validation)
    assert split_by_ground(samples[::-1], 0.1)[1] == validation


def test_import_and_export_keep_attributes(rooftrace, town, tmp_path):
    shape = PLACE.to_map(town.outlines[:1])[0].__geo_interface__
    (tmp_path / "in.geojson").write_text(
        json.dumps({"type": "Feature", "properties": {"name": "<b>"}, "geometry": shape})
    )
    (tmp_path / "bad.geojson").write_text("{")
    assert rooftrace("import", town.path, tmp_path / "bad.geojson").status == 1
    assert rooftrace("scenes").out == ""
    assert "Imported 1 " in rooftrace("import", town.path, tmp_path / "in.geojson").out
    assert rooftrace("rename", "town", "hill town").out.strip() == "Renamed town to hill town."
    assert rooftrace("scenes").out.startswith("hill town\t")
    rooftrace("rename", "hill town", "town")
    assert (
        rooftrace("export", "town", "--model", "tqr", "--out", tmp_path / "out.geojson").status == 0
    )
    first, *rest = (
        f["properties"] for f in json.loads((tmp_path / "out.geojson").read_text())["features"]
    )
    assert (first["name"], first["origin"], first["score"]) == ("<b>", "imported", None)
    assert {each["origin"] for each in rest} == {"suggested"}
    assert len(rest) == len(api.detect(town.path, "tqr")) - 1


def test_fetched_imagery_keeps_its_credit_in_exports(rooftrace, web, town, tmp_path):
    display = Display(town.scene)
    web.answer = lambda r: (
        200,
        encode_png(display.web_tile(*map(int, r.path.split("/")[1:])).pixels),
        {},
    )
    area = shapely.transform(shapely.box(100, 100, 300, 300), PLACE.points_to_map).bounds
    result = rooftrace("fetch", "Local", "--area", *area)
    assert "MB to download" in result.err
    rooftrace("export", result.out.strip(), "--model", "unet", "--out", tmp_path / "a.geojson")
    document = json.loads((tmp_path / "a.geojson").read_text())
    assert document["attribution"] == "Imagery: The test. Licence: CC0." and document["features"]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("cli.main", "numpy"),
        ("api", "torch"),
        ("api", "streamlit"),
        ("api", "pandas"),
        ("web.routes", "torch"),
    ],
)
def test_nothing_heavy_loads_before_it_is_needed(module, heavy):
    script = f"import sys, rooftrace.app.{module}; sys.exit('{heavy}' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0


def test_squared_up_outlines_have_right_angles_and_fewer_corners(rooftrace, dataset, tmp_path):
    options = [dataset / "east" / "a.png", "--gsd", 0.3, "--model", "unet", "--out"]
    rooftrace("detect", *options, tmp_path / "plain.geojson")
    rooftrace("detect", *options, tmp_path / "square.geojson", "--square")
    plain, square = (shapes_in(tmp_path / f"{name}.geojson") for name in ("plain", "square"))
    assert compare(square, plain, shapely.box(0, 0, 320, 256), 0.09).matched_iou > 0.85
    assert shapely.count_coordinates(square) < shapely.count_coordinates(plain)
    for outline in square:
        sides = np.diff(shapely.get_coordinates(outline.exterior) @ [1, 1j])
        assert np.abs(np.cos(np.angle(sides / np.roll(sides, 1)))).max() < 0.05


def test_the_fast_model_learns_from_its_teacher(rooftrace, dataset, tmp_path):
    out = tmp_path / "fast.safetensors"
    options = ["--model", "tqr-fast", "--fresh", "--minutes", 0.005, "--out", out]
    assert "must be tqr" in rooftrace("train", dataset, *options, "--teacher", "unet").err
    assert rooftrace("train", dataset, *options).status == 0
    history = read_card(out).history
    assert history["teacher"] == "tqr" and history["curve"][0]["teacher"] > 0
