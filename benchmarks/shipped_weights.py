"""Trains new weights to ship, on a GPU under Linux. Repeat the command to resume it.

    python -m benchmarks.shipped_weights CORPUS FOLDER --teacher-minutes 4 --student-minutes 8

`footprints-large` trains first. It then teaches the three small networks, which train side by side.
Each goes on from its shipped weights, if it has any. `tqr` is the `footprints` network with its own
threshold.
"""

import multiprocessing
import os
from dataclasses import replace
from pathlib import Path

import typer

from benchmarks.corpus import training_samples
from rooftrace.engine.models.catalogue import SHIPPED, read_card
from rooftrace.engine.models.checkpoint import load_model, save_model
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.training.run import TrainingRun, train_checkpoint

TEACHER = "footprints-large"
#: Each student's share of the cores that make batches.
STUDENTS = {"footprints": 0.35, "unet": 0.25, "tqr-fast": 0.2}


def train(name: str, corpus: Path, folder: Path, minutes: float) -> None:
    out = folder / f"{name}.safetensors"
    if out.exists():
        return
    tune_memory()
    start = SHIPPED.get(name, SPECS[name].config)
    run = TrainingRun(start, training_samples(corpus), minutes, general=True)
    if name in STUDENTS:
        workers = round(STUDENTS[name] * (os.cpu_count() or 1))
        run = replace(run, teacher=folder / f"{TEACHER}.safetensors", loader_workers=workers)
    history = train_checkpoint(run, out)
    print(name, {key: round(history[key]) for key in ("steps", "seconds", "loading_seconds")})


def copy_as_tqr(folder: Path) -> None:
    source = folder / "footprints.safetensors"
    model = load_model(source)
    threshold = read_card(SHIPPED["tqr"]).config.threshold
    model.config = replace(model.config, architecture="tqr", threshold=threshold)
    save_model(model, folder / "tqr.safetensors", read_card(source).history)


def main(
    corpus: Path, folder: Path, teacher_minutes: float = 4, student_minutes: float = 8
) -> None:
    stages = [({TEACHER}, teacher_minutes), (STUDENTS, student_minutes)]
    for names, minutes in stages:
        context = multiprocessing.get_context("fork")
        processes = [
            context.Process(target=train, args=(name, corpus, folder, minutes)) for name in names
        ]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        if any(process.exitcode for process in processes):
            raise typer.Exit(1)
    copy_as_tqr(folder)


if __name__ == "__main__":
    typer.run(main)
