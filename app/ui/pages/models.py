"""Models: every version, where it came from, and how it did."""

from itertools import cycle
from typing import Any

import streamlit as st

from rooftrace.annotations.models.predictions import load_detector
from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.edit_log import new_id
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.add_imagery import save_upload
from rooftrace.app.ui.components.curves import show_curves
from rooftrace.app.ui.components.workspace_report import show_report
from rooftrace.engine.models.specs import SPECS


def show(workspace: Workspace) -> None:
    versions, report = st.tabs(["Versions", "Report"])
    with versions:
        _show_versions(workspace)
    with report:
        show_report(workspace)


def _show_versions(workspace: Workspace) -> None:
    version_store = workspace.versions
    versions = version_store.all()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            "The current TQR-Net and U-net are the defaults in Compare, Correct and Retrain."
        )
        _show_import(workspace)
    for version in version_store.damaged():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.error(session.plain(f"{version.name} cannot be used: {version.damage}"))
            st.button(
                "Delete", f"delete-{version.id}", on_click=version_store.delete, args=(version,)
            )
    families = dict.fromkeys(version.architecture for version in versions)
    for column, family in zip(cycle(st.columns(2)), families):
        with column:
            st.subheader(SPECS[family].title, anchor=False)
            own = [version for version in reversed(versions) if version.architecture == family]
            current = version_store.current(family).id
            for version in own:
                is_current = version.id == current
                label = session.plain(version.name) + " :green-badge[current]" * is_current
                with (
                    st.expander(label, expanded=is_current or version is own[0]),
                    session.showing_errors(),
                ):
                    _show_history(version, {each.id: each.name for each in versions})
                    _show_actions(workspace, version, is_current)


def _show_history(version: Version, names: dict[str, str]) -> None:
    config, history = version.card.config, version.card.history
    start = "ImageNet weights" if config.backbone else "none"
    parent = names.get(version.parent or "") or history.get("parent") or start
    network, runs = config.backbone or config.architecture, version.card.runs
    minutes, steps = sum(run["seconds"] for run in runs) / 60, sum(run["steps"] for run in runs)
    data = history.get("scenes") or history.get("buildings", {})
    scales = "-".join(dict.fromkeys(f"{gsd:.3g}" for gsd in (config.gsd_for(0), config.gsd)))
    facts = {
        "Added": version.added.replace("T", " ")[:16] + " UTC" if version.added else "shipped",
        "Parent": parent,
        "Data": f"{sum(history.get('buildings', {}).values()):,} buildings in {', '.join(data)}",
        "Training": f"{minutes:.1f} min, {steps:,} steps",
        "Network": f"{network} at {scales} m, threshold {config.threshold}",
    }
    if "validation" in history:
        mean = history["validation"]["mean"]
        facts["Validation"] = (
            f"building F1 {mean['building_f1']:.2f}, pixel F1 {mean['pixel_f1']:.2f}"
        )
    if "check" in history:
        facts["Check"] = history["check"]["reason"]
    st.markdown("  \n".join(f"**{name}:** {session.plain(fact)}" for name, fact in facts.items()))
    show_curves(history.get("curve", []), height=280)
    settings: dict[str, Any] = history.get("recipe", {})
    st.caption(
        session.plain(
            ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items())
        )
    )


def _show_actions(workspace: Workspace, version: Version, is_current: bool) -> None:
    version_store, key = workspace.versions, version.id
    with st.container(horizontal=True):
        if not is_current:
            st.button(
                "Make current",
                f"current-{key}",
                on_click=version_store.make_current,
                args=(version,),
            )
        elif previous := version_store.previous(version.architecture):
            label = f"Roll back to {session.plain(previous.name)}"
            st.button(
                label, f"back-{key}", on_click=version_store.roll_back, args=(version.architecture,)
            )
        name = f"{version.name}.safetensors"
        st.download_button(
            "Download", version.path.read_bytes, name, key=f"get-{key}", on_click="ignore"
        )
        if version.added is None:
            return
        with st.popover("Rename"), st.form(f"rename-{key}", border=False), session.showing_errors():
            name = st.text_input("New name", version.name, max_chars=80)
            if st.form_submit_button("Save name"):
                version_store.rename(version, name)
                st.rerun()
        with st.popover("Delete"):
            st.write(
                "This deletes its weights for good. Labels, and versions trained from it, stay."
            )
            st.button(
                "Delete this version",
                f"delete-{key}",
                on_click=version_store.delete,
                args=(version,),
                type="primary",
            )


def _show_import(workspace: Workspace) -> None:
    with st.popover("Import a model", icon=":material/upload:"):
        file = st.file_uploader("A Rooftrace checkpoint", ["safetensors"])
        if file and st.button("Add to the list", type="primary"):
            with session.showing_errors(), workspace.scenes.staging() as folder:
                path = save_upload(file, folder)
                load_detector(path, "cpu")
                workspace.versions.add(new_id(), path, path.stem)
                session.tell_next(f"Imported {path.name}.")
                st.rerun()
