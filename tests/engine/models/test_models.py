import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from safetensors.torch import load_file, save_file
from torchvision.ops import roi_align

from rooftrace.engine.models import quad_coding as coding
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.checkpoint import load_model, save_model
from rooftrace.engine.models.masks import regions_of, split_mask
from rooftrace.engine.outlines.geometry import quad_of
from rooftrace.engine.runtime.errors import RooftraceError
from tests.strategies import iou, quads, rectangles


def tensor(outline):
    return torch.tensor(quad_of(outline))[None].float()


def test_the_ten_value_coding_on_worked_numbers():
    quad = torch.tensor([[[12.0, 20], [32, 24], [28, 44], [8, 40]]])
    box = torch.tensor([[8.0, 10, 28, 50]])  # Centre (18, 30), 20 wide and 40 high.
    expected = [0.1, 0.05, -0.4, -0.3, 0.6, -0.2, 0.4, 0.3, -0.6, 0.2]
    assert coding.encode_quads(quad, box)[0].tolist() == pytest.approx(expected)


@given(quads(), rectangles())
def test_coding_round_trips(quad, other):
    box = coding.bounding_boxes(tensor(other))
    decoded = coding.decode_quads(coding.encode_quads(tensor(quad), box), box)
    assert torch.allclose(decoded, tensor(quad), atol=1e-3)


@given(rectangles(130, 130), rectangles(130, 130))
def test_the_training_iou_is_near_the_exact_one(first, second):
    estimate = coding.quad_iou(tensor(first), tensor(second)).item()
    # Each of four sides may be out by half a step of the 12 × 12 grid.
    exact = iou(first, second)
    assert estimate / (1 + estimate) == pytest.approx(exact / (1 + exact), abs=1 / 12)


def test_align_equals_torchvisions_roi_align_on_upright_boxes():
    features = torch.randn(2, 5, 20, 24, generator=torch.Generator().manual_seed(0))
    boxes, images = torch.tensor([[9.5, 11, 50, 40], [30, 6, 41, 70]]), torch.tensor([1, 0])
    ours = coding.align(features, 4, images, coding.quad_grid(coding.box_corners(boxes), 7))
    theirs = roi_align(features, torch.cat([images[:, None], boxes], 1), 7, 1 / 4, 1, aligned=True)
    assert torch.allclose(ours, theirs.permute(0, 2, 3, 1).flatten(1), atol=1e-4)


def test_touching_roofs_are_split_at_the_border_and_grown_back():
    building, border = np.zeros((2, 40, 60), np.float32)
    building[10:30, 10:50], border[10:30, 29:31] = 1, 1
    assert [outline.area for outline in split_mask(building, border).outlines] == pytest.approx(
        [400, 400], rel=0.03
    )
    assert len(split_mask(border * 0, border)) == 0


def test_a_roof_keeps_its_courtyard_and_loses_its_pinholes():
    building = np.ones((60, 60), np.float32)
    building[2:30:3, 2:58:3] = building[40:50, 20:30] = 0
    (outline,) = regions_of(building).outlines
    assert len(outline.interiors) == 1 and outline.area == pytest.approx(3500, abs=15)


def test_a_checkpoint_carries_its_configuration(detector, tmp_path):
    save_model(detector.model, tmp_path / "copy.safetensors", {})
    copy = load_model(tmp_path / "copy.safetensors")
    assert copy.config == detector.model.config
    assert all(map(torch.equal, copy.state_dict().values(), detector.model.state_dict().values()))


# What the code that wrote each format gave for this input.
@pytest.mark.parametrize(("version", "power"), [(1, 0.0704419), (2, 0.0908116)])
def test_a_stored_checkpoint_of_each_format_gives_what_it_gave(version, power):
    model = load_model(Path(__file__).parents[2] / "stored" / f"checkpoint-{version}.safetensors")
    images = (torch.arange(3 * 64 * 64) % 251).to(torch.uint8).view(1, 3, 64, 64)
    assert model.trunk(images).square().mean().item() == pytest.approx(power, rel=1e-4)


def card(version=1, **config):
    return {
        "rooftrace": json.dumps(
            {"format": version, "config": {"architecture": "unet"} | config, "history": {}}
        )
    }


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda p, w: p.write_bytes(pickle.dumps({"a": 1})), "not a safetensors file"),
        (lambda p, w: p.write_bytes(SHIPPED["unet"].read_bytes()[:-9]), "damaged"),
        (lambda p, w: save_file(w, p), "not a Rooftrace checkpoint"),
        (lambda p, w: save_file(w, p, card(detail=50)), "not a Rooftrace checkpoint"),
        (lambda p, w: save_file(w, p, card(foundation="other")), "not a Rooftrace checkpoint"),
        (lambda p, w: save_file(w, p, card(version=3)), "newer Rooftrace"),
        (lambda p, w: save_file(w, p, card(architecture="tqr")), "do not fit"),
        (lambda p, w: save_file(w, p, card(backbone="local-dir:elsewhere")), "no backbone"),
        (lambda p, w: save_file({k: v * np.nan for k, v in w.items()}, p, card()), "not numbers"),
    ],
)
def test_a_bad_checkpoint_gets_a_clear_error(tmp_path, write, message):
    write(tmp_path / "bad.safetensors", load_file(SHIPPED["unet"]))
    with pytest.raises(RooftraceError, match=message):
        load_model(tmp_path / "bad.safetensors")
