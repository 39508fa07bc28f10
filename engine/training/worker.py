"""The process behind a `Job`: fine-tune, check against the parent, save."""

import errno
import os
import shutil
import sys
import time
import traceback
from dataclasses import asdict, replace
from pathlib import Path

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.training.job import Job, Status

_REPORT_EVERY_SECONDS = 0.5


class _Cancelled(Exception):
    pass


def work(job: Job) -> None:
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
    from rooftrace.engine.detection.detector import Detector
    from rooftrace.engine.evaluation.check import judge
    from rooftrace.engine.evaluation.scoring import detect_samples, match_sample
    from rooftrace.engine.imagery.dataset import read_dataset
    from rooftrace.engine.models.checkpoint import load_model, save_model
    from rooftrace.engine.runtime.device import choose_device
    from rooftrace.engine.training.progress import Progress
    from rooftrace.engine.training.run import TrainingRun, train_model

    request, status, reported_at = job.request, Status("starting"), 0.0

    def stop_if_cancelled(_: object = None) -> None:
        if job.cancelled:
            raise _Cancelled

    def on_progress(progress: Progress) -> None:
        nonlocal status, reported_at
        stop_if_cancelled()
        left = max(request.minutes * 60 - progress.seconds, 0)
        status = Status("training", progress.share, left, progress.curve)
        if time.monotonic() - reported_at > _REPORT_EVERY_SECONDS:
            reported_at = time.monotonic()
            job.report(status)

    device = choose_device(request.device)
    samples = read_dataset(job.training_data)
    run = TrainingRun(
        job.parent, samples, request.minutes, origin=request.origin, device=request.device
    )
    child, history = train_model(run, on_progress)
    job.report(replace(status, state="checking"))
    held_out = read_dataset(job.check_data) if job.check_data.exists() else []
    before, after = (
        [
            match_sample(sample, found).at(model.config.threshold)
            for sample, found in detect_samples(Detector(model), held_out, stop_if_cancelled)
        ]
        for model in (load_model(job.parent, device), child)
    )
    check = judge(before, after, [sample.gsd for sample in held_out], request.held_out_share)
    save_model(child, job.result, history | {"check": asdict(check)})
    return replace(status, state="done", message=check.reason)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # The app comes first.
    tune_memory()
    work(Job(Path(sys.argv[1])))
