"""One browser tab's choices, and small things that every page does."""

import getpass
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.edit_log import Stamp, new_id
from rooftrace.annotations.store.scenes import SceneRecord
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.web.served import optional_workspace
from rooftrace.engine.imagery.display import needs_overview, write_overview
from rooftrace.engine.models.specs import SPECS
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import is_shared


def plain(text: object) -> str:
    """`text` for a place that reads Markdown, so that it shows as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))


def author() -> str:
    if is_shared():
        return st.session_state["login"]
    return (st.session_state.get("name") or "").strip() or getpass.getuser()


def device() -> str:
    return st.session_state.get("device", "auto")


def stamp(origin: str, seen: int | None = None) -> Stamp:
    return Stamp(author(), origin, st.session_state.setdefault("client", new_id()), seen)


@contextmanager
def showing_errors() -> Iterator[None]:
    try:
        yield
    except RooftraceError as error:
        st.error(plain(error), icon=":material/error:")


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    bar, shown = st.progress(0.0, title), 0.0

    def show(share: float) -> None:
        nonlocal shown
        if share - shown >= 0.01:
            shown = share
            bar.progress(min(share, 1.0), title)

    try:
        yield show
    finally:
        bar.empty()


def go_to(page: str, **choices: Any) -> None:
    """Open a page with widgets, named by their keys, set to new values. Ends this run."""
    st.session_state["choices"] = choices
    for key in choices:
        # A version that is asked for by name must not give way to a newly current one.
        st.session_state.pop(f"{key}-followed", None)
    st.switch_page(st.session_state["pages"][page])


def tell_next(message: str, kind: str = "success") -> None:
    """Show a message at the top of the next screen."""
    st.session_state.setdefault("messages", []).append((kind, message))


def selected_scene(workspace: Workspace) -> SceneRecord | None:
    """The scene chosen in the sidebar, made ready to look at."""
    if not (name := st.session_state.get("scene")):
        return None
    record = workspace.scenes.get(name)
    if not workspace.scenes.open(record).scale_known:
        with st.spinner("Estimating the picture's scale…"):
            record = workspace.predictions.with_scale(record, device())
    scene, overview = workspace.scenes.open(record), workspace.scenes.overview(record)
    if needs_overview(scene) and not overview.exists():
        with progress(
            "Building overviews for this large scene, once. Your file is not changed."
        ) as show:
            write_overview(scene, overview, show)
    return record


@optional_workspace
def required_scene(workspace: Workspace) -> SceneRecord:
    record = selected_scene(workspace)
    if record is None:
        st.info("There is no imagery here yet. Add some, or try the practice town.")
        if st.button("Choose imagery", type="primary", icon=":material/map:"):
            go_to("map")
        st.stop()
    return record


def version_title(version: Version) -> str:
    family = SPECS[version.architecture].title
    return f"{family} · {version.name if version.added else 'shipped'}"


@optional_workspace
def pick_version(
    workspace: Workspace,
    label: str,
    key: str,
    family: str,
    record: SceneRecord | None = None,
    **options: Any,
) -> Version:
    """A model picker that follows the family's current version until the user chooses another."""
    version_store = workspace.versions
    versions = {version.id: version for version in version_store.all()}
    current, followed = (
        version_store.current(family, record).id,
        st.session_state.get(f"{key}-followed"),
    )
    if st.session_state.get(key) not in versions or st.session_state[key] == followed != current:
        st.session_state[key] = current
    st.session_state[f"{key}-followed"] = current
    titles = {name: version_title(version) for name, version in versions.items()}
    chosen = st.selectbox(
        label, versions, format_func=titles.__getitem__, key=key, persist_state="session", **options
    )
    return versions[chosen]
