import json
import shutil

import numpy as np
import pytest
import shapely

from rooftrace.annotations.exchange.formats.coco import coco_document
from rooftrace.app import api
from rooftrace.engine.evaluation.matching import compare
from rooftrace.engine.evaluation.outline_quality import outline_figures, tally_outlines

FRAME = shapely.box(0, 0, 1000, 1000)


def figures_of(found, truth, pixel_size=(0.5, 0.5)):
    found, truth = np.array(found, object), np.array(truth, object)
    comparison = compare(found, truth, FRAME, np.prod(pixel_size))
    return outline_figures(tally_outlines(comparison, FRAME, pixel_size), truth)


def test_corners_and_overlaps_on_worked_numbers():
    ell = shapely.box(10, 10, 50, 50) - shapely.box(25, 25, 50, 50)
    cut_by_the_edge = shapely.box(0, 100, 30, 130)
    truth = [ell, shapely.box(100, 10, 130, 40), cut_by_the_edge]
    # Three of the L's six corners; two of the square's four, the others being 1.5 m off.
    found = [ell.envelope, shapely.box(100, 10, 133, 40), cut_by_the_edge]
    false = [shapely.box(132, 10, 160, 40), shapely.box(159.99, 10, 190, 40)]
    assert figures_of(found + false, truth) == {
        "building_f1_75": 2 * 2 / (2 * 3 + 2),
        "overlapping": 2 / 5,
        "large_recall": None,
        "corner_f1": 2 * 5 / (10 + 8),
        "vertex_ratio": 8 / 10,
    }
    assert figures_of(found, truth, (0.3, 0.5))["corner_f1"] == 2 * 7 / (10 + 8)


def test_large_recall_counts_ground_once_and_traced_truth_has_no_corners():
    tanks = [shapely.Point(50 + 90 * n, 100).buffer(30) for n in range(10)]
    figures = figures_of([*tanks[:3], tanks[0]], tanks)
    assert figures["large_recall"] == pytest.approx(0.3) and figures["corner_f1"] is None
    assert figures_of(tanks, tanks[:9])["large_recall"] is None


def test_a_folder_that_detect_wrote_scores_as_its_model_does(rooftrace, dataset, tmp_path):
    rooftrace("detect", dataset, "--out", tmp_path / "found")
    result = rooftrace("evaluate", dataset, "--predictions", tmp_path / "found", "--json")
    (of_files,), of_model = json.loads(result.out).values(), api.evaluate(dataset)
    for key in ("building_f1", "pixel_f1", "corner_f1", "vertex_ratio", "overlapping"):
        assert of_files["mean"][key] == pytest.approx(of_model["mean"][key], abs=1e-3)
    (tmp_path / "found/west/a.geojson").write_text("[]")
    options = ["evaluate", dataset, "--predictions", tmp_path / "found"]
    assert "a.geojson is not valid GeoJSON" in rooftrace(*options).err
    (tmp_path / "found/west/a.geojson").unlink()
    assert "no predictions for west" in rooftrace(*options).err


def test_coco_predictions_are_chosen_by_their_scores(dataset, tmp_path):
    folder = shutil.copytree(dataset, tmp_path / "found", ignore=shutil.ignore_patterns("*.png"))
    east = json.loads((folder / "east/annotations.json").read_text())
    east["annotations"] = [each | {"score": 0.3} for each in east["annotations"]]
    (folder / "east/annotations.json").write_text(json.dumps(east))
    assert api.evaluate(dataset, predictions=folder)["mean"]["building_f1"] == 1
    places = api.evaluate(dataset, predictions=folder, threshold=0.5)["places"]
    assert (places["east"]["recall"], places["west"]["recall"]) == (0, 1)


def test_predictions_in_longitude_and_latitude_are_put_on_their_picture(rooftrace, town, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(town.path, tmp_path / "data")
    image = {"file_name": town.path.name, "width": 512, "height": 384, "gsd": 0.3}
    document = coco_document([(image, town.outlines)])
    (tmp_path / "data/annotations.json").write_text(json.dumps(document))
    rooftrace("detect", tmp_path / "data", "--out", tmp_path / "found")
    figures = api.evaluate(tmp_path / "data", predictions=tmp_path / "found")
    assert figures["mean"]["building_f1"] > 0.9
