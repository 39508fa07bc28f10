"""The app's entry file: `streamlit run app/server.py`."""

import os
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount, Route

from rooftrace.annotations.workspace import Workspace
from rooftrace.app.web import login, served, warm_up
from rooftrace.app.web.guard import Guard
from rooftrace.app.web.routes import ROUTES, explain
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.runtime.web import SHARED_VARIABLE, is_shared

_TIDY_EVERY_SECONDS = 3600


def _open_workspace() -> Workspace:
    """A shared server reads imagery only in its workspace and its library."""
    if not is_shared():
        return Workspace()
    library = served.library()
    return Workspace(allowed_folders=[library] if library else [])


def _show_app() -> None:
    # Components register on import, which works only once Streamlit's runtime is up.
    from rooftrace.app.ui.shell import show_app

    show_app(workspace)


@asynccontextmanager
async def _lifespan(_: st.App) -> AsyncIterator[None]:
    if is_shared():
        login.announce(workspace)
    warm_up.start(workspace)
    threading.Thread(target=_keep_tidy, daemon=True).start()
    yield


def _keep_tidy() -> None:
    while True:
        time.sleep(_TIDY_EVERY_SECONDS)
        workspace.clear_leftovers()


def _routes() -> list[BaseRoute]:
    base = login.base_path()
    routes: list[BaseRoute] = [Mount(f"{base}/api", routes=ROUTES)]
    if is_shared():
        routes.append(Route(f"{base}/login", login.log_in, methods=["GET", "POST"]))
    return routes


tune_memory()
if login.listens_beyond_loopback():
    os.environ[SHARED_VARIABLE] = "1"
workspace = _open_workspace()
app = st.App(
    _show_app,
    routes=_routes(),
    middleware=[Middleware(served.ProvideWorkspace, workspace), Middleware(Guard)],
    exception_handlers={RooftraceError: explain},
    lifespan=_lifespan,
)
