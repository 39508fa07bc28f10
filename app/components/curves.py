"""Loss curves."""

import streamlit as st


def show_curves(curve: list[dict[str, float]], height: int, legend_columns: int = 5) -> None:
    """The joint loss and its parts over time."""
    if len(curve) < 2:
        return
    import altair as alt

    parts = [name for name in curve[0] if name != "seconds"]
    chart = (
        alt.Chart(alt.InlineData(curve), height=height)
        .transform_fold([*parts], as_=["part", "loss"])
        .mark_line(strokeWidth=1.5)
        .encode(
            alt.X("seconds:Q", title=None).axis(labelExpr="datum.label + ' s'", tickCount=4),
            alt.Y("loss:Q", title=None),
            alt.Color("part:N", sort=parts, title=None).legend(
                orient="bottom", offset=2, columns=legend_columns, labelFontSize=11
            ),
        )
    )
    st.altair_chart(chart, width="stretch")
