"""torchvision's Mask R-CNN ResNet-50, as geoai runs it. `benchmarks.speed` runs this.

    mask_rcnn.py DEVICE

It has no trained weights here, so only its network is timed, on one window, which favours it.
On a CPU the backbone and the mask branch run in OpenVINO if that is faster than PyTorch.
"""

import json
import sys
import time
from collections.abc import Callable

sys.modules["openvino_telemetry"] = None

import openvino  # noqa: E402
import torch  # noqa: E402
from torchvision.models.detection import maskrcnn_resnet50_fpn  # noqa: E402

SIDE, ROOFS = 512, 40


def best_time(action: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        action()
        torch.accelerator.is_available() and torch.accelerator.synchronize()
        times.append(time.perf_counter() - started)
    return min(times)


@torch.no_grad()
def window_seconds(device: str) -> dict[str, float]:
    model = maskrcnn_resnet50_fpn(
        weights_backbone=None,
        num_classes=2,
        min_size=SIDE,
        box_score_thresh=0,
        box_detections_per_img=ROOFS,
    )
    model, image = model.eval().to(device), torch.rand(3, SIDE, SIDE, device=device)
    seconds = {"pytorch": best_time(lambda: model([image]))}
    if device == "cpu":
        heads = model.roi_heads
        layers = torch.nn.ModuleList([model.backbone, model.rpn.head, heads.box_head])
        dense = _DenseLayers(*layers, torch.nn.Sequential(heads.mask_head, heads.mask_predictor))
        inputs = image[None], torch.rand(1000, 256, 7, 7), torch.rand(ROOFS, 256, 14, 14)
        exported = openvino.convert_model(
            dense, example_input=inputs, input=[x.shape for x in inputs]
        )
        compiled = openvino.compile_model(exported, "CPU")
        seconds["openvino"] = best_time(lambda: compiled([x.numpy() for x in inputs], True, True))
    return seconds


class _DenseLayers(torch.nn.Module):
    """Every layer with weights. RoIAlign and suppression are left out, which favours it more."""

    def __init__(self, *parts: torch.nn.Module) -> None:
        super().__init__()
        self.backbone, self.proposals, self.boxes, self.masks = parts

    def forward(self, image: torch.Tensor, regions: torch.Tensor, roofs: torch.Tensor) -> tuple:
        scores, deltas = self.proposals(list(self.backbone(image).values()))
        return *scores, *deltas, self.boxes(regions), self.masks(roofs)


if __name__ == "__main__":
    print(json.dumps(window_seconds(sys.argv[1])))
