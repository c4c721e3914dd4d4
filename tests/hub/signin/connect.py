"""Take a real OAuth client through its whole life. test_clients.py runs this where there is only loopback."""

import json
import queue
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import anyio
import pytest

from tests.hub.signin.people import PASSWORD, Person
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually
from tests.rig.mcp_client import McpClient
from tests.rig.page import chromium


def allow(address, access):
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        page.goto(address)
        page.fill("[name=name]", "dev")
        page.fill("[name=password]", PASSWORD)
        page.click("button.primary")
        page.get_by_label(access).check()
        with page.expect_response(lambda response: "code=" in response.url):
            page.click("button[value=allow]")


def await_expiry(hub, token, path):
    caller = hub.client(token)
    caller.mcp_path = path
    eventually(lambda: caller.rpc("tools/list").status_code == 401)


def revoke(hub):
    (app,) = json.loads(hub.admin("app", "list", "dev", "--json"))["apps"]
    hub.admin("app", "revoke", "dev", app["id"])


class Kept:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def official_sdk(hub):
    import httpx2
    from mcp import Client
    from mcp.client.auth import OAuthClientProvider
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

    answers, sign_ins, kept, url = queue.Queue(), [], Kept(), f"{hub.url}/v1/mcp"

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self):
            answers.put(dict(parse_qsl(urlsplit(self.path).query)))
            self.send_response(200)
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Callback)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    async def open_browser(address):
        sign_ins.append(address)
        if len(sign_ins) > 1:
            raise PermissionError
        await anyio.to_thread.run_sync(allow, address, "Read and save")

    async def answer():
        return AuthorizationCodeResult(**answers.get(timeout=60))

    metadata = OAuthClientMetadata(client_name="SDK", redirect_uris=[f"http://127.0.0.1:{server.server_port}/done"])
    auth = OAuthClientProvider(url, metadata, kept, open_browser, answer)
    async with httpx2.AsyncClient(auth=auth, timeout=60) as http:
        async with Client(streamable_http_client(url, http_client=http)) as client:
            await client.call_tool("memory_add", {"items": [{"text": "The walrus sleeps."}]})
            first = kept.tokens
            await_expiry(hub, first.access_token, "/v1/mcp")
            assert "walrus sleeps" in (await client.call_tool("memory_search", {"query": "walrus"})).content[0].text
            assert kept.tokens.refresh_token != first.refresh_token
            assert len(sign_ins) == 1
        revoke(hub)
        with pytest.raises(PermissionError):
            await http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})


def mcp_remote(hub, machine, command):
    """Its browser is a script that notes the address."""
    opened, script = machine.home / "opened", machine.home / "browser"
    script.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    script.chmod(0o700)
    opened.touch()

    def tokens():
        return json.loads(next(machine.home.glob(".mcp-auth/*/*_tokens.json")).read_text())

    hub.client().text("remember", content="The walrus sleeps.")
    env = machine.env | {"BROWSER": str(script)}
    with (
        ThreadPoolExecutor() as pool,
        McpClient([*command, f"{hub.url}/mcp", "--host", "127.0.0.1"], env, machine.home) as client,
    ):
        greeted = pool.submit(client.initialize)
        eventually(opened.read_text, 60)
        allow(opened.read_text().strip(), "Read only")
        assert {"search", "remember"} & greeted.result(60).tools().keys() == {"search"}
        first = tokens()
        await_expiry(hub, first["access_token"], "/mcp")
        assert "walrus sleeps" in client.call("search", query="walrus")
        assert tokens()["refresh_token"] != first["refresh_token"]
        assert len(opened.read_text().split()) == 1
        revoke(hub)
        refused = pool.submit(client.request, "tools/list")
        eventually(lambda: refused.done() or len(opened.read_text().split()) > 1, 60)
        assert not refused.done() or "error" in refused.result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Hub(Path(home, "hub")) as hub, Machine(Path(home, "laptop")) as machine:
        with Person(hub.start("--access-token-seconds", "4"), "dev") as person:
            person.join()
        if sys.argv[1:]:
            mcp_remote(hub, machine, sys.argv[1:])
        else:
            anyio.run(official_sdk, hub)
