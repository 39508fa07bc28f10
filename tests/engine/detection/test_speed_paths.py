"""Each fast path against the plain way."""

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.engine.detection import fusing
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.evaluation.matching import compare
from rooftrace.engine.models.base import image_tensor
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.checkpoint import build_model, load_model
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.layers import unfold
from rooftrace.engine.models.quad_coding import suppress_quads
from rooftrace.engine.models.specs import PRESETS
from rooftrace.engine.outlines.geometry import MOST_SHARED, overlaps, quads_of
from rooftrace.engine.runtime import device
from rooftrace.engine.training.distil import folded_copy
from tests.strategies import rectangles


@pytest.mark.parametrize("name", ["tqr", "unet", "tqr-fast"])
def test_the_fast_path_finds_what_the_plain_network_does(name, town, monkeypatch):
    fast = load_detector(SHIPPED[name], "cpu")
    model, least = fast.model, fast.model.config.threshold
    found = fast.predict(town.pixels[None])[0].above(least)
    monkeypatch.setattr(device, "low_precision", lambda _: None)
    with torch.inference_mode():
        (dense,) = model.per_image(model.trunk(image_tensor(town.pixels[None].copy())))
        plain = model.decode(dense).above(least)
    result = compare(found.outlines, plain.outlines, town.scene.frame, 0.09)
    assert len(plain) > 10 and result.buildings.f1 > 0.97 and result.matched_iou > 0.97


@pytest.mark.parametrize(
    "backbone", ["test_efficientnet", "test_resnet", "resnetv2_18", "test_convnext"]
)
def test_fusing_layers_changes_no_output(backbone, town, monkeypatch):
    monkeypatch.setattr(fusing, "low_precision", lambda _: None)
    model, images = (
        build_model(ModelConfig("unet", backbone, 8)),
        image_tensor(town.pixels[None, :64, :64].copy()),
    )

    def norms(module):
        return sum(isinstance(each, nn.BatchNorm2d) for each in module.modules())

    with torch.no_grad():
        for name, weights in model.named_parameters():
            if name.endswith("gamma"):
                weights.uniform_()
        model.train().trunk(images)
        fused = Detector(model).trunk
        assert torch.allclose(fused(images), model.trunk(images), atol=1e-3)
    assert norms(fused) <= norms(model.trunk.encoder) < norms(model)


@pytest.mark.parametrize("name", ["tqr", "tqr-fast"])
def test_the_detecting_trunk_gives_the_same_outputs_less_the_maps(name, town, monkeypatch):
    monkeypatch.setattr(fusing, "low_precision", lambda _: None)
    model, images = load_model(SHIPPED[name]), image_tensor(town.pixels[None, :64, :96].copy())
    with torch.no_grad():
        lean, whole = Detector(model).trunk(images), model.trunk(images)
    assert torch.allclose(lean, whole[:, :-32], atol=1e-2)


@given(st.lists(rectangles(130, 130), max_size=12))
def test_suppression_on_the_device_leaves_no_clash_and_drops_only_for_one(shapes):
    outlines = np.array(shapes, dtype=object)
    scores = torch.linspace(1, 0, len(shapes))
    kept = suppress_quads(torch.from_numpy(quads_of(outlines)).float(), scores).numpy()
    better, worse, shared = overlaps(outlines)
    share = shared / np.minimum(shapely.area(outlines[better]), shapely.area(outlines[worse]))
    beaten = np.isin(better, kept)
    assert not np.isin(worse[beaten & (share > MOST_SHARED + 0.25)], kept).any()
    assert {*kept, *worse[beaten & (share > MOST_SHARED - 0.25)]} == set(range(len(shapes)))


def test_a_student_starts_as_its_teacher_at_half_the_resolution(town):
    teacher = load_model(SHIPPED["tqr"])
    images = image_tensor(town.pixels[None, :128, :192].copy())
    with torch.no_grad():
        levels = folded_copy(teacher, PRESETS["tqr-fast"]).eval().trunk.encoder(images)
        halved = teacher.trunk.encoder(F.avg_pool2d(images.float(), 2))
    assert all(torch.allclose(a, b, atol=1e-2) for a, b in zip(levels, halved[:3], strict=True))


def test_unfolding_is_a_pixel_shuffle_with_channels_kept_together():
    cells = torch.arange(2 * 12 * 2 * 3.0).view(2, 12, 2, 3)
    regrouped = cells.unflatten(1, (4, 3)).transpose(1, 2).flatten(1, 2)
    assert torch.equal(unfold(cells), F.pixel_shuffle(regrouped, 2))
