"""YOLO26n's rows in the papers' comparison: its data before it trains, and its threshold after.

    python -m benchmarks.papers.yolo_rows export TRAIN TEST FOLDER
    PEERS/bin/python benchmarks/peers/yolo_accuracy.py obb|seg FOLDER SECONDS DEVICE
    python -m benchmarks.papers.yolo_rows add TRAIN FOLDER OUT

It learns from the region models' own crops: the same ground, resolution, turns and mix of places.
Its threshold is chosen as theirs are, on the same validation ground.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely

from rooftrace.app.reports import paper_rows
from rooftrace.engine.evaluation.prediction_files import read_predictions
from rooftrace.engine.evaluation.scoring import best_threshold, by_place
from rooftrace.engine.imagery.dataset import Sample, read_dataset, split_by_ground
from rooftrace.engine.models.baselines.specs import PAPER_TQR
from rooftrace.engine.models.config import ModelConfig
from rooftrace.engine.outlines.geometry import corners_of
from rooftrace.engine.training.crops import CropSampler
from rooftrace.engine.training.run import VALIDATION_SHARE

CROPS, SIDE, TASKS = 1536, 512, ("obb", "seg")


def export(train: Path, test: Path, folder: Path) -> None:
    """Write the training crops, and the list of pictures to predict."""
    training, validation = split_by_ground(read_dataset(train), VALIDATION_SHARE)
    pictures = [_picture(sample, test, "test") for sample in read_dataset(test)]
    pictures += [_picture(sample, train, "validation") for sample in validation]
    # Ultralytics varies the colours itself.
    sampler = CropSampler(training, PAPER_TQR.config, replace(PAPER_TQR.recipe, augmentation=0), 0)
    first, second = (folder / task for task in TASKS)
    for index in range(CROPS):
        crop = sampler.packed_batch(1, SIDE)
        _write_crop(first / "train", index, crop.pixels[0].numpy(), crop.outlines[0])
        # It must have something to validate on, though nothing is chosen by it.
        if index < 2:
            _write_crop(first / "val", index, crop.pixels[0].numpy(), crop.outlines[0])
    shutil.copytree(first, second)
    for each in (first, second):
        data = {"path": str(each.resolve()), "train": "train", "val": "val", "names": ["building"]}
        (each / "data.yaml").write_text(json.dumps(data))
    (folder / "pictures.json").write_text(json.dumps(pictures))


def _picture(sample: Sample, dataset: Path, part: str) -> dict[str, str | float]:
    predictions = part / sample.path.relative_to(dataset).with_suffix(".geojson")
    scale = sample.gsd / PAPER_TQR.config.gsd
    return {"path": str(sample.path.resolve()), "predictions": str(predictions), "scale": scale}


def _write_crop(folder: Path, index: int, pixels: np.ndarray, outlines: np.ndarray) -> None:
    """Labels are outlines for both tasks. For obb, Ultralytics takes their tightest rectangles."""
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(folder / "images" / f"{index}.jpg"), cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    lines = []
    for outline in outlines[shapely.area(outlines) > 0]:
        shares = (corners_of(outline) / SIDE).clip(0, 1).ravel()
        lines.append("0 " + " ".join(f"{share:.5f}" for share in shares))
    (folder / "labels" / f"{index}.txt").write_text("\n".join(lines))


def add(train: Path, folder: Path, out: Path) -> None:
    """Put each trained YOLO's test predictions in the folder of `rooftrace papers`."""
    _, validation = split_by_ground(read_dataset(train), VALIDATION_SHARE)
    for run in sorted(folder.glob("yolo26n-*")):
        findings = read_predictions(run / "validation", train, validation)
        config = ModelConfig("", "", threshold=best_threshold(by_place(findings)))
        history = json.loads((run / "history.json").read_text())
        shutil.copytree(run / "test", out / paper_rows.PREDICTIONS / run.name, dirs_exist_ok=True)
        paper_rows.write_row(out, run.name, paper_rows.Row(config, "random", history))


if __name__ == "__main__":
    {"export": export, "add": add}[sys.argv[1]](*map(Path, sys.argv[2:]))
