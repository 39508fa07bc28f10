"""Loading a checkpoint as a detector, once.

PyTorch loads on first use, not on import, so that the app's first screen does not wait for it.
"""

from __future__ import annotations

import threading
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from rooftrace.engine.models.catalogue import weights_key

if TYPE_CHECKING:
    from rooftrace.engine.detection.detector import Detector

_loading = threading.Lock()


def load_detector(path: Path, device: str = "auto", thorough: bool = False) -> Detector:
    """The checkpoint's detector, shared among threads. `thorough` averages flips and turns."""
    with _loading:
        return _load_detector(path, weights_key(path), device, thorough)


@lru_cache(6)
def _load_detector(path: Path, key: str, device: str, thorough: bool) -> Detector:
    from rooftrace.engine.detection.detector import Detector
    from rooftrace.engine.detection.thorough import ThoroughDetector
    from rooftrace.engine.models.checkpoint import load_model
    from rooftrace.engine.runtime.device import choose_device

    model = load_model(path, choose_device(device))
    return ThoroughDetector(model) if thorough else Detector(model)
