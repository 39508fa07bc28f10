"""The five training runs behind both papers' comparisons, and their predictions. No GDAL."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from rooftrace.app.reports import paper_rows
from rooftrace.engine.detection.detector import Detector
from rooftrace.engine.evaluation.scoring import detect_samples
from rooftrace.engine.imagery.dataset import Sample, count_buildings
from rooftrace.engine.models.baselines.rcnn import FasterRcnn
from rooftrace.engine.models.catalogue import read_card
from rooftrace.engine.models.checkpoint import load_model
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.training.run import TrainingRun


def is_trained(run: TrainingRun, weights: Path) -> bool:
    """Whether `weights` is the end of this run. The end of any other run is an error."""
    if not weights.exists():
        return False
    card = read_card(weights)
    asked = {
        "budget_seconds": run.minutes * 60 if run.minutes else None,
        "budget_steps": run.steps,
        "seed": run.seed,
        "buildings": count_buildings(run.samples),
    }
    done = {"seed": 0, "budget_steps": None} | card.history
    untuned = replace(card.config, threshold=ModelConfig.threshold)
    if untuned != run.start or any(done.get(key) != value for key, value in asked.items()):
        raise RooftraceError(f"{weights} comes from other data or settings. Use a new folder.")
    return True


def add_row(
    out: Path,
    name: str,
    weights: Path,
    dataset: Path,
    samples: list[Sample],
    device: torch.device,
    on_progress: Callable[[float], None],
) -> None:
    """Store what a checkpoint finds in the `samples` of `dataset`, as the row `name`."""
    folder = out / paper_rows.PREDICTIONS / name
    (folder / paper_rows.RUN).unlink(missing_ok=True)
    model = load_model(weights, device)
    findings = detect_samples(Detector(model), samples, on_progress)
    paper_rows.write_findings(folder, dataset, findings)
    if isinstance(model, FasterRcnn):
        if type(model) is not FasterRcnn:
            findings = detect_samples(Detector(model.box_stages()), samples)
        paper_rows.write_findings(out / paper_rows.BOXES / name, dataset, findings)
    card = read_card(weights)
    start = card.history.get("parent") or card.config.backbone or "random"
    paper_rows.write_row(out, name, paper_rows.Row(card.config, start, card.history))
