"""Loss curves."""

import streamlit as st


def show_curves(curve: list[dict[str, float]], height: int, legend_columns: int = 5) -> None:
    """The joint loss and its parts over time. Each point has its `seconds` and each loss."""
    if len(curve) < 2:
        return
    parts = [name for name in curve[0] if name not in ("seconds", "steps")]
    ticks = {"labelExpr": "datum.label + ' s'", "tickCount": 4}
    legend = {"orient": "bottom", "offset": 2, "columns": legend_columns, "labelFontSize": 11}
    # Plain Vega-Lite: every open tab draws this each second, and Altair's checks are slow.
    chart = {
        "data": {"values": curve},
        "height": height,
        "transform": [{"fold": parts, "as": ["part", "loss"]}],
        "mark": {"type": "line", "strokeWidth": 1.5},
        "encoding": {
            "x": {"field": "seconds", "type": "quantitative", "title": None, "axis": ticks},
            "y": {"field": "loss", "type": "quantitative", "title": None},
            "color": {
                "field": "part",
                "type": "nominal",
                "sort": parts,
                "title": None,
                "legend": legend,
            },
        },
    }
    st.vega_lite_chart(spec=chart, width="stretch")
