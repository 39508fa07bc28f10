import copy
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import timm
import torch
from PIL import Image
from torch import nn

from rooftrace.annotations.exchange.formats.coco import coco_document
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.evaluation.assessment import Assessment
from rooftrace.engine.evaluation.scoring import detect_samples
from rooftrace.engine.imagery.dataset import read_dataset
from rooftrace.engine.models.baselines.mask_rcnn import edges_of, true_masks
from rooftrace.engine.models.baselines.tqr_paper import quad_loss, start_at_own_origin
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.models.checkpoint import build_model
from rooftrace.engine.models.quad_coding import box_corners, quad_grid
from rooftrace.engine.models.specs import PRESETS, SPECS
from rooftrace.engine.outlines.geometry import order_corners
from rooftrace.engine.outlines.rasterise import fill
from rooftrace.engine.training.crops import CropSampler
from rooftrace.engine.training.loop import Trainer

REGION_MODELS = ["tqr-r101", "mask-rcnn-r101", "faster-rcnn-r101"]
TINY_BACKBONE = "test_efficientnet"


def small(preset, width=16):
    torch.manual_seed(0)
    config = PRESETS[preset]
    return build_model(replace(config, backbone=config.backbone and TINY_BACKBONE, width=width))


def full_size(preset):
    with torch.device("meta"):
        return build_model(PRESETS[preset])


def shapes_of(module, kind):
    return [tuple(each.weight.shape) for each in module.modules() if isinstance(each, kind)]


@pytest.fixture(scope="module")
def tiny_scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    roofs = shapely.box([18, 90], [18, 72], [54, 126], [72, 108])
    pixels = np.full((144, 144, 3), (60, 110, 50), np.uint8)
    fill(pixels, roofs, (220, 190, 180))
    Image.fromarray(pixels).save(folder / "a.png")
    image = {"file_name": "a.png", "width": 144, "height": 144, "gsd": 0.3}
    (folder / "annotations.json").write_text(json.dumps(coco_document([(image, roofs)])))
    return folder


def test_equation_6_on_worked_numbers():
    codes, truth = torch.zeros(2, 10), torch.zeros(2, 10)
    truth[0, 0], truth[1, 3], truth[1, 9] = 0.5, -3, 1
    assert quad_loss(codes, truth).item() == pytest.approx(10 / 1000 * (0.125 + 2.5 + 0.5))


@pytest.mark.parametrize(("preset", "groups"), [("tqr-r101", 1), ("tqr-x101", 32)])
def test_tqr_net_has_the_papers_layers(preset, groups):
    model = full_size(preset)
    backbone = model.trunk.encoder.backbone
    assert [len(backbone[f"layer{n}"]) for n in (1, 2, 3, 4)] == [3, 4, 23, 3]
    assert backbone.layer1[0].conv2.groups == groups
    levels = model.trunk(torch.empty(1, 3, 256, 256, device="meta")).values()
    assert [level.shape[1:3] for level in levels] == [(256, n) for n in (64, 32, 16, 8, 4)]
    anchors = model.rpn.anchor_generator
    assert len(set(anchors.sizes)) == 5 and anchors.num_anchors_per_location() == [3] * 5
    assert shapes_of(model.rpn, nn.Conv2d) == [(256, 256, 3, 3), (3, 256, 1, 1), (12, 256, 1, 1)]
    assert shapes_of(model.quad_branch, nn.Linear) == [(1024, 256 * 49), (1024, 1024), (20, 1024)]


def test_tqr_net_starts_and_trains_as_the_paper_says():
    model, recipe = small("tqr-r101"), SPECS["tqr-paper"].recipe
    first = model.quad_branch[1].weight
    assert first.std().item() == pytest.approx((2 / first.shape[1]) ** 0.5, rel=0.03)
    optimiser = Trainer(model, recipe, 1).optimiser
    assert isinstance(optimiser, torch.optim.SGD) and recipe.batches[0][0] * recipe.gpu_factor == 3
    assert {(g["peak"], g["momentum"]) for g in optimiser.param_groups} == {(0.002, 0.9)}
    assert max(group["weight_decay"] for group in optimiser.param_groups) == 1e-4


