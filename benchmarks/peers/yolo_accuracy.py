"""Train YOLO26n for a set time, and predict. It runs in the peers' environment.

    yolo_accuracy.py obb|seg FOLDER SECONDS DEVICE

FOLDER comes from `benchmarks.papers.yolo_rows export`. It gains `yolo26n-TASK`, with a GeoJSON
file for each picture and the run's history. The weights start at random.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

TASK, FOLDER = sys.argv[1], Path(sys.argv[2]).resolve()
NAME = f"yolo26n-{TASK}"
SIDE, BATCH, LEAST_SCORE = 512, 32, 0.05

# No network: no telemetry, no installs, and a stand-in for the font that it would download.
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(FOLDER / TASK)}
(FOLDER / TASK / "Ultralytics").mkdir(parents=True, exist_ok=True)
(FOLDER / TASK / "Ultralytics" / "Arial.ttf").touch()

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import ultralytics  # noqa: E402
from ultralytics import YOLO, settings  # noqa: E402

settings.update({"sync": False, "tensorboard": False})


def train(seconds: float, device: str) -> tuple[YOLO, dict[str, Any]]:
    """Ultralytics' own recipe, but for a warm-up and an end that suit a short run."""
    model = YOLO(f"{NAME}.yaml")
    history: dict[str, Any] = {"steps": 0, "curve": []}

    def count_step(trainer: Any) -> None:
        history["steps"] += 1

    def note_epoch(trainer: Any) -> None:
        history["seconds"] = round(time.time() - trainer.train_time_start, 1)
        joint = sum(float(loss) for loss in trainer.tloss.values())
        history["curve"].append({"seconds": history["seconds"], "joint": joint})

    model.add_callback("on_train_batch_start", count_step)
    model.add_callback("on_train_epoch_end", note_epoch)
    model.train(
        data=FOLDER / TASK / "data.yaml",
        time=seconds / 3600,
        device=device,
        imgsz=SIDE,
        batch=BATCH,
        nbs=BATCH,
        workers=6,
        amp=False if device == "cpu" else "bf16",
        optimizer="AdamW",
        lr0=0.002,
        momentum=0.9,
        warmup_epochs=1,
        warmup_bias_lr=0.0,
        close_mosaic=2,
        flipud=0.5,
        project=FOLDER / TASK,
        name="run",
        exist_ok=True,
        **dict.fromkeys(("pretrained", "plots", "val", "deterministic"), False),
    )
    return model, history | {"ultralytics": ultralytics.__version__}


def predict(model: YOLO, picture: dict[str, Any], device: str) -> list[dict[str, Any]]:
    """GeoJSON features in the picture's pixels. YOLO sees it whole, at the training resolution."""
    scale = picture["scale"]
    pixels = cv2.imread(picture["path"])
    shrinking = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=shrinking)
    height, width = pixels.shape[:2]
    pixels = np.pad(pixels, ((0, -height % 32), (0, -width % 32), (0, 0)))
    options = {"conf": LEAST_SCORE, "max_det": 1000, "device": device, "verbose": False}
    (result,) = model.predict(pixels, imgsz=pixels.shape[:2], **options)
    if TASK == "obb":
        rings, scores = result.obb.xyxyxyxy.cpu().numpy(), result.obb.conf.tolist()
    else:
        masks = result.masks.data.byte().cpu().numpy() if result.masks else []
        rings, scores = [outline_of(mask) for mask in masks], result.boxes.conf.tolist()
    features = []
    for ring, score in zip(rings, scores, strict=True):
        if len(ring) >= 3:
            points = (ring.astype(float) / scale).round(2).tolist()
            geometry = {"type": "Polygon", "coordinates": [[*points, points[0]]]}
            properties = {"score": round(score, 4)}
            features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return features


def outline_of(mask: np.ndarray) -> np.ndarray:
    """(K, 2) x, y around the largest region of an (H, W) uint8 mask, along its pixels' edges.

    Ultralytics' own polygons run through pixel centres, which would cost it half a pixel a side.
    """
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return np.zeros((0, 2))
    doubled = mask[top : top + height, left : left + width].repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return (max(contours, key=cv2.contourArea)[:, 0] + 1) // 2 + (left, top)


def main() -> None:
    trained, run = train(float(sys.argv[3]), sys.argv[4])
    (FOLDER / NAME).mkdir(exist_ok=True)
    (FOLDER / NAME / "history.json").write_text(json.dumps(run))
    for each in json.loads((FOLDER / "pictures.json").read_text()):
        path = FOLDER / NAME / each["predictions"]
        path.parent.mkdir(parents=True, exist_ok=True)
        found = predict(trained, each, sys.argv[4])
        path.write_text(json.dumps({"type": "FeatureCollection", "features": found}))


if __name__ == "__main__":
    main()
