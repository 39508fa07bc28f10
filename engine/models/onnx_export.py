"""A model's building mask as an ONNX file, with the metadata that QGIS's Deepness plugin reads."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from rooftrace.engine.models.base import BuildingModel
from rooftrace.engine.models.tqr import TqrNet
from rooftrace.engine.models.unet import UNet
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically

# The newest that the ONNX Runtime in older QGIS installations still reads.
_OPSET, _IR_VERSION = 18, 8
_OVERLAP_PERCENT = 20


class Segmenter(nn.Module):
    """(1, 3, H, W) float32 RGB in 0-1 to (1, 2, H, W) probabilities: background, building."""

    def __init__(self, model: TqrNet | UNet) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        """Black is no data, and never a building."""
        maps = self.model.evidence(self.model.trunk(image * 255)).maps
        building = maps[:, :1].sigmoid() * (image.amax(dim=1, keepdim=True) > 0)
        return torch.cat([1 - building, building], dim=1)


def export_onnx(model: BuildingModel, path: Path, tile: int) -> None:
    """Write the network for tiles of `tile` × `tile` pixels, a multiple of the model's stride."""
    if not find_spec("onnxscript"):
        raise RooftraceError("The ONNX export needs an extra. Run: pip install 'rooftrace[onnx]'")
    if not isinstance(model, TqrNet | UNet):
        raise RooftraceError(f"{model.config.architecture} has no ONNX export. Use another model.")
    if tile % model.stride:
        raise RooftraceError(f"A tile's side must be a multiple of {model.stride} pixels.")
    import onnx

    # The exporter lists the operators that it passes over, none of which these networks use.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Segmenter(model).eval(),
            (torch.zeros(1, 3, tile, tile),),
            input_names=["image"],
            output_names=["probabilities"],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    network = program.model_proto
    network.ir_version = _IR_VERSION
    # Each node would carry a stack trace, with the paths of the exporting computer.
    for node in network.graph.node:
        del node.metadata_props[:]
    metadata = {
        "model_type": "Segmentor",
        "class_names": {0: "background", 1: "building"},
        "resolution": round(model.config.gsd * 100, 2),
        # Deepness documents the second spelling and reads the first.
        "tile_size": tile,
        "tiles_size": tile,
        "tiles_overlap": _OVERLAP_PERCENT,
        "seg_thresh": 0.5,
        "seg_small_segment": 3,
    }
    onnx.helper.set_model_props(network, {key: json.dumps(metadata[key]) for key in metadata})
    write_atomically(path, network.SerializeToString())
