"""One browser tab's choices, and small things that every page does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import streamlit as st

from rooftrace.annotations.models.versions import Version
from rooftrace.annotations.store.edit_log import Stamp, new_id
from rooftrace.annotations.store.references import Reference
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.annotations.store.scenes import MissingImagery
from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import messages
from rooftrace.app.ui.messages import plain
from rooftrace.app.web.login import unnamed_author
from rooftrace.engine.imagery.display import needs_overview, write_overview
from rooftrace.engine.models.encoders import ENCODERS, fetch_encoder, is_downloaded
from rooftrace.engine.models.specs import DEFAULT_MODEL, SPECS
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import is_shared

#: Where a pane's shapes, or the suggestions, come from.
Source = Version | Reference


def time_in_words(stored: str) -> str:
    """A time from the database, to the minute."""
    return f"{stored[:10]} {stored[11:16]} UTC"


def author() -> str:
    """The name that this tab's edits carry."""
    if is_shared():
        return st.session_state["login"]
    return (st.session_state.get("name") or "").strip() or unnamed_author(st.context.cookies)


def device() -> str:
    """The device chosen in the sidebar."""
    return st.session_state.get("device", "auto")


def stamp(origin: str, seen: int | None = None) -> Stamp:
    """For one operation from this tab, made with the tool `origin` at the revision `seen`."""
    return Stamp(author(), origin, st.session_state.setdefault("client", new_id()), seen)


@contextmanager
def showing_errors() -> Iterator[None]:
    """Show the block's `RooftraceError` or disk fault in place, and go on with the page."""
    try:
        yield
    except (RooftraceError, OSError) as error:
        if not messages.is_shown(str(error)):
            st.session_state.setdefault("errors", []).append(str(error))
            st.error(plain(error), icon=":material/error:")


def refresh() -> NoReturn:
    """Rerun the page although the user did nothing, so keep the errors that they may be reading."""
    for error in st.session_state.pop("errors", []):
        messages.add(error, "error")
    st.rerun()


def action_button(
    label: str, key: str, action: Callable[..., str], *arguments: Any, **options: Any
) -> None:
    """A button that calls `action` with the `arguments` that it was drawn with.

    `key` must name what it acts on. The user is told what `action` returns or raises.
    """

    def act() -> None:
        try:
            tell_next(action(*arguments))
        except RooftraceError as error:
            tell_next(str(error), "error")

    st.button(label, key, on_click=act, **options)


def restore(store: Any, item: SceneRecord | Version) -> str:
    """The action that takes a scene or a version out of its store's bin."""
    if store.restore(item):
        return f"Restored {item.name}."
    return f"{item.name} is no longer in the bin."


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """A progress bar for the length of the block. Yields a function that takes the share done."""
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


def tell_next(message: str, kind: messages.Kind = "success") -> None:
    """Show a message at the top of the next screen. A warning or error stays until dismissed."""
    messages.add(message, kind)


def named_scene(workspace: Workspace) -> SceneRecord | None:
    """The scene that the sidebar or the link names. If it is gone, says so and returns None."""
    if not (name := st.session_state.get("scene")):
        return None
    scenes = workspace.scenes
    for record in scenes.all():
        if name in (record.name, record.id):
            return record
    binned = next((record for record in scenes.in_bin() if record.name == name), None)
    if binned is None:
        st.warning(plain(f"This workspace has no scene called {name}. Choose or add another."))
        return None
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.info(plain(f"{name} is in the bin, with its labels. Choose or add another scene."))
        action_button("Restore it", f"restore-named-{binned.id}", restore, scenes, binned)
    return None


def ready_to_view(workspace: Workspace, record: SceneRecord) -> SceneRecord:
    """The record, once its scale is known and any overview that it needs is built."""
    scenes = workspace.scenes
    if not scenes.open(record).scale_known:
        with st.spinner("Estimating the picture's scale…"):
            record = workspace.predictions.with_scale(record, device())
    scene = scenes.open(record)
    if needs_overview(scene) and scenes.display(record).overview is None:
        title = "Building overviews for this large scene, once. Your file is not changed."
        with progress(title) as show:
            write_overview(scene, scenes.overview(record), show)
    return record


