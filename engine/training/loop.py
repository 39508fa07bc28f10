"""The training loop. Its schedule runs on the clock, so it fits whatever time it is given."""

import copy
import json
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from timm.layers import DropPath
from timm.optim import Muon
from torch import Tensor, nn

from rooftrace.engine.detection.fusing import fused
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.base import BuildingModel
from rooftrace.engine.models.batch import Batch
from rooftrace.engine.models.recipe import Recipe
from rooftrace.engine.runtime.device import low_precision, mixed_precision
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.training.crops import CropSampler
from rooftrace.engine.training.distil import imitation_loss

_SAVE_EVERY_SECONDS = 60
_CURVE_POINTS = 100
_WARM_UP = 0.03


@dataclass
class Progress:
    budget_seconds: float
    seconds: float = 0.0
    steps: int = 0
    #: The part of `seconds` that went on making batches.
    loading_seconds: float = 0.0
    #: Mean losses over equal spans of time: `seconds`, `joint` and each of its parts.
    curve: list[dict[str, float]] = field(default_factory=list)

    @property
    def share(self) -> float:
        return min(self.seconds / self.budget_seconds, 1.0)


class Trainer:
    """Trains `model` in place, and keeps a running average of its weights."""

    def __init__(
        self,
        model: BuildingModel,
        recipe: Recipe,
        seconds: float,
        teacher: BuildingModel | None = None,
    ) -> None:
        self.model, self.recipe, self.progress = model, recipe, Progress(seconds)
        self.teacher = teacher and fused(teacher.trunk)
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        _freeze(model, recipe.frozen_backbone)
        if recipe.skip_share:
            _skip_blocks(model, recipe.skip_share)
        self.optimiser = _optimiser(model, recipe)
        self.trunk: Callable[[Tensor], Tensor] = model.trunk
        needs_scaling = low_precision(model.device) == torch.float16
        self.scaler = torch.amp.GradScaler(model.device.type, enabled=needs_scaling)

    def compile(self) -> None:
        """Faster steps after a slow start. Needs a C++ compiler."""
        self.trunk = torch.compile(self.model.trunk, dynamic=False)

    def run(
        self,
        samples: list[Sample],
        on_progress: Callable[[Progress], None],
        on_save: Callable[[], None] | None = None,
    ) -> BuildingModel:
        """Train until the time is spent, and return the averaged model."""
        progress, device = self.progress, self.model.device
        sampler = CropSampler(samples, self.model.config, self.recipe, seed=progress.steps)
        self._enter_training_mode()
        recent = defaultdict(list)
        saved_at = progress.seconds
        save_every = min(progress.budget_seconds / 8, _SAVE_EVERY_SECONDS)
        while progress.share < 1:
            started = time.monotonic()
            count, side = self.recipe.batches[progress.steps % len(self.recipe.batches)]
            batch = sampler.batch(
                count * (self.recipe.gpu_factor if device.type == "cuda" else 1), side
            )
            progress.loading_seconds += min(time.monotonic() - started, 10)
            for name, loss in self._step(batch.to(device)).items():
                recent[name].append(loss)
            progress.steps += 1
            # A longer step is a suspended machine or a compilation, not training time.
            progress.seconds += min(time.monotonic() - started, 10)
            if progress.share * _CURVE_POINTS >= len(progress.curve) + 1:
                means = {name: round(sum(each) / len(each), 4) for name, each in recent.items()}
                progress.curve.append({"seconds": round(progress.seconds, 1), **means})
                recent.clear()
            if on_save and progress.seconds - saved_at > save_every:
                saved_at = progress.seconds
                on_save()
            on_progress(progress)
        return self.average

    def _enter_training_mode(self) -> None:
        for module in self.model.train().modules():
            if self.recipe.freeze_statistics and isinstance(module, nn.BatchNorm2d):
                module.eval()

    def _step(self, batch: Batch) -> dict[str, float]:
        with mixed_precision(self.model.device):
            dense = self.trunk(batch.images)
        parts = self.model.losses(dense, batch)
        if self.teacher:
            parts["teacher"] = imitation_loss(dense, self.teacher(batch.images))
        joint = torch.stack(list(parts.values())).sum()
        losses = {name: loss.item() for name, loss in {"joint": joint, **parts}.items()}
        if not math.isfinite(losses["joint"]):
            raise RooftraceError("Training diverged: the loss is not a number. Check the labels.")
        self.scaler.scale(joint / self.recipe.accumulate).backward()
        if (self.progress.steps + 1) % self.recipe.accumulate == 0:
            self._change_weights()
        if self.progress.steps % 4 == 0:
            # The average spans about the last twentieth of the run so far.
            blend(self.average, self.model, min(80 / (self.progress.steps + 1), 1.0))
        return losses

    def _change_weights(self) -> None:
        share = self.progress.share
        rate = min(share / _WARM_UP + 0.02, 1, (1 - share) / 0.7 + 0.01)
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * (1 if self.recipe.optimiser == "sgd" else rate)
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.model.parameters(), self.recipe.most_gradient, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()

    def save_state(self, path: Path, run: str) -> None:
        """Write all that `restore_state` needs. `run` identifies the data and settings."""
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self._state().items()}
        metadata = {"run": run, "progress": json.dumps(asdict(self.progress))}
        write_atomically(path, save(tensors, metadata))

    def restore_state(self, path: Path, run: str) -> None:
        try:
            with safe_open(path, framework="pt") as file:
                metadata = file.metadata() or {}
        except SafetensorError as error:
            raise RooftraceError(f"{path} is damaged. Delete it to start again.") from error
        if metadata.get("run") != run:
            raise RooftraceError(
                f"{path} holds an unfinished run with other data or settings. "
                "Repeat that run's command to finish it, or delete the file."
            )
        self.progress = Progress(**json.loads(metadata["progress"]))
        saved, parameters = load_file(path), dict(self.model.named_parameters())
        for name, tensor in self._state().items():
            tensor.copy_(saved.pop(name))
        for name, tensor in saved.items():
            moment, owner = name.split(".", 1)
            like = parameters[owner] if tensor.ndim else parameters[owner].new_zeros(())
            self.optimiser.state[parameters[owner]][moment] = torch.empty_like(like).copy_(tensor)

    def _state(self) -> dict[str, Tensor]:
        state = self.model.state_dict(prefix="model.") | self.average.state_dict(prefix="average.")
        for name, parameter in self.model.named_parameters():
            moments = self.optimiser.state.get(parameter, {})
            state |= {f"{key}.{name}": v for key, v in moments.items() if torch.is_tensor(v)}
        return state


