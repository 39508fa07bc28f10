"""Can each of the papers' models learn? It is trained on 20 crops, and scored on the same 20.

    python -m benchmarks.papers.overfit DATASET [--backbone NAME --width N --steps N] [MODEL...]

The defaults are the published sizes, which want a GPU. The optimiser is Adam, since this tests
targets, anchors and losses, not the papers' schedules. Each model is scored against the closest
that it can draw: quads, outlines, upright boxes, pixels or patches.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
import torch
from torch import nn
from torch.nn import functional as F
from torchvision.transforms.functional import center_crop

from rooftrace.engine.evaluation.assessment import angle_errors
from rooftrace.engine.evaluation.matching import Matcher, Tally
from rooftrace.engine.evaluation.scoring import pooled_figures
from rooftrace.engine.imagery.dataset import Sample, read_dataset
from rooftrace.engine.models.base import BuildingModel, MapModel
from rooftrace.engine.models.baselines.specs import PAPER_TQR, PAPER_UNET, paper_configs
from rooftrace.engine.models.baselines.tqr_paper import PaperTqrNet
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.checkpoint import build_model
from rooftrace.engine.models.config import PATCH, ModelConfig
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.runtime.device import choose_device, mixed_precision
from rooftrace.engine.training.crops import CropSampler, PackedBatch

BATCHES, CROPS_IN_BATCH, SIDE = 10, 2, 128
# The published U-net gives the middle 132 pixels of 316.
UNET_SIDE = 316
THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


def fixed_batches(samples: list[Sample], config: ModelConfig, side: int) -> list[PackedBatch]:
    """Turned crops in their own colours, each with a building in it."""
    recipe = replace(PAPER_TQR.recipe, augmentation=0.0)
    sampler = CropSampler(samples, config, recipe, 0)
    batches = []
    while len(batches) < BATCHES:
        batch = sampler.packed_batch(CROPS_IN_BATCH, side)
        if all(len(outlines) for outlines in batch.outlines):
            batches.append(batch)
    return batches


def overfit(model: BuildingModel, batches: list[Batch], steps: int, rate: float) -> None:
    """Train in place, on the batches in turn."""
    for module in model.train().modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
    backbone, rest = [], []
    for name, parameter in model.named_parameters():
        (backbone if ".backbone." in name else rest).append(parameter)
    optimiser = torch.optim.Adam([{"params": backbone}, {"params": rest}], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [rate / 4, rate], steps, pct_start=0.1, cycle_momentum=False
    )
    for step in range(steps):
        batch = batches[step % len(batches)]
        with mixed_precision(model.device):
            output = model.trunk(batch.images)
        sum(model.losses(output, batch).values()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


@torch.no_grad()
def score_buildings(model: BuildingModel, batches: list[Batch]) -> str:
    """A region model's building F1 at its best threshold, and how closely its shapes fit."""
    frame, matchers = shapely.box(0, 0, SIDE, SIDE), []
    for batch in batches:
        outputs = model.eval().per_image(model.trunk(batch.images))
        for output, truth, quads in zip(outputs, batch.outlines, batch.quads, strict=True):
            if isinstance(model, PaperTqrNet):
                truth = shapely.polygons(quads.cpu().numpy())
            elif model.draws_quads:
                truth = shapely.envelope(truth)
            matchers.append(Matcher(model.decode(output), truth, frame, model.config.gsd**2))
    by_threshold = [[each.at(least) for each in matchers] for least in THRESHOLDS]
    comparisons = max(by_threshold, key=lambda each: pooled_figures(each)["building_f1"])
    figures = pooled_figures(comparisons)
    line = (
        f"{figures['tp']} found, {figures['fn']} missed, {figures['fp']} false, "
        f"F1 {figures['building_f1']:.3f}, matched IoU {figures['matched_iou']:.3f}"
    )
    if isinstance(model, PaperTqrNet):
        angles = np.concatenate([angle_errors(each) for each in comparisons])
        line += f", angle error {angles.mean():.1f}°"
    return line


@torch.no_grad()
def score_map(model: BuildingModel, batches: list[Batch]) -> str:
    """A map model's F1 over what it labels: pixels or patches."""
    by_patches, tally = SPECS[model.config.architecture].classifies_patches, Tally()
    for batch in batches:
        found, truth = model.trunk(batch.images) > 0, batch.maps[:, :1]
        if by_patches:
            truth = F.max_pool2d(truth, PATCH, ceil_mode=True) > 0
        else:
            truth = center_crop(truth, found.shape[2:]) > 0
        counts = (found & truth, found & ~truth, ~found & truth)
        tally += Tally(*(int(each.sum()) for each in counts))
    return f"{'patch' if by_patches else 'pixel'} F1 {tally.f1:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--backbone")
    parser.add_argument("--width", type=int)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    samples, device = read_dataset(options.dataset), choose_device(options.device)
    configs = paper_configs(options.backbone, options.width)
    for name in options.models or configs:
        torch.manual_seed(0)
        model = build_model(configs[name], pretrained=True).to(device)
        side = UNET_SIDE if name == PAPER_UNET.name else SIDE
        batches = [each.unpack(device) for each in fixed_batches(samples, model.config, side)]
        started = time.process_time()
        overfit(model, batches, options.steps, options.rate)
        score = score_map if isinstance(model, MapModel) else score_buildings
        seconds = time.process_time() - started
        print(f"{name}: {score(model, batches)}; {seconds:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
