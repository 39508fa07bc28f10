"""Models' results on the workspace's scenes: cached by the weights, computed in the background.

PyTorch loads on first use, not on import, so that the app's first screen does not wait for it.
"""

from __future__ import annotations

import hashlib
import logging
import threading
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rooftrace.annotations.editing.cells import Grid
from rooftrace.annotations.editing.edits import EditContext
from rooftrace.annotations.editing.fitting import Fitter
from rooftrace.annotations.editing.suggestions import Suggestions
from rooftrace.annotations.models.versions import Version, VersionStore
from rooftrace.annotations.review.queue import disagreement
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.annotations.store.scenes import SceneRecord, SceneStore
from rooftrace.engine.imagery.pixels import Bounds
from rooftrace.engine.models.catalogue import weights_key
from rooftrace.engine.models.specs import DEFAULT_MODEL, MASK_MODEL, OUTLINE_MODEL
from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.files import write_atomically

if TYPE_CHECKING:
    from rooftrace.engine.detection.detector import Detector
    from rooftrace.engine.detection.sliding_window import SlidingWindow

_loading = threading.Lock()


def load_detector(path: Path, device: str = "auto", thorough: bool = False) -> Detector:
    with _loading:
        return _load_detector(path, weights_key(path), device, thorough)


@lru_cache(6)
def _load_detector(path: Path, key: str, device: str, thorough: bool) -> Detector:
    from rooftrace.engine.detection.detector import Detector
    from rooftrace.engine.detection.thorough import ThoroughDetector
    from rooftrace.engine.models.checkpoint import load_model
    from rooftrace.engine.runtime.device import choose_device

    return (ThoroughDetector if thorough else Detector)(load_model(path, choose_device(device)))


@dataclass(frozen=True, eq=False)
class Prediction:
    """Every candidate that one model sees in one scene."""

    #: The same key always names the same shapes.
    key: str
    found: Buildings
    #: None while it is unfinished.
    seconds: float | None


class Run:
    """A detection in the background."""

    def __init__(self) -> None:
        self.sweep: SlidingWindow | None = None
        self.error: str | None = None
        self.cancelled = False
        self.started = time.monotonic()
        self.ended = threading.Event()

    @property
    def share(self) -> float:
        return self.sweep.share if self.sweep else 0.0

    def stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise RooftraceError("Stopped. What it has done so far is kept.")


