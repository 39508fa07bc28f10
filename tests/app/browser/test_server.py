import psutil
import pytest
import requests

HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def test_the_app_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_another_site_can_neither_read_nor_write(server, scene, headers):
    base = f"{server.url}/api/scenes/{scene.record.id}"
    calls = [
        (200, lambda h: requests.get(f"{base}/tiles/0/0/0", headers=h)),
        (200, lambda h: requests.post(f"{base}/edits", json={"edits": []}, headers=h)),
        (
            101,
            lambda h: requests.get(
                f"{server.url}/_stcore/stream", headers=h | HANDSHAKE, stream=True
            ),
        ),
    ]
    for allowed, call in calls:
        assert call({}).status_code == allowed
        assert call(headers).status_code == 403
