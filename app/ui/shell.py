"""The frame around every page: navigation and sidebar."""

import getpass
from functools import partial
from pathlib import Path

import streamlit as st

from rooftrace.annotations.workspace import Workspace
from rooftrace.app.ui import session
from rooftrace.app.ui.components.retrain_panel import show_retrain_panel
from rooftrace.app.ui.pages import compare, correct, exchange, models, world
from rooftrace.app.web import warm_up
from rooftrace.app.web.login import logged_in_name
from rooftrace.app.web.served import hand_over
from rooftrace.engine.runtime.web import is_shared

_LOGO = str(Path(__file__).with_name("logo.svg"))
_PAGES = {
    "map": (world.show, "Map", "map"),
    "compare": (compare.show, "Compare", "compare"),
    "correct": (correct.show, "Correct", "edit"),
    "labels": (exchange.show, "Import and export", "swap_vert"),
    "models": (models.show, "Models", "layers"),
}
_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4.2rem 2rem 2rem; }
[data-testid="stMain"] [data-testid="stSliderTickBar"] { display: none; }
:has(> .st-key-heading) { min-width: min(20rem, 100%); }
[data-testid="stSidebarHeader"] { margin-bottom: 0; }
[data-testid="stSidebarHeader"] > :first-child { display: flex; align-items: center; gap: .5rem; }
[data-testid="stSidebarHeader"] > :first-child::after {
  content: "Rooftrace"; font-size: 1.35rem; font-weight: 700;
}
@media (max-width: 1000px) {
  [data-testid="stSidebar"] { width: 200px !important; }
  [data-testid="stSidebarContent"] { padding-inline: 0 !important; }
  :has(> [data-testid="stToolbarActions"]) { min-width: 0; }
  [data-testid="stMainBlockContainer"] { padding-inline: .7rem; }
}
</style>"""


def show_app(workspace: Workspace) -> None:
    st.set_page_config("Rooftrace", _LOGO, layout="wide")
    st.logo(_LOGO, size="large")
    st.html(_STYLE)
    if is_shared():
        name = hand_over(logged_in_name, workspace, st.context.cookies)
        st.session_state["login"] = name or st.stop()
    st.session_state["pages"] = pages = {
        name: st.Page(
            partial(hand_over, show, workspace),
            title=title,
            icon=f":material/{icon}:",
            url_path=name,
            default=name == "map",
        )
        for name, (show, title, icon) in _PAGES.items()
    }
    page = st.navigation(list(pages.values()), position="top")
    st.session_state.update(st.session_state.pop("choices", {}))
    with st.sidebar:
        _pick_scene(workspace)
        show_retrain_panel(workspace)
        _show_author()
    with st.container():
        for kind, message in st.session_state.pop("messages", []):
            getattr(st, kind)(session.plain(message))
    with session.showing_errors():
        page.run()
    with st.sidebar:
        _pick_device()


def _pick_scene(workspace: Workspace) -> None:
    names = [record.name for record in workspace.scenes.all()]
    if names:
        st.selectbox("Scene", names, key="scene", bind="query-params")


def _show_author() -> None:
    meaning = "Stored with your edits. Undo takes back only your own."
    if is_shared():
        st.caption(f"Logged in as {session.plain(session.author())}", help=meaning)
    else:
        st.text_input(
            "Your name",
            key="name",
            bind="query-params",
            placeholder=getpass.getuser(),
            help=meaning,
        )


def _pick_device() -> None:
    warm_up.wait_for_first_screen()
    from rooftrace.engine.runtime.device import available_devices

    devices = available_devices()
    titles = {"auto": f"Automatic ({devices[0]})"} | {name: name for name in devices}
    st.selectbox(
        "Device", titles, format_func=titles.__getitem__, key="device", persist_state="session"
    )
