"""Models: every version, where it came from, and how it did."""

from itertools import cycle
from typing import Any

import streamlit as st

from rooftrace.annotations.models.detectors import load_detector
from rooftrace.annotations.models.scope import NEAR_KM, Scope
from rooftrace.annotations.models.versions import Version, VersionStore
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components import recycle_bin
from rooftrace.app.ui.components.add_imagery import save_upload
from rooftrace.app.ui.components.curves import show_curves
from rooftrace.app.ui.components.workspace_report import show_report
from rooftrace.engine.models.specs import DEFAULT_MODEL, SPECS


def show(workspace: Workspace) -> None:
    """The page."""
    versions, report = st.tabs(["Versions", "Report"])
    with versions:
        _show_versions(workspace)
    with report:
        show_report(workspace)


def _show_versions(workspace: Workspace) -> None:
    store, records = workspace.versions, workspace.scenes.all()
    versions = store.all()
    scene = next((each for each in records if each.name == st.session_state.get("scene")), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        default = session.version_title(store.default(scene) if scene else store.default())
        place = f"On {scene.name}, suggestions" if scene else "Suggestions"
        st.caption(session.plain(f"{place} come from {default} unless you pick another."))
        _show_import(workspace)
    with st.container():
        for version in store.damaged():
            with st.container(horizontal=True, vertical_alignment="center"):
                st.error(session.plain(f"{version.name} cannot be used: {version.damage}"))
                _show_removal(store, version)
    names = {version.id: version.name for version in versions}
    families = dict.fromkeys(version.architecture for version in versions)
    for column, family in zip(cycle(st.columns(2)), families):
        with column:
            st.subheader(SPECS[family].title, anchor=False)
            own = [version for version in reversed(versions) if version.architecture == family]
            for version in own:
                label = session.plain(version.name)
                if where := store.where_current(version, records):
                    label += f" :green-badge[current {session.plain(where)}]"
                with st.expander(label, expanded=bool(where) or version is own[0]):
                    _show_actions(store, version, scene, where)
                    _show_history(version, names)
    recycle_bin.show_bin(store)


def _show_history(version: Version, names: dict[str, str]) -> None:
    config, history = version.card.config, version.card.history
    start = "ImageNet weights" if config.backbone else "none"
    parent = names.get(version.parent or "") or history.get("parent") or start
    if version.parent and version.parent not in names:
        parent += " (deleted)"
    network, runs = config.backbone or config.architecture, version.card.runs
    minutes, steps = sum(run["seconds"] for run in runs) / 60, sum(run["steps"] for run in runs)
    data = history.get("scenes") or history.get("buildings", {})
    scales = "-".join(dict.fromkeys(f"{gsd:.3g}" for gsd in (config.gsd_for(0), config.gsd)))
    facts = {
        "Added": session.time_in_words(version.added) if version.added else "shipped",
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


def _show_actions(
    store: VersionStore, version: Version, scene: SceneRecord | None, where: str
) -> None:
    """Each button keeps its place, so that a double click never meets another."""
    key, architecture = version.id, version.architecture
    promoted = any(each.position and each.version == version for each in store.promotions())
    ground = [scene] if scene else []
    if architecture == DEFAULT_MODEL:
        in_use = bool(where) and store.default(*ground) == version
    else:
        in_use = bool(where) and store.current(architecture, *ground) == version
    with st.container(horizontal=True):
        if scene:
            session.action_button(
                "Use on this scene",
                f"here-{key}-{scene.id}",
                _make_current,
                *(store, version, scene),
                disabled=in_use,
                help=f"And on those within {NEAR_KM} km of it.",
            )
        session.action_button(
            "Use everywhere",
            f"everywhere-{key}",
            _make_current,
            *(store, version, None),
            disabled=where == "everywhere" and in_use,
        )
        session.action_button(
            "Roll back",
            f"back-{key}",
            _roll_back,
            *(store, version),
            disabled=not (where and promoted),
            help="The version before it becomes current again.",
        )
    with st.container(horizontal=True):
        file_name = f"{version.name}.safetensors"
        st.download_button(
            "Download", version.path.read_bytes, file_name, key=f"get-{key}", on_click="ignore"
        )
        if version.added:
            _show_renaming(store, version)
            _show_removal(store, version)


def _make_current(store: VersionStore, version: Version, scene: SceneRecord | None) -> str:
    store.make_current(version, Scope.of([scene]) if scene else None)
    return f"{version.name} is now current {f'on {scene.name}' if scene else 'everywhere'}."


def _roll_back(store: VersionStore, version: Version) -> str:
    if store.roll_back(version):
        return f"Rolled {version.name} back. It stays in the list."
    return f"{version.name} had been rolled back already."


def _show_renaming(store: VersionStore, version: Version) -> None:
    with (
        st.popover("Rename", key=f"renaming-{version.id}-{version.name}"),
        st.form(f"rename-{version.id}", border=False),
        session.showing_errors(),
    ):
        name = st.text_input("New name", version.name, max_chars=80)
        if st.form_submit_button("Save name"):
            store.rename(version, name)
            session.tell_next(f"Renamed {version.name} to {name.strip()}.")
            st.rerun()


def _show_removal(store: VersionStore, version: Version) -> None:
    note = f"This moves {version.name} to the bin. Labels, and versions trained from it, stay."
    recycle_bin.show_removal(store, version, ("Delete", "Delete this version"), note)


def _show_import(workspace: Workspace) -> None:
    with st.popover("Import a model", icon=":material/upload:"):
        file = st.file_uploader("A Rooftrace checkpoint", ["safetensors"])
        if file and st.button("Add to the list", type="primary"):
            with session.showing_errors(), workspace.scenes.staging() as folder:
                path = save_upload(file, folder)
                load_detector(path, "cpu")
                # Keyed by the upload, so that a double click adds it once.
                workspace.versions.add(file.file_id, path, path.stem)
                session.tell_next(f"Imported {path.name}.")
                st.rerun()
