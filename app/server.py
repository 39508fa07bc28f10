"""The app's entry file: `streamlit run app/server.py`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.routing import BaseRoute, Mount, Route

from rooftrace.app.web import login, served, warm_up
from rooftrace.app.web.guard import Guard
from rooftrace.app.web.routes import ROUTES, explain
from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.memory import tune_memory
from rooftrace.engine.runtime.web import SHARED_VARIABLE, is_shared


def _show_app() -> None:
    # Components register on import, which works only once Streamlit's runtime is up.
    from rooftrace.app.ui.shell import show_app

    show_app(workspace)


@asynccontextmanager
async def _lifespan(_: st.App) -> AsyncIterator[None]:
    with workspace.database.kept_open():
        if is_shared():
            served.hand_over(login.announce, workspace)
        warm_up.start(workspace)
        yield


def _routes() -> list[BaseRoute]:
    door = Route(f"{login.base_path()}/login", login.log_in, methods=["GET", "POST"])
    return [Mount(f"{login.base_path()}/api", routes=ROUTES), *[door] * is_shared()]


tune_memory()
if login.listens_beyond_loopback():
    os.environ[SHARED_VARIABLE] = "1"
workspace = served.workspace()
app = st.App(
    _show_app,
    routes=_routes(),
    middleware=[Middleware(served.ProvideWorkspace, workspace), Middleware(Guard)],
    exception_handlers={RooftraceError: explain},
    lifespan=_lifespan,
)
