"""The results of the papers' comparisons: verdicts, a table with intervals, and curves."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from rooftrace.app.reports.paper_rows import BOXES, PREDICTIONS, Row
from rooftrace.app.reports.report import Entry, render_report
from rooftrace.engine.evaluation import paper_claims
from rooftrace.engine.evaluation.assessment import Assessment
from rooftrace.engine.evaluation.bootstrap import DRAWS, Interval
from rooftrace.engine.evaluation.paper_scores import Scores, as_rectangles
from rooftrace.engine.evaluation.prediction_files import read_predictions
from rooftrace.engine.evaluation.ranking import Ranking
from rooftrace.engine.imagery.dataset import Sample
from rooftrace.engine.models.baselines.specs import (
    PAPER_TQR,
    PAPER_UNET,
    PCM,
    REGION_MODELS,
    paper_configs,
)
from rooftrace.engine.models.catalogue import Card

CLAIMS = "claims.md"
RESULT_FILES = (CLAIMS, "figures.json", "curves.json", "report.html")
_TQR_PAPER_MODELS = [spec.name for spec in REGION_MODELS]
_UNET_PAPER_MODELS = [PAPER_UNET.name, PCM.name]


def judges_a_paper(rows: dict[str, Row]) -> bool:
    """Whether the rows hold all the models of either paper."""
    return any(rows.keys() >= set(models) for models in (_TQR_PAPER_MODELS, _UNET_PAPER_MODELS))


def render_results(
    out: Path,
    rows: dict[str, Row],
    dataset: Path,
    samples: list[Sample],
    area_types: dict[str, str],
    on_progress: Callable[[float], None],
) -> dict[str, str]:
    """The text of each of `RESULT_FILES`, for the rows in `out`. A paper needs all its models."""
    rows = {name: rows[name] for name in paper_configs() if name in rows} | rows
    outlines, rectangles, boxes = {}, {}, {}
    for name, row in rows.items():
        findings = read_predictions(out / PREDICTIONS / name, dataset, samples)
        outlines[name] = Scores(Assessment(findings, row.config, area_types))
        rectangles[name] = Scores(Assessment(as_rectangles(findings), row.config, area_types))
        if name in _TQR_PAPER_MODELS:
            findings = read_predictions(out / BOXES / name, dataset, samples)
            boxes[name] = Scores(Assessment(findings, row.config, area_types))
        on_progress(len(outlines) / len(rows))
    tqr_claims, unet_claims = [], []
    if rows.keys() >= set(_TQR_PAPER_MODELS):
        tqr_claims += paper_claims.box_claims(*(boxes[name] for name in _TQR_PAPER_MODELS))
        tqr_claims += paper_claims.contour_claims(*(rectangles[name] for name in _TQR_PAPER_MODELS))
    if rows.keys() >= set(_UNET_PAPER_MODELS):
        unet_claims += paper_claims.unet_claims(*(outlines[name] for name in _UNET_PAPER_MODELS))
    claims = _template().render(
        tqr_claims=tqr_claims,
        unet_claims=unet_claims,
        rows=rows,
        runs={name: Card(row.config, row.history).runs for name, row in rows.items()},
        outlines=outlines,
        rectangles=rectangles,
        boxes=boxes,
        region=rows.get(PAPER_TQR.name),
        unet=rows.get(PAPER_UNET.name),
        pcm=rows.get(PCM.name),
        samples=samples,
        draws=DRAWS,
    )
    entries = [Entry(name, outlines[name].assessment, row.history) for name, row in rows.items()]
    figures = {entry.name: entry.assessment.figures for entry in entries}
    curves = {name: _curves(row, outlines[name], boxes.get(name)) for name, row in rows.items()}
    report = render_report(f"Models on {dataset.resolve().name}", entries)
    texts = claims, json.dumps(figures, indent=1), json.dumps(curves), report
    return dict(zip(RESULT_FILES, texts, strict=True))


def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, lstrip_blocks=True)
    environment.filters["interval"] = _in_points
    return environment.get_template("papers.md")


def _in_points(figure: np.ndarray | Interval | None) -> str:
    interval = Interval.of(figure) if isinstance(figure, np.ndarray) else figure
    if interval is None or not np.isfinite(interval.value):
        return "–"
    return f"{100 * interval.value:.1f} ({100 * interval.low:.1f} to {100 * interval.high:.1f})"


def _curves(row: Row, outlines: Scores, boxes: Scores | None) -> dict[str, Any]:
    """The losses, and precision at each hundredth of recall, at IoU 0.5."""
    polygons = Ranking.join([each.polygons for each in outlines.assessment.judged])
    curves = {"loss": row.history.get("curve", []), "outlines": polygons.precisions()[0].tolist()}
    if boxes:
        assessment = boxes.assessment
        curves["boxes"] = {area: assessment.curve(area).tolist() for area in assessment.areas}
    return curves
