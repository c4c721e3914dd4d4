"""A person and an OAuth client, over plain HTTP."""

import base64
import hashlib
import json
import re
from urllib.parse import parse_qsl, urlsplit

import httpx

PASSWORD = "walrus tusks at dawn"
CALLBACK = "https://app.example/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def invitation(hub, name, *options):
    return json.loads(hub.admin("invite", name, "--public-url", hub.url, "--json", *options))["link"]


def sent_back(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


class Person(httpx.Client):
    def __init__(self, hub, name):
        super().__init__(base_url=hub.url, trust_env=False, verify=False, timeout=60)
        self.hub, self.name = hub, name

    def csrf(self, page):
        return re.search(r'name="csrf" value="([^"]+)"', self.get(page).text)[1]

    def submit(self, page, action=None, **fields):
        return self.post(action or page, data={"csrf": self.csrf(page), **fields})

    def join(self):
        self.link = invitation(self.hub, self.name)
        assert self.submit(self.link, password=PASSWORD, again=PASSWORD).status_code == 303
        return self


class App:
    def __init__(self, person, document=None, **metadata):
        self.person, self.identity = person, {"client_id": document}
        if document:
            return
        metadata = {"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"} | metadata
        registered = person.post("/register", json=metadata).raise_for_status().json()
        self.identity = {name: registered[name] for name in ("client_id", "client_secret") if name in registered}

    def authorize(self, **changes):
        query = {"response_type": "code", "redirect_uri": CALLBACK, "code_challenge": CHALLENGE, "state": " a&b "}
        return self.person.get("/authorize", params=query | {"client_id": self.identity["client_id"]} | changes)

    def consent(self, asked=None, **choices):
        page = self.authorize(**asked or {}).headers["location"]
        return sent_back(self.person.submit(page, **{"answer": "allow"} | choices))

    def redeem(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return self.person.post("/token", data=self.identity | form | changes)

    def connect(self, asked=None, **choices):
        return self.redeem(self.consent(asked, **choices)["code"]).raise_for_status().json()

    def refresh(self, tokens, **changes):
        form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self.person.post("/token", data=self.identity | form | changes)

    def caller(self, tokens, path="/mcp"):
        caller = self.person.hub.client(tokens["access_token"])
        caller.mcp_path = path
        return caller
