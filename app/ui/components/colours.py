"""The colour of each status, and legends."""

import html

import streamlit as st

from rooftrace.annotations.review.states import Stage
from rooftrace.annotations.store.labels import Status

STATUS_COLOURS = {
    Status.SUGGESTED: "#fb923c",
    Status.ACCEPTED: "#4ade80",
    Status.DRAWN: "#22d3ee",
    Status.IMPORTED: "#c4b5fd",
}
STAGE_COLOURS = {Stage.MAPPED: "#4ade80", Stage.VALIDATED: "#3b82f6", Stage.SENT_BACK: "#f43f5e"}
#: Of a cell that somebody else is in.
HELD_COLOUR = "#facc15"


def swatch(colour: str) -> str:
    """The HTML of a small square of a colour."""
    return f'<span class="swatch" style="background:{colour}"></span>'


def show_legend(colours: dict[str, str]) -> None:
    """A row of swatches, from each name to its colour."""
    entries = (f"<span>{swatch(it)}{html.escape(name)}</span>" for name, it in colours.items())
    st.html(f'<div class="legend">{"".join(entries)}</div>', width="content")
