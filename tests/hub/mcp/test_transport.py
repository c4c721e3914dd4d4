"""The wire of /mcp."""

import anyio
import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from mmwd.mcp.protocol import LEGACY_VERSIONS, META

pytestmark = pytest.mark.both_databases

MODERN = {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": {}}


def failure(response):
    return response.status_code, response.json()["error"]["code"]


def test_the_sdk_saves_and_finds_in_every_mode(hub):
    async def use(mode):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {hub.key}"}, trust_env=False) as http,
            mcp.Client(streamable_http_client(f"{hub.url}/mcp", http_client=http), mode=mode) as client,
        ):
            assert "search" in [tool.name for tool in (await client.list_tools()).tools]
            await client.call_tool("remember", {"content": f"The walrus speaks {mode}."})
            return (await client.call_tool("search", {"query": "walrus"})).content[0].text

    for mode in ("auto", "legacy", "2026-07-28"):
        assert f"speaks {mode}" in anyio.run(use, mode)


def test_legacy_messages_get_their_statuses_and_codes(hub):
    client = hub.client()
    for version in LEGACY_VERSIONS:
        assert client.rpc("initialize", protocolVersion=version).json()["result"]["protocolVersion"] == version
    assert failure(client.post("/mcp", content=b"{")) == (400, -32700)
    assert failure(client.post("/mcp", content=b"[" * 100_000)) == (400, -32700)
    assert failure(client.post("/mcp", json={"id": 1})) == (400, -32600)
    assert failure(client.rpc("resources/list")) == (200, -32601)
    assert failure(client.call("nothing")) == failure(client.call("search", limit=51)) == (200, -32602)
    latest = client.rpc("tools/call", {"MCP-Protocol-Version": "2025-11-25"}, name="search")
    assert latest.json()["result"]["isError"]
    notified = client.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (notified.status_code, notified.content) == (202, b"")
    batch = client.post("/mcp", json=[{"jsonrpc": "2.0", "id": number, "method": "ping"} for number in (1, 2)])
    assert [reply["id"] for reply in batch.json()] == [1, 2]
    unknown = client.rpc("ping", {"MCP-Protocol-Version": "1999-01-01"})
    assert (unknown.status_code, unknown.json()["detail"]) == (
        400,
        "MCP-Protocol-Version '1999-01-01' is not spoken here",
    )
    assert client.post("/mcp", content=b" " * (2 << 20)).status_code == 413


def test_modern_headers_must_agree_with_the_body(hub):
    def send(method, meta=MODERN, params=None, **headers):
        stated = {"MCP-Protocol-Version": meta.get(f"{META}protocolVersion", "2026-07-28"), "Mcp-Method": method}
        return client.rpc(method, stated | headers, _meta=meta, **params or {})

    client, call = hub.client(), {"name": "recent"}
    assert send("tools/call", params=call, **{"Mcp-Name": "=?base64?cmVjZW50?="}).json()["result"]["resultType"]
    assert failure(send("tools/call", params=call)) == (400, -32020)
    assert failure(send("tools/list", **{"Mcp-Method": "ping"})) == (400, -32020)
    assert failure(send("tools/list", {})) == (400, -32602)
    assert failure(send("tools/list", MODERN | {f"{META}protocolVersion": "2099-01-01"})) == (400, -32022)
    assert failure(send("ping")) == failure(send("initialize")) == (404, -32601)


@pytest.mark.parametrize(("options", "user"), [((), None), (("--service",), "ann")])
def test_callers_are_checked_before_any_tool(hub, options, user):
    client, stranger = hub.client(hub.add_key("dev", *options), user), hub.client("mmw_wrong", user)
    refused = stranger.rpc("ping")
    assert (refused.status_code, refused.json()["detail"]) == (401, "a bearer this service issued is required")
    metadata = f"{hub.url}/.well-known/oauth-protected-resource{client.mcp_path}"
    assert refused.headers["WWW-Authenticate"].startswith(f'Bearer resource_metadata="{metadata}"')
    foreign = client.rpc("ping", {"Origin": "https://elsewhere.example"})
    assert (foreign.status_code, foreign.json()["detail"]) == (403, "a request from another origin")
    assert client.rpc("ping", {"Origin": hub.url}).status_code == 200
    assert client.get(client.mcp_path).status_code == client.delete(client.mcp_path).status_code == 405
    reader = hub.client(hub.add_key("dev", "--read-only", *options), user)
    all_tools, reading_tools = (each.rpc("tools/list").json()["result"]["tools"] for each in (client, reader))
    assert reading_tools == [tool for tool in all_tools if tool["annotations"]["readOnlyHint"]] != all_tools
    denied = reader.call("memory_add" if user else "remember")
    assert denied.status_code == 403
    assert 'error="insufficient_scope"' in denied.headers["WWW-Authenticate"]
