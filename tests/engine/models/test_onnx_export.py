import json

import numpy as np
import onnx
import onnxruntime
import pytest

from rooftrace.engine.models.base import image_tensor
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.checkpoint import load_model
from rooftrace.engine.models.specs import DEFAULT_MODEL


def test_onnx_runtime_gives_the_mask_that_pytorch_does(rooftrace, town, tmp_path):
    out, pixels = tmp_path / "a.onnx", town.pixels[None, :256, :256].copy()
    assert rooftrace("onnx", "--out", out, "--tile", 256).status == 0
    onnx.checker.check_model(out)
    session = onnxruntime.InferenceSession(out)
    (output,) = session.run(None, {"image": pixels.transpose(0, 3, 1, 2).astype(np.float32) / 255})
    model = load_model(SHIPPED[DEFAULT_MODEL])
    expected = model.maps(model.trunk(image_tensor(pixels))[0].detach())[0]
    assert output.shape == (1, 2, 256, 256) and output.sum(axis=1) == pytest.approx(1)
    assert np.abs(output[0, 1] - expected).max() < 1e-3 and 0.05 < (expected > 0.5).mean() < 0.5
    metadata = session.get_modelmeta().custom_metadata_map
    stated = {key: json.loads(value) for key, value in metadata.items()}
    assert stated["class_names"] == {"0": "background", "1": "building"}
    assert (stated["model_type"], stated["resolution"], stated["tile_size"]) == (
        "Segmentor",
        30,
        256,
    )
    assert b"site-packages" not in out.read_bytes()
    assert "exists already" in rooftrace("onnx", "--out", out).err


@pytest.mark.parametrize(
    ("options", "message"), [(["--model", "pcm"], "no ONNX export"), (["--tile", 100], "multiple")]
)
def test_what_cannot_be_exported_is_explained(rooftrace, tmp_path, options, message):
    assert message in rooftrace("onnx", "--out", tmp_path / "a.onnx", *options).err
