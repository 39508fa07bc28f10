"""The counts above each of Compare's panes, and the scores under it."""

import streamlit as st

from rooftrace.app.ui.components.colours import swatch
from rooftrace.app.ui.components.panes import Pane
from rooftrace.engine.evaluation import overlay

PER_BUILDING, PER_PIXEL, OUTLINES = "Per building", "Per pixel", "Outlines"
_OUTLINE_FIGURES = {
    "building_f1_75": "F1 at 0.75",
    "corner_f1": "Corner F1",
    "vertex_ratio": "Vertex ratio",
    "overlapping": "Overlapping",
    "large_recall": "Large recall",
}
_MEANINGS = {
    "found": "Labelled buildings that the model outlined.",
    "false": "Outlines that match no labelled building.",
    "missed": "Labelled buildings that no outline matches.",
    "agreed": "Outlines that the other model sees too, or that people have settled.",
    "disputed": "Outlines that the other model does not see.",
    "F1 at 0.75": "Only outlines that match their building with an IoU of 0.75 or more count.",
    "Corner F1": "True corners and vertices that are within 1 m of each other.",
    "Vertex ratio": "Vertices for each true corner. 1 is right.",
    "Overlapping": "The share of outlines that overlap another.",
    "Large recall": "The covered share of the roofs over 500 m².",
}


def show_counts(pane: Pane, palette: dict[str, str]) -> None:
    """How many buildings have each verdict, with its colour, so that it is the legend too."""
    tally, letters = pane.comparison.buildings, pane.verdicts.found
    plain, disputed = ((letters == each).sum() for each in (overlay.PLAIN, overlay.DISPUTED))
    counts: list[tuple[str, float, str]]
    if pane.prediction.seconds is None:
        counts = [(overlay.PLAIN, len(letters), "so far")]
    elif pane.labels.complete.is_empty and not pane.is_compared:
        counts = [(overlay.PLAIN, len(letters), "outlined")]
    elif pane.labels.complete.is_empty:
        counts = [(overlay.PLAIN, plain, "agreed"), (overlay.DISPUTED, disputed, "disputed")]
    else:
        counts = [
            (overlay.TP, tally.tp, "found"),
            (overlay.FP, tally.fp, "false"),
            (overlay.FN, tally.fn, "missed"),
        ]
    entries = "".join(
        f'<span title="{_MEANINGS.get(word, "")}">{swatch(palette[letter])}<b>{count:,}</b> {word}'
        "</span> "
        for letter, count, word in counts
    )
    st.html(f'<div class="counts">{entries}</div>')


def show_scores(pane: Pane, unit: str) -> None:
    """The figures for `unit`, which is one of the three above."""
    seconds = pane.prediction.seconds
    figures = {} if seconds is None else _scores(pane, unit)
    if unit != OUTLINES or len(figures) < 2:
        figures["Buildings"] = f"{pane.shown.sum():,}"
    if "Buildings" in figures and seconds != 0:  # A reference layer takes none.
        figures["Time"] = "…" if seconds is None else f"{seconds:.{1 if seconds < 100 else 0}f} s"
    with st.container(horizontal=True):
        for name, figure in figures.items():
            st.metric(name, figure, help=_MEANINGS.get(name), width="content")


def _scores(pane: Pane, unit: str) -> dict[str, str]:
    """The figures that apply, by name. With no truth, only overlaps can be counted."""
    scored = not pane.labels.complete.is_empty
    if unit == OUTLINES:
        figures = pane.outline_figures()
        keys = _OUTLINE_FIGURES if scored else ["overlapping"]
        return {_OUTLINE_FIGURES[k]: f"{figures[k]:.2f}" for k in keys if figures[k] is not None}
    if not scored:
        return {}
    comparison = pane.comparison
    tally = comparison.pixels if unit == PER_PIXEL else comparison.buildings
    iou = tally.iou if unit == PER_PIXEL else comparison.matched_iou
    scores = {"F1": tally.f1, "Precision": tally.precision, "Recall": tally.recall, "IoU": iou}
    return {name: f"{score:.2f}" for name, score in scores.items()}
