import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from shapely import affinity

from rooftrace.engine.evaluation.assessment import Assessment
from rooftrace.engine.evaluation.ranking import Ranking
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.specs import PRESETS
from rooftrace.engine.outlines.buildings import Buildings


def sample_of(outlines, side=1000, place="here"):
    frame = shapely.box(0, 0, side, side)
    return Sample(Path("a.png"), place, side, side, 0.3, Buildings.of(outlines).outlines, frame)


def random_findings(seed):
    rng, findings = np.random.default_rng(seed), []
    for _ in range(3):
        corners = np.array([(x, y) for x in range(100, 850, 150) for y in range(100, 850, 150)])
        boxes = shapely.box(*corners.T, *(corners + rng.uniform(50, 100, corners.shape)).T)
        truth = [affinity.rotate(box, rng.uniform(0, 90)) for box in boxes[: rng.integers(5, 25)]]
        chosen = rng.integers(len(truth), size=30)
        found = [affinity.translate(truth[n], *rng.normal(0, 8, 2)) for n in chosen]
        findings.append((sample_of(truth), Buildings.of(found, rng.random(30))))
    return findings


def as_coco(pictures):
    coco = COCO()
    shapes = [(n, *each) for n, found in enumerate(pictures) for each in zip(*found, strict=True)]
    coco.dataset = {
        "images": [{"id": n, "width": 1000, "height": 1000} for n in range(len(pictures))],
        "categories": [{"id": 1}],
        "annotations": [
            {
                "id": key,
                "image_id": picture,
                "category_id": 1,
                "iscrowd": 0,
                "score": score,
                "area": shape.area,
                "bbox": [*shape.bounds[:2], *np.subtract(shape.bounds[2:], shape.bounds[:2])],
                "segmentation": [shapely.get_coordinates(shape).ravel().tolist()],
            }
            for key, (picture, shape, score) in enumerate(shapes, start=1)
        ],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kind", "tolerance"), [("bbox", 1e-9), ("segm", 0.02)])
def test_ap_and_ar_agree_with_pycocotools(seed, kind, tolerance):
    findings = random_findings(seed)
    theirs = COCOeval(
        as_coco([(sample.outlines, np.ones(len(sample.outlines))) for sample, _ in findings]),
        as_coco([(found.outlines, found.scores) for _, found in findings]),
        kind,
    )
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = Ranking.join([Ranking.of(*each, as_boxes=kind == "bbox") for each in findings])
    assert list(ours.figures().values()) == pytest.approx(theirs.stats[[0, 1, 2, 8]], abs=tolerance)
    if kind == "bbox":
        assert ours.precisions()[0] == pytest.approx(theirs.eval["precision"][0, :, 0, 0, 2])


def test_shapes_on_unlabelled_ground_neither_earn_nor_cost():
    roof, beyond, stray = (shapely.box(x, 10, x + 40, 50) for x in (10, 600, 800))
    sample = replace(sample_of([roof, beyond]), complete=shapely.box(0, 0, 500, 1000))
    found = Buildings.of([stray, beyond, roof], [0.9, 0.8, 0.7])
    assert set(Ranking.of(sample, found, as_boxes=False).figures().values()) == {1}


@given(st.floats(0, 360), st.floats(-20, 20))
def test_the_angle_error_is_the_turn_between_the_walls(angle, turn):
    roof = affinity.rotate(shapely.box(100, 100, 160, 150), angle)
    findings = [(sample_of([roof]), Buildings.of([affinity.rotate(roof, turn)]))]
    error = Assessment(findings, PRESETS["tqr"]).figures["mean"]["angle_error"]
    assert error == pytest.approx(abs(turn), abs=1e-6)


def test_figures_by_place_area_and_patch_on_worked_numbers():
    roof, patches = shapely.box(20, 20, 52, 34), shapely.box(18, 18, 72, 36)
    findings = [
        (sample_of([roof], 90, "farm"), Buildings.of([patches])),
        (sample_of([], 1000, "sea"), Buildings.of([patches])),
    ]
    figures = Assessment(findings, PRESETS["pcm"], {"sea": "urban"}).figures
    farm, sea = figures["places"].values()
    assert (farm["patch_precision"], farm["patch_recall"]) == (pytest.approx(2 / 3), 1)
    assert farm["pixel_precision"] == pytest.approx(32 * 14 / (54 * 18))
    assert sea["false_per_km2"] == pytest.approx(1 / 0.09) and farm["false_per_km2"] is None
    assert sea["box_ap"] is None and figures["std"]["pixel_recall"] == 0.5
    assert figures["areas"] == {"urban": sea, "rural": farm}


def test_the_report_is_self_contained_and_names_stay_text(rooftrace, dataset, tmp_path):
    name, report = "<img src=x> {{7*7}}", tmp_path / "report.html"
    shutil.copytree(dataset / "east", tmp_path / "data" / name)
    options = ["--model", "tqr", "pcm", "--report", report, "--json"]
    result = rooftrace("evaluate", tmp_path / "data", *options, "--area-type", f"{name}=urban")
    figures, page = json.loads(result.out), report.read_text()
    assert "&lt;img src=x&gt; {{7*7}}" in page and name not in page
    assert f"{figures['pcm']['areas']['urban']['patch_f1']:.3f}" in page and "<polyline" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert "must pair a place" in rooftrace("evaluate", dataset, "--area-type", "east=city").err
