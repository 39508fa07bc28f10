"""One self-contained HTML page that compares models on the same truth."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import shapely
from scipy.spatial import KDTree

from rooftrace.engine.evaluation import overlay
from rooftrace.engine.evaluation.assessment import Assessment, Judged
from rooftrace.engine.evaluation.ranking import RECALLS
from rooftrace.engine.imagery.display import encode_jpeg
from rooftrace.engine.imagery.pixels import resize

_COLUMNS = {
    "Buildings": {"precision": "Precision", "recall": "Recall", "building_f1": "F1"},
    "Pixels": {"pixel_precision": "Precision", "pixel_recall": "Recall", "pixel_f1": "F1"},
    "Patches": {"patch_precision": "Precision", "patch_recall": "Recall", "patch_f1": "F1"},
    "Boxes": {"box_ap": "AP", "box_ar": "AR"},
    "Polygons": {"polygon_ap": "AP", "polygon_ap75": "AP75", "polygon_ar": "AR"},
    "Matched": {"matched_iou": "IoU", "angle_error": "Angle, °"},
    "Outlines": {
        "building_f1_75": "F1 at 0.75",
        "corner_f1": "Corner F1",
        "vertex_ratio": "Vertex ratio",
        "overlapping": "Overlapping",
        "large_recall": "Large recall",
    },
    "Empty land": {"false_per_km2": "False / km²"},
}
_GALLERY_PICTURES, _GALLERY_METRES, _GALLERY_PIXELS = 6, 90, 360


@dataclass(frozen=True)
class Entry:
    """One model in a report."""

    name: str
    assessment: Assessment
    #: The checkpoint's.
    history: dict[str, Any]


def render_report(title: str, entries: list[Entry], notes: list[str] | None = None) -> str:
    """The page, for entries that were assessed on the same samples."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    first = entries[0].assessment
    tallies = [each.comparison.buildings for each in first.judged]
    present = {key for entry in entries for key in entry.assessment.figures["mean"]}
    return template.render(
        title=title,
        notes=notes or [],
        entries=entries,
        pictures=len(first.judged),
        buildings=sum(tally.tp + tally.fn for tally in tallies),
        columns={group: keys for group, keys in _COLUMNS.items() if present >= set(keys)},
        precision_curves={
            area: {e.name: np.column_stack([RECALLS, e.assessment.curve(area)]) for e in entries}
            for area in first.areas
        },
        loss_curves={e.name: lines for e in entries if (lines := _loss_lines(e.history))},
        galleries={entry.name: _worst_errors(entry.assessment) for entry in entries},
        legend={overlay.NAMES[v]: overlay.PALETTE[v] for v in (overlay.TP, overlay.FP, overlay.FN)},
    )


def _loss_lines(history: dict[str, Any]) -> dict[str, np.ndarray]:
    curve = history.get("curve", [])
    return {
        part: np.array([(at["seconds"] / 60, at[part]) for at in curve if part in at], float)
        for part in (curve[0] if len(curve) > 1 else ())
        if part not in ("seconds", "steps")
    }


def _errors(judged: Judged) -> np.ndarray:
    comparison = judged.comparison
    return np.concatenate([comparison.found[comparison.fp], comparison.truth[comparison.fn]])


def _worst_errors(assessment: Assessment) -> list[tuple[Judged, str]]:
    """Each place's worst picture before any place's second worst, with its JPEG in base64."""
    ranked = [
        (rank, -len(_errors(judged)), judged)
        for group in assessment.places.values()
        for rank, judged in enumerate(sorted(group, key=lambda each: -len(_errors(each))))
        if len(_errors(judged))
    ]
    ranked.sort(key=lambda each: each[:2])
    return [(judged, _picture(judged)) for _, _, judged in ranked[:_GALLERY_PICTURES]]


def _picture(judged: Judged) -> str:
    """The square of the picture where its errors are thickest."""
    sample, comparison = judged.sample, judged.comparison
    size = np.array([sample.width, sample.height])
    side = min(round(_GALLERY_METRES / sample.gsd), *size)
    centres = shapely.get_coordinates(shapely.centroid(_errors(judged)))
    nearby = KDTree(centres).query_ball_point(centres, side / 2, p=np.inf, return_length=True)
    left, top = (centres[nearby.argmax()] - side / 2).clip(0, size - side).astype(int)
    verdicts = overlay.Verdicts.of(comparison)
    painted = overlay.paint_overlay(
        sample.pixels(), 1, comparison, verdicts, overlay.PALETTE, 0.25, per_pixel=False
    )
    square = resize(painted[top : top + side, left : left + side], *[_GALLERY_PIXELS] * 2)
    return base64.b64encode(encode_jpeg(square)).decode()