@torch.no_grad()
def blend(model: nn.Module, other: nn.Module, share: float) -> None:
    """Move `model`'s weights `share` of the way to `other`'s."""
    for ours, theirs in zip(model.state_dict().values(), other.state_dict().values(), strict=True):
        if ours.is_floating_point():
            ours.lerp_(theirs, share)


def _freeze(model: nn.Module, backbone_share: float) -> None:
    backbone = [each for name, each in model.named_parameters() if ".backbone." in name]
    for parameter in backbone[: round(backbone_share * len(backbone))]:
        parameter.requires_grad_(False)
    # ConvNeXt's 7 × 7 filters are few, but their gradients cost a quarter of a CPU step.
    for module in model.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1 and module.kernel_size[0] >= 7:
            module.requires_grad_(False)


def _skip_blocks(model: nn.Module, share: float) -> None:
    blocks = [each for each in model.modules() if hasattr(each, "drop_path")]
    for depth, block in enumerate(blocks, start=1):
        block.drop_path = DropPath(share * depth / len(blocks))


def _optimiser(model: BuildingModel, recipe: Recipe) -> torch.optim.Optimizer:
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        peak = recipe.learning_rate * (recipe.backbone_rate if ".backbone." in name else 1)
        groups[peak, recipe.weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
    settings = [{"params": each, "peak": p, "weight_decay": d} for (p, d), each in groups.items()]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(settings, momentum=0.9)
    if recipe.optimiser == "muon":
        return Muon(settings, nesterov=True, betas=(0.9, 0.99))
    return torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)
