"""An unfinished run as a safetensors file: both models, the optimiser and the progress."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically
from rooftrace.engine.training.loop import Trainer
from rooftrace.engine.training.progress import Progress


def save_state(trainer: Trainer, path: Path, run: str) -> None:
    """Write all that `restore_state` needs. `run` identifies the data and settings."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in _tensors(trainer).items()}
    metadata = {"run": run, "progress": json.dumps(asdict(trainer.progress))}
    write_atomically(path, save(tensors, metadata))


def restore_state(trainer: Trainer, path: Path, run: str) -> None:
    """Bring a new `trainer` to where `save_state` found the same run."""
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
    trainer.progress = Progress(**json.loads(metadata["progress"]))
    saved, parameters = load_file(path), dict(trainer.model.named_parameters())
    for name, tensor in _tensors(trainer).items():
        tensor.copy_(saved.pop(name))
    # What is left is the optimiser's, which makes its own state only at its first step.
    for name, tensor in saved.items():
        moment, owner = name.split(".", 1)
        parameter = parameters[owner]
        like = parameter if tensor.ndim else parameter.new_zeros(())
        trainer.optimiser.state[parameter][moment] = torch.empty_like(like).copy_(tensor)


def _tensors(trainer: Trainer) -> dict[str, Tensor]:
    tensors = trainer.model.state_dict(prefix="model.")
    tensors |= trainer.average.state_dict(prefix="average.")
    for name, parameter in trainer.model.named_parameters():
        for moment, value in trainer.optimiser.state.get(parameter, {}).items():
            if torch.is_tensor(value):
                tensors[f"{moment}.{name}"] = value
    return tensors
