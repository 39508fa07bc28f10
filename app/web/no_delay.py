"""Switches off Nagle's algorithm for the server, for which Streamlit has no setting."""

import socket
from typing import Any

from streamlit.web.server.starlette import starlette_server


def send_without_delay() -> None:
    """Call before the server starts, or each answer's body waits 40 ms for its headers' ACK.

    asyncio would see to this, but does not know Streamlit's listening socket for a TCP one.
    """
    bind = starlette_server._bind_socket

    def bind_without_delay(*arguments: Any, **options: Any) -> socket.socket:
        listener = bind(*arguments, **options)
        # Each connection inherits it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    starlette_server._bind_socket = bind_without_delay
