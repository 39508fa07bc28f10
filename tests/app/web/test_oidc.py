import json
import time
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.harness import Server

MANUAL = Path(__file__).parents[3] / "docs" / "deployment.md"
AS_BROWSER = {"Accept": "text/html"}


class Provider:
    """Logs every visitor in at once, as `person`."""

    def __init__(self, url):
        self.url, self.key, self.person = url, RSAKey.generate_key(2048, {"kid": "one"}), {}

    def answer(self, request):
        _, _, path, query, _ = urlsplit(request.path)
        if path == "/authorize":
            asked = dict(parse_qsl(query))
            self.nonce, back = asked["nonce"], urlencode({"code": "1", "state": asked["state"]})
            return 302, b"", {"Location": f"{asked['redirect_uri']}?{back}"}
        if path == "/token":
            now = int(time.time())
            claims = {"iss": self.url, "aud": "rooftrace", "sub": "1", "iat": now, "exp": now + 60}
            claims |= {"nonce": self.nonce, **self.person}
            proof = jwt.encode({"alg": "RS256", "kid": "one"}, claims, self.key)
            body = {"access_token": "unused", "token_type": "Bearer", "id_token": proof}
        elif path == "/keys":
            body = {"keys": [self.key.as_dict(private=False)]}
        else:
            ends = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
            body = {name: f"{self.url}/{end}" for name, end in ends.items()}
            body |= {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        return 200, json.dumps(body).encode(), {"Content-Type": "application/json"}


def test_only_listed_and_verified_addresses_get_in(web, workspace, town, tmp_path, monkeypatch):
    provider = Provider(web.url)
    web.answer = provider.answer
    server = Server(workspace.root, base="/rooftrace", NO_PROXY="127.0.0.1,localhost")
    secrets = MANUAL.read_text("utf-8").split("```toml\n[auth]")[1].split("```")[0]
    secrets = secrets.replace("https://maps.example.org/rooftrace", server.url)
    monkeypatch.chdir(tmp_path)
    Path(".streamlit").mkdir()
    Path(".streamlit/secrets.toml").write_text(
        "[auth]" + secrets.replace("https://id.example.org", web.url)
    )
    state = f"{server.url}/api/scenes/{workspace.scenes.add_copies([town.path]).id}/state"
    with server:
        assert requests.get(state).status_code == 401
        for address, said, admitted in [
            ("Mapper@Example.org", {"email_verified": True}, True),
            ("partner@example.com", {"email_verified": True}, True),
            ("mapper@example.org", {"email_verified": False}, False),
            ("other@example.com", {"email_verified": True}, False),
            ("mapper@notexample.org", {"email_verified": True}, False),
            # Microsoft Entra, with and without its optional claim.
            ("mapper@example.org", {"xms_edov": True}, True),
            ("mapper@example.org", {"xms_edov": False}, False),
            ("mapper@example.org", {}, False),
        ]:
            provider.person = {"email": address, **said}
            visitor, link = requests.Session(), "/rooftrace/correct?scene=town"
            landed = visitor.post(f"{server.url}/login", {"next": link}, headers=AS_BROWSER)
            assert (landed.status_code, visitor.get(state).status_code) == (
                (200, 200) if admitted else (403, 401)
            ), address
            assert ("not on the server's list" in landed.text) != admitted
            assert landed.url.endswith(link) == admitted
            visitor.get(f"{server.url}/api/logout", headers=AS_BROWSER)
            assert visitor.get(state).status_code == 401
