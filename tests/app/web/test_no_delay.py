import socket

from streamlit.web.server.starlette import starlette_server

from rooftrace.app.web.no_delay import send_without_delay


def test_the_server_s_connections_send_at_once(monkeypatch):
    monkeypatch.setattr(starlette_server, "_bind_socket", starlette_server._bind_socket)
    send_without_delay()
    listener, _ = starlette_server._bind_server_socket("127.0.0.1", "127.0.0.1", 0, 8)
    with listener, socket.create_connection(listener.getsockname()):
        listener.settimeout(5)
        with listener.accept()[0] as connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
