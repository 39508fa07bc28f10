"""Draw the curves of docs/papers.md. It needs only matplotlib, which the peers' environment has.

PEERS/bin/python benchmarks/papers/curves.py PAPERS/curves.json docs/papers
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot as plt

Curves = dict[str, dict[str, Any]]

RECALLS = np.linspace(0, 1, 101)
REGION_MODELS, MAP_MODELS = ("tqr-paper", "mask-rcnn", "faster-rcnn"), ("unet-paper", "pcm")


def draw_losses(curves: Curves, path: Path) -> None:
    """Each part of the loss, for the models that were trained for this comparison."""
    names = [name for name in curves if name in REGION_MODELS + MAP_MODELS or "yolo" in name]
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure, panels = plt.subplots(rows, columns, figsize=(11, 3 * rows), layout="constrained")
    for panel in panels.flat[len(names) :]:
        panel.remove()
    for panel, name in zip(panels.flat, names, strict=False):
        points = curves[name]["loss"]
        parts = [part for part in points[0] if part not in ("seconds", "steps", "joint")]
        for part in parts or ["joint"]:
            panel.plot([at["seconds"] for at in points], [at[part] for at in points], label=part)
        panel.set(title=name, xlabel="Seconds", ylim=(0, None))
        panel.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def draw_precisions(curves: Curves, path: Path) -> None:
    """Box branches by type of area, as in the TQR-Net paper, then every model's outlines."""
    figure = plt.figure(figsize=(11, 8), layout="constrained")
    has_boxes = curves.keys() >= set(REGION_MODELS)
    areas = list(curves[REGION_MODELS[0]]["boxes"]) if has_boxes else []
    panels = figure.subplot_mosaic([areas, ["all"] * len(areas)] if areas else [["all"]])
    for area in areas:
        for name in REGION_MODELS:
            panels[area].plot(RECALLS, curves[name]["boxes"][area], label=name)
        panels[area].set_title(f"Box branches, {area}")
    for name, own in curves.items():
        style = "-" if name in REGION_MODELS + MAP_MODELS else "--"
        panels["all"].plot(RECALLS, own["outlines"], style, label=name)
    panels["all"].set_title("Outlines, all pictures")
    panels["all"].legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    for panel in panels.values():
        panel.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.01))
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    plt.rcParams.update({"svg.fonttype": "none", "axes.grid": True, "grid.alpha": 0.3})
    all_curves, folder = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    draw_losses(all_curves, folder / "losses.svg")
    draw_precisions(all_curves, folder / "precision-recall.svg")
