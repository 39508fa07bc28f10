"""Finding checkpoints and reading what they say of themselves, without loading PyTorch."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.models.encoders import ENCODERS
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.runtime.errors import RooftraceError

CHECKPOINT_FORMAT = 2
METADATA_KEY = "rooftrace"
#: The checkpoint of each model that comes trained.
SHIPPED = {
    name: Path(__file__).parents[1] / "weights" / f"{name}.safetensors"
    for name, spec in SPECS.items()
    if spec.shipped
}


@dataclass(frozen=True)
class Card:
    """What a checkpoint says of itself."""

    config: ModelConfig
    #: How the weights came to be: data, settings, loss curves and figures.
    history: dict[str, Any]

    @property
    def runs(self) -> list[dict[str, float]]:
        """The `seconds` and `steps` of each training run behind these weights, oldest first."""
        latest = {key: self.history.get(key, 0) for key in ("seconds", "steps")}
        return [*self.history.get("earlier_runs", []), latest]


def read_card(path: Path) -> Card:
    """Reads only the file's header, and refuses whatever is no sound checkpoint."""
    return _read_card(path, path.exists() and path.stat().st_mtime_ns)


@lru_cache(4096)
def _read_card(path: Path, modified: int) -> Card:
    try:
        with safe_open(path, framework="numpy") as file:
            card = json.loads((file.metadata() or {})[METADATA_KEY])
        if card["format"] > CHECKPOINT_FORMAT:
            raise RooftraceError(f"{path.name} comes from a newer Rooftrace. Upgrade to use it.")
        config = ModelConfig(**card["config"])
        if not _is_sound(config):
            raise ValueError(config)
        return Card(config, dict(card["history"]))
    except (SafetensorError, OSError) as error:
        raise RooftraceError(
            f"{path.name} is damaged or is not a safetensors file. Get a new copy."
        ) from error
    except (KeyError, TypeError, ValueError) as error:
        raise RooftraceError(
            f"{path.name} is not a Rooftrace checkpoint. Use one that Rooftrace trained."
        ) from error


def _is_sound(config: ModelConfig) -> bool:
    return (
        config.architecture in SPECS
        and config.foundation in ("", *ENCODERS)
        and 0.01 <= config.gsd <= 5
        and 1 <= config.detail <= 2
        and 0 <= config.threshold <= 1
        and 2 <= config.width <= 512
    )


def weights_key(path: Path) -> str:
    """A digest of a checkpoint's content. Whatever is cached for a model is keyed by it."""
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns)


@lru_cache(256)
def _digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