def test_u_net_and_pcm_have_the_papers_layers():
    unet, pcm = full_size("unet-paper"), full_size("pcm")
    assert unet.trunk.train()(torch.empty(1, 3, 572, 572, device="meta")).shape == (1, 1, 388, 388)
    filters = [shape[0] for shape in shapes_of(unet.trunk.contracting, nn.Conv2d)]
    assert filters == [64, 64, 128, 128, 256, 256, 512, 512, 1024, 1024]
    assert len(shapes_of(unet, nn.Conv2d | nn.ConvTranspose2d)) == 23
    assert shapes_of(pcm, nn.Conv2d | nn.Linear) == [(6, 3, 5, 5), (12, 6, 4, 4), (1, 48)]
    assert pcm.trunk(torch.empty(1, 3, 18, 18, device="meta")).numel() == 1


def test_pcm_judges_each_patch_alone():
    trunk, images = small("pcm", 6).trunk, torch.full((2, 3, 36, 54), 90, dtype=torch.uint8)
    images[1, :, 18:, 18:36] = 250
    before, after = trunk(images)[:, 0]
    assert (~before.isclose(after)).nonzero().tolist() == [[1, 1]]


def test_u_nets_windows_are_upright_and_scaled_by_a_tenth_at_most(tiny_scene):
    recipe = SPECS["unet-paper"].recipe
    batch = CropSampler(read_dataset(tiny_scene), PRESETS["pcm"], recipe, 0).batch(12, 572)
    outlines = np.array([each[0] for each in batch.outlines])
    assert np.allclose(shapely.area(outlines), shapely.area(shapely.envelope(outlines)))
    scales = np.sqrt(shapely.area(outlines) / (36 * 54))
    assert 0.9 <= scales.min() < scales.max() <= 1
    assert len({(each.centroid.x > 286, each.centroid.y > 286) for each in outlines}) == 4


@pytest.mark.parametrize(
    ("preset", "width", "side", "steps"),
    [
        *((name, 16, 160, 150) for name in REGION_MODELS),
        ("unet-paper", 4, 332, 120),
        ("pcm", 6, 144, 120),
    ],
)
def test_each_model_run_small_overfits_a_tiny_scene(
    tiny_scene, monkeypatch, preset, width, side, steps
):
    model, samples = small(preset, width), read_dataset(tiny_scene)
    optimiser = torch.optim.Adam(model.train().parameters(), 3e-3)
    sampler = CropSampler(samples, PRESETS["pcm"], SPECS["pcm"].recipe, 0)
    placement = np.eye(2), np.full(2, 92 * (preset == "unet-paper"))
    monkeypatch.setattr("rooftrace.engine.training.crops.lattice_placement", lambda *_: placement)
    batch = sampler.batch(1, side)
    for _ in range(steps):
        optimiser.zero_grad()
        sum(model.losses(model.trunk(batch.images), batch).values()).backward()
        optimiser.step()
        optimiser.param_groups[0]["lr"] *= 0.99
    scores = Assessment(detect_samples(Detector(model), samples), model.config).figures["mean"]
    assert scores["recall"] == 1 and scores["polygon_ap50"] > 0.8 and scores["matched_iou"] > 0.8


@pytest.mark.parametrize("preset", [*REGION_MODELS, "unet-paper", "pcm"])
def test_unlabelled_ground_teaches_nothing(tiny_scene, preset):
    model = small(preset).train()
    side = 204 if preset == "unet-paper" else 96
    batch = CropSampler(read_dataset(tiny_scene), PRESETS["pcm"], SPECS["pcm"].recipe, 0).batch(
        2, side
    )
    bare = replace(
        batch,
        maps=batch.maps * 0,
        quads=[each[:0] for each in batch.quads],
        outlines=[each[:0] for each in batch.outlines],
    )
    for known, learns in ((bare.known, True), (bare.known * 0, False)):
        student = copy.deepcopy(model)
        sum(
            student.losses(student.trunk(bare.images), replace(bare, known=known)).values()
        ).backward()
        gradients = [each.grad for each in student.parameters() if each.grad is not None]
        assert all(each.isfinite().all() for each in gradients)
        assert any(each.any() for each in gradients) == learns


def test_a_model_with_no_weights_is_not_offered(rooftrace, workspace, town, tmp_path):
    result = rooftrace("detect", town.path, "--model", "tqr-x101", "--out", tmp_path / "a.geojson")
    assert result.status == 1 and "no trained weights" in result.err
    offered = {version.name for version in workspace.versions.all()}
    assert "pcm" in offered and not offered & {"tqr-paper", "mask-rcnn", "unet-paper"}