def required_scene(workspace: Workspace) -> SceneRecord:
    """The chosen scene, ready to view. Without one, shows the way to the map and ends the run."""
    label = "Choose imagery"
    if record := named_scene(workspace):
        try:
            return ready_to_view(workspace, record)
        except MissingImagery as error:
            st.error(plain(error))
            label = "Locate it"
    elif not st.session_state.get("scene"):
        st.info("There is no imagery here yet. Add some, or try the practice town.")
    if st.button(label, type="primary", icon=":material/map:"):
        go_to("map")
    st.stop()


def version_title(version: Source) -> str:
    """Such as "TQR-Net · shipped"."""
    if isinstance(version, Reference):
        return f"Reference · {version.name}"
    family = SPECS[version.architecture].title
    return f"{family} · {version.name if version.added else 'shipped'}"


def ensure_encoder(version: Version) -> None:
    """Download the foundation encoder that a version stands on, if it has one that is not here."""
    name = version.card.config.foundation
    if name and not is_downloaded(name):
        with progress(f"Downloading its encoder, once ({ENCODERS[name].megabytes} MB)…") as show:
            fetch_encoder(name, show)


def _in_order(versions: Iterable[Version]) -> list[Version]:
    """Where there is a GPU, the models on a foundation encoder come first."""
    if st.session_state.get("device-in-use", "cpu") == "cpu":
        return list(versions)
    return sorted(versions, key=lambda version: not version.card.config.foundation)


def pick_version(
    workspace: Workspace, label: str, key: str, family: str, *records: SceneRecord, **options: Any
) -> Version:
    """A model picker. The id that it holds is `st.session_state[key]`.

    Until the user chooses another, it follows the current version of `family` on these scenes,
    or for the default model `VersionStore.default`.
    """
    return workspace.versions.get(_pick_id(workspace, label, key, family, records, [], options))


def pick_source(
    workspace: Workspace, label: str, key: str, family: str, record: SceneRecord, **options: Any
) -> Source:
    """As `pick_version`, with the scene's reference layers among the choices."""
    layers = workspace.references.on(record)
    chosen = _pick_id(workspace, label, key, family, (record,), layers, options)
    return workspace.references.find(record, chosen) or workspace.versions.get(chosen)


def _pick_id(
    workspace: Workspace,
    label: str,
    key: str,
    family: str,
    records: tuple[SceneRecord, ...],
    layers: list[Reference],
    options: dict[str, Any],
) -> str:
    state, store = st.session_state, workspace.versions
    sources: list[Source] = [*_in_order(store.all()), *layers]
    titles = {source.id: version_title(source) for source in sources}
    current = (
        store.default(*records) if family == DEFAULT_MODEL else store.current(family, *records)
    )
    if state.get(key) not in titles or state[key] == state.get(f"{key}-followed"):
        state[key] = current.id
    state[f"{key}-followed"] = current.id
    return select_id(label, key, titles, **options)


def select_id(label: str, key: str, titles: dict[str, str], **options: Any) -> str:
    """A choice among ids, shown by their `titles`. `st.session_state[key]` must hold one."""
    state = st.session_state
    # The browser knows a choice by its title, so new titles need a new widget.
    widget = state[f"{key}-widget"] = f"{key}-picker-{hash(frozenset(titles.items()))}"
    if state.get(widget) != state[key]:
        state[widget] = state[key]

    def take_choice() -> None:
        # Until a run ends, the browser also reports the widget that this one has replaced.
        if state[f"{key}-widget"] == widget:
            state[key] = state[widget]

    st.selectbox(
        label, titles, format_func=titles.__getitem__, key=widget, on_change=take_choice, **options
    )
    return state[key]
