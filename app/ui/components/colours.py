"""The colour of each status, and legends."""

import html

import streamlit as st

from rooftrace.annotations.store.labels import Status

STATUS_COLOURS = {
    Status.SUGGESTED: "#fb923c",
    Status.ACCEPTED: "#4ade80",
    Status.DRAWN: "#22d3ee",
    Status.IMPORTED: "#c4b5fd",
}


def show_legend(colours: dict[str, str]) -> None:
    """A row of swatches, from each name to its colour."""
    entries = "".join(
        '<span style="white-space:nowrap"><span style="display:inline-block;width:.8em;height:.8em;'
        f'margin-right:.35em;border-radius:2px;outline:1px solid #8888;background:{colour}"></span>'
        f"{html.escape(name)}</span>"
        for name, colour in colours.items()
    )
    st.html(
        f'<div style="display:flex;flex-wrap:wrap;gap:.2em 1.1em;font-size:.9rem">{entries}</div>'
    )
