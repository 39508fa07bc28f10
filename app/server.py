"""The app's entry file: `streamlit run app/server.py`."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np
import streamlit as st
from starlette.middleware import Middleware

from rooftrace.annotations.predictions import load_detector
from rooftrace.app.guard import LoopbackOnly
from rooftrace.app.routes import ROUTES, explain
from rooftrace.app.served import workspace
from rooftrace.engine.errors import RooftraceError
from rooftrace.engine.memory import reuse_freed_memory
from rooftrace.engine.models.catalogue import SHIPPED


def _show_app() -> None:
    # Components register on import, which works only once Streamlit's runtime is up.
    from rooftrace.app.shell import show_app

    show_app()


def _load_models() -> None:
    for family in SHIPPED:
        detector = load_detector(workspace().versions.current(family).path)
        detector.look(np.ones((1, 64, 64, 3), np.uint8))


@asynccontextmanager
async def _lifespan(_: st.App) -> AsyncIterator[None]:
    workspace()
    # While the user chooses imagery, and after the first screen has had the processor.
    warm_up = threading.Timer(2, _load_models)
    warm_up.daemon = True
    warm_up.start()
    yield


reuse_freed_memory()
app = st.App(
    _show_app,
    routes=ROUTES,
    middleware=[Middleware(LoopbackOnly)],
    exception_handlers={RooftraceError: explain},
    lifespan=_lifespan,
)