class Predictions:
    def __init__(self, scenes: SceneStore, versions: VersionStore) -> None:
        self._scenes, self._versions = scenes, versions
        self._runs: dict[Path, Run] = {}
        self._lock = threading.Lock()
        self._read = lru_cache(6)(_read_prediction)
        self._suggestions = lru_cache(4)(
            lambda p, threshold: Suggestions(p.key, p.found, threshold)
        )
        self._disagreement = lru_cache(4)(self._compare)
        self._focus: dict[str, Bounds] = {}

    def finished(self, record: SceneRecord, version: Version) -> Prediction | None:
        path = self._path(record, version)
        return self._read(path) if path.exists() else None

    def store(
        self, record: SceneRecord, version: Version, found: Buildings, seconds: float
    ) -> None:
        _write_prediction(self._path(record, version), found, seconds)

    def start(self, record: SceneRecord, version: Version, device: str, again: bool = False) -> Run:
        """The run that makes this prediction. One that failed or was stopped waits for `again`."""
        path = self._path(record, version)
        with self._lock:
            run = self._runs.get(path)
            if run is None or (run.ended.is_set() and (again or not (run.error or path.exists()))):
                run = self._runs[path] = Run()
                arguments = (run, record, version, device, path)
                threading.Thread(target=self._work, args=arguments, daemon=True).start()
            return run

    def wait_for(self, record: SceneRecord, version: Version, device: str = "auto") -> Prediction:
        if (prediction := self.finished(record, version)) is None:
            run = self.start(record, version, device, again=True)
            run.ended.wait()
            if (prediction := self.finished(record, version)) is None:
                raise RooftraceError(run.error)
        return prediction

    def so_far(self, record: SceneRecord, version: Version) -> Prediction:
        if prediction := self.finished(record, version):
            return prediction
        path = self._path(record, version)
        sweep = self._runs[path].sweep if path in self._runs else None
        if sweep is None:
            return _NOTHING
        return Prediction(new_id(), sweep.buildings(), None)

    def look_at(self, scene_id: str, bounds: Bounds) -> None:
        """Have runs on this scene do this part next."""
        self._focus[scene_id] = bounds

    def with_scale(self, record: SceneRecord, device: str = "auto") -> SceneRecord:
        """The record, with an estimated resolution stored if it has none."""
        scene = self._scenes.open(record)
        if scene.scale_known:
            return record
        from rooftrace.engine.detection.scale import estimate_gsd

        gsd = estimate_gsd(load_detector(self._versions.get(OUTLINE_MODEL).path, device), scene)
        return self._scenes.update(replace(record, gsd=gsd, gsd_estimated=True))

    def edit_context(
        self, record: SceneRecord, version: Version, device: str = "auto"
    ) -> EditContext:
        """For editing, with `version`'s shapes as suggestions once it has run."""
        scene = self._scenes.open(record)
        fitter = (
            version
            if version.architecture == DEFAULT_MODEL
            else self._versions.current(DEFAULT_MODEL)
        )
        fit = Fitter(scene, lambda: load_detector(fitter.path, device))
        prediction = self.finished(record, version) or _NOTHING
        suggestions = self._suggestions(prediction, version.card.config.threshold)
        return EditContext(scene, self._scenes.log(record.id), suggestions, fit)

    def disagreement(self, record: SceneRecord) -> np.ndarray:
        """For each cell, how much the current TQR-Net and U-net differ there."""
        versions = [self._versions.current(family) for family in (OUTLINE_MODEL, MASK_MODEL)]
        results = (
            (self.finished(record, v) or _NOTHING, v.card.config.threshold) for v in versions
        )
        return self._disagreement(record, *results)

    def _compare(self, record: SceneRecord, *results: tuple[Prediction, float]) -> np.ndarray:
        first, second = (each.found.above(threshold).outlines for each, threshold in results)
        return disagreement(Grid.over(self._scenes.open(record)), first, second)

    def _path(self, record: SceneRecord, version: Version) -> Path:
        return self._scenes.cache(record) / f"{version.key}.prediction"

    def _work(
        self, run: Run, record: SceneRecord, version: Version, device: str, path: Path
    ) -> None:
        def steer(_: float) -> None:
            run.stop_if_cancelled()
            sweep.focus = self._focus.get(record.id)

        try:
            detector = load_detector(version.path, device)
            from rooftrace.engine.detection.sliding_window import SlidingWindow

            run.sweep = sweep = SlidingWindow(
                detector, self._scenes.open(record), path.with_suffix(".db")
            )
            sweep.focus, left = self._focus.get(record.id), 1 - sweep.share
            found = sweep.run(steer)
            _write_prediction(path, found, sweep.seconds / (left or 1))
            run.sweep = None
        except RooftraceError as error:
            run.error = str(error)
        except Exception as error:
            logging.exception("Detection failed")
            run.error = f"Detection failed ({error!r})."
        finally:
            run.ended.set()


_NOTHING = Prediction("none", Buildings.of(), None)


def _write_prediction(path: Path, found: Buildings, seconds: float) -> None:
    write_atomically(path, np.float64(seconds).tobytes() + found.to_bytes())


def _read_prediction(path: Path) -> Prediction:
    content = path.read_bytes()
    return Prediction(
        hashlib.sha256(content[8:]).hexdigest()[:14],
        Buildings.from_bytes(content[8:]),
        float(np.frombuffer(content[:8])[0]),
    )
