"""The Models page's report: chosen versions against the workspace's own truth."""

from dataclasses import replace

import streamlit as st

from rooftrace.annotations.scenes import SceneRecord
from rooftrace.annotations.snapshot import write_truth
from rooftrace.annotations.versions import Version
from rooftrace.app import session
from rooftrace.app.served import workspace
from rooftrace.engine.dataset import read_dataset
from rooftrace.engine.errors import RooftraceError


def show_report() -> None:
    opened = workspace()
    versions = {version.id: version for version in opened.versions.all()}
    records = {record.name: record for record in opened.scenes.edited()}
    if not records:
        st.info("A report needs truth. Finish some cells in Correct, or import labels.")
        return
    usual = ["tqr", "unet", *(opened.versions.current(family).id for family in ("tqr", "unet"))]
    usual += [key for key, version in versions.items() if version.added][-1:]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.multiselect(
            "Models to compare",
            versions,
            list(dict.fromkeys(usual)),
            lambda key: session.version_title(versions[key]),
        )
        names = st.multiselect("Scenes to score on", records, placeholder="All with labels")
        asked = st.button("Make the report", type="primary", disabled=not chosen)
    if asked:
        scenes = [records[name] for name in names or records]
        with session.showing_errors():
            st.session_state["report"] = _make([versions[key] for key in chosen], scenes)
    if report := st.session_state.get("report"):
        st.download_button(
            "Download the report",
            report,
            "report.html",
            on_click="ignore",
            icon=":material/download:",
        )
        st.iframe(report, height=800)


def _make(versions: list[Version], records: list[SceneRecord]) -> str:
    from rooftrace.app.evaluating import assess
    from rooftrace.app.report import render_report

    shelf, samples, entries, notes = workspace().scenes, [], [], []
    # A version from this workspace may have learnt any ground but the held-out squares.
    held_out = any(version.card.history.get("scenes") for version in versions)
    if held_out:
        notes.append(
            "Scored on held-out ground alone, because a retrained model has seen the rest."
        )
    with shelf.staging() as folder:
        with st.spinner("Gathering the truth…"):
            for record in records:
                labels, place = shelf.log(record.id).labels(), folder / record.id
                if write_truth(shelf.open(record), labels, place, held_out):
                    samples += [replace(each, place=record.name) for each in read_dataset(place)]
                    share = f"{labels.accepted_share:.0%} of its truth is accepted model output"
                    notes.append(f"{record.name}: {share}. {record.credit}")
        if not samples:
            raise RooftraceError(
                f"No {'held-out ' * held_out}ground is fully labelled yet. Finish more cells."
            )
        for version in versions:
            with session.progress(session.plain(session.version_title(version))) as show:
                entries.append(assess(version.name, version.path, samples, session.device(), show))
        return render_report("Models on this workspace's labels", entries, notes)