def test_one_command_trains_resumes_and_judges_all_five(
    rooftrace, workspace, tiny_scene, tmp_path, monkeypatch
):
    create, out = timm.create_model, tmp_path / "papers"
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **k: create(name, **k))
    command = ["papers", tiny_scene, tiny_scene, "--out", out]
    training = [*command, "--backbone", TINY_BACKBONE, "--width", 8, "--steps", 1, "--seed", 3]
    assert "Give --steps" in rooftrace(*command).err
    assert "no model 'tqr'" in rooftrace(*training, "--only", "tqr").err
    assert "still needs mask-rcnn" in rooftrace(*training, "--only", "tqr-paper").err
    weights = out / "tqr-paper.safetensors"
    written = weights.stat().st_mtime_ns
    assert "other data or settings" in rooftrace(*training, "--seed", 4).err

    result = rooftrace(*training, "--model", "pcm")
    assert result.status == 0 and weights.stat().st_mtime_ns == written
    assert {key: read_card(weights).history[key] for key in ("steps", "seed")} == {
        "steps": 1,
        "seed": 3,
    }
    # One picture gives no interval, so it can decide nothing.
    assert result.out.count("| undecided |") == 24 and "| pcm-given |" in result.out
    names = ["tqr-paper", "mask-rcnn", "faster-rcnn", "unet-paper", "pcm", "pcm-given"]
    figures = json.loads((out / "figures.json").read_text())
    assert list(figures) == names and "patch_f1" in figures["pcm"]["mean"]
    assert all(name in (out / "report.html").read_text() for name in names)

    workspace.versions.add("key", weights, "published")
    child = tmp_path / "child.safetensors"
    options = ["--model", "tqr-paper@current", "--minutes", 0.002, "--out", child]
    assert rooftrace("train", tiny_scene, *options).status == 0
    assert read_card(child).config.architecture == "tqr-paper"

    for each in out.glob("*.safetensors"):
        each.unlink()
    assert "--overwrite" in rooftrace(*command).err
    assert rooftrace(*command, "--overwrite").out == result.out

    (out / "predictions" / "mask-rcnn" / "run.json").unlink()
    one_paper = rooftrace(*command, "--overwrite").out
    assert one_paper.count("| undecided |") == 7 and "Not judged: it needs tqr-paper" in one_paper


def test_box_stages_give_the_boxes_that_the_outlines_were_read_from():
    model, seen = small("mask-rcnn-r101").eval(), []
    pixels = np.random.default_rng(0).integers(1, 255, (1, 64, 64, 3), np.uint8)
    boxes = Detector(model.box_stages()).predict(pixels)[0]
    outlines = model.outlines
    model.outlines = lambda levels, own: seen.append(own) or outlines(levels, own)
    Detector(model).predict(pixels)
    gaps = np.abs(shapely.bounds(boxes.outlines)[:, None] - seen[0].numpy()).max(axis=2)
    assert len(boxes) and gaps.min(axis=1).max() < 1e-3


def test_a_quads_target_is_the_same_wherever_the_roof_lies():
    roof = shapely.affinity.rotate(shapely.box(0, 0, 30, 20), 35)
    places = np.array([[20, 400], [200, 200], [400, 20]])
    quads = order_corners(shapely.get_coordinates(roof)[:4] + places[:, None])
    assert not np.allclose(quads[0] - places[0], quads[2] - places[2])
    begun = start_at_own_origin(torch.from_numpy(quads)).numpy() - places[:, None]
    assert np.allclose(begun, begun[0])
    diamond = torch.tensor([[[60.0, 50], [70, 60], [60, 70], [50, 60]]])
    assert start_at_own_origin(diamond)[0].tolist() == [[50, 60], [60, 50], [70, 60], [60, 70]]


def test_true_masks_agree_with_shapely_on_holes_and_parts():
    rng = np.random.default_rng(0)
    centres = shapely.points(rng.uniform(0, 40, (90, 2)))
    blobs = shapely.buffer(centres, [15.0, 8.0, 4.0] * 30, quad_segs=2).reshape(30, 3)
    outlines = (blobs[:, 0] | blobs[:, 1]) - blobs[:, 2]
    boxes = torch.from_numpy(shapely.bounds(outlines) + rng.uniform(-4, 4, (30, 4))).float()
    x, y = quad_grid(box_corners(boxes), 28).permute(2, 0, 1).numpy()
    masks = true_masks(torch.from_numpy(edges_of(outlines)), boxes).flatten(1).numpy()
    assert np.array_equal(masks, shapely.contains_xy(outlines[:, None], x, y))
