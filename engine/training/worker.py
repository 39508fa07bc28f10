"""The process behind a `Job`: fine-tune, check against the parent, save."""

from __future__ import annotations

import errno
import os
import shutil
import sys
import time
import traceback
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.training.job import Job, Status

if TYPE_CHECKING:
    from rooftrace.engine.evaluation.matching import Comparison
    from rooftrace.engine.imagery.dataset import Sample
    from rooftrace.engine.models.base import BuildingModel
    from rooftrace.engine.training.progress import Progress

_REPORT_EVERY_SECONDS = 0.5
# A budget too short for the snapshot and the check is overrun, rather than spent on no training.
_LEAST_TRAINING_SHARE = 1 / 3


class _Cancelled(Exception):
    pass


def work(job: Job) -> None:
    """Do the job, and report how it ended, however that was."""
    with job.alive:
        try:
            status = _retrain(job)
        except _Cancelled:
            status = Status("cancelled", message="Cancelled. Nothing was changed.")
        except Exception as error:
            traceback.print_exc()
            status = Status("failed", message=f"{_cause(error)} Nothing was changed.")
        # First, because on a full disk this makes room for the report.
        for data in (job.training_data, job.check_data):
            shutil.rmtree(data, ignore_errors=True)
        job.parent.unlink(missing_ok=True)
        job.report(status)


def _cause(error: Exception) -> str:
    if isinstance(error, RooftraceError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "The disk is full. Free some space and start again."
    if isinstance(error, MemoryError) or "out of memory" in str(error):
        return "The device ran out of memory. Close other programs, or choose cpu."
    return f"Training failed ({error!r})."


def _retrain(job: Job) -> Status:
    # Imported here so that the lock is held during the seconds that PyTorch takes to load.
    from rooftrace.engine.evaluation.check import judge
    from rooftrace.engine.imagery.dataset import read_dataset
    from rooftrace.engine.models.checkpoint import load_model, save_model
    from rooftrace.engine.runtime.device import choose_device
    from rooftrace.engine.training.run import TrainingRun, ground_to_refit_on, train_model

    request, status, reported_at = job.request, Status("starting"), 0.0

    def on_progress(progress: Progress) -> None:
        nonlocal status, reported_at
        _stop_if_cancelled(job)
        left = max(request.seconds_left, training_seconds - progress.seconds, 0)
        status = Status("training", progress.share, left, progress.curve)
        if time.monotonic() - reported_at > _REPORT_EVERY_SECONDS:
            reported_at = time.monotonic()
            job.report(status)

    samples = read_dataset(job.training_data)
    held_out = read_dataset(job.check_data) if job.check_data.exists() else []
    parent = load_model(job.parent, choose_device(request.device))
    # The parent is scored first, since that also shows how much time to keep for the child.
    timed, started = held_out or samples[:1], time.monotonic()
    before = _score(job, parent, timed)[: len(held_out)]
    seconds_a_m2 = (time.monotonic() - started) / _area_m2(timed)
    to_keep = seconds_a_m2 * _area_m2(held_out + ground_to_refit_on(samples))
    least = _LEAST_TRAINING_SHARE * request.minutes * 60
    training_seconds = max(request.seconds_left - to_keep, least)
    run = TrainingRun(
        job.parent, samples, training_seconds / 60, origin=request.origin, device=request.device
    )
    child, history = train_model(run, on_progress)
    job.report(replace(status, state="checking"))
    after = _score(job, child, held_out)
    check = judge(before, after, [sample.gsd for sample in held_out], request.held_out_share)
    save_model(child, job.result, history | {"check": asdict(check)})
    took = request.minutes * 60 - request.seconds_left
    timing = f"It took {took:.0f} s in all, {history['seconds']:.0f} s of them training."
    return replace(status, state="done", message=f"{check.reason} {timing}")


def _score(job: Job, model: BuildingModel, samples: list[Sample]) -> list[Comparison]:
    from rooftrace.engine.detection.detector import Detector
    from rooftrace.engine.evaluation.scoring import detect_samples, match_sample

    findings = detect_samples(Detector(model), samples, lambda _: _stop_if_cancelled(job))
    return [match_sample(sample, found).at(model.config.threshold) for sample, found in findings]


def _stop_if_cancelled(job: Job) -> None:
    if job.cancelled:
        raise _Cancelled


def _area_m2(samples: list[Sample]) -> float:
    return sum(sample.frame.area * sample.gsd**2 for sample in samples)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # The app comes first.
    tune_memory()
    work(Job(Path(sys.argv[1])))
