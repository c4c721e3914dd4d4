import json

import anyio
import pytest

from tests.daemon.bridge.servers import SdkServer
from tests.rig.machine import BIN, eventually


@pytest.mark.parametrize(
    ("major", "style", "state", "version"),
    [
        (1, "sse", "stateful", "2025-11-25"),
        (1, "json", "stateless", "2025-11-25"),
        (2, "sse", "stateful", "2026-07-28"),
    ],
)
def test_an_sdk_server_is_served_beside_the_local_tools_and_may_restart(bridge_to, major, style, state, version):
    server = SdkServer(major, style, state)
    with server:
        shim = bridge_to(server, MMW_HEADERS="x-twin-account :  anna \r\n\r\n").initialize()
        eventually(lambda: "echo" in shim.tools())
        assert {"search", "local_search", "read", "mmw_sync_status"} <= set(shim.tools())
        assert shim.call("echo", text="привет\n\u2028") == "привет\n\u2028"
        assert shim.call("search", query="x") == "upstream found x"
        assert shim.call("local_search", query="x").startswith("No hits")
        assert "fail" in shim.call("fail", is_error=True)
        assert shim.request("tools/call", name="nope")["error"]["code"] == -32602
        assert "resultType" not in shim.request("tools/call", name="echo", arguments={"text": ""})["result"]
        headers = json.loads(shim.call("about"))["headers"]
        assert (headers["x-twin-account"], headers["mcp-protocol-version"]) == ("anna", version)
        assert ("mcp-session-id" in headers) == ((major, state) == (1, "stateful"))
    assert shim.call("echo", text="x", is_error=True).startswith("MMW server unreachable: ")
    with server:
        assert shim.call("echo", text="again") == "again"


@pytest.mark.parametrize("major", [1, 2])
def test_sdk_clients_of_either_era_reach_it_and_status_checks_its_key(machine, cleanup, major):
    import mcp

    server = cleanup.enter_context(SdkServer(major))
    for code in (3, 0):  # With no daemon, and with one.
        assert machine.status(code, **server.env)["last_cycle"]["state"] == "unsupported"
        refused = machine.ctl("status", code=1, **server.env | {"MMW_API_KEY": "wrong"})
        assert "ServerError: 401" in refused.stderr
        eventually(lambda: "echo" in machine.shim(**server.env).tools())

    async def converse(mode):
        shim = mcp.StdioServerParameters(command=str(BIN / "mmw-agent"), env=machine.env | server.env)
        async with mcp.Client(shim, mode=mode) as client:
            names = {tool.name for tool in (await client.list_tools()).tools}
            return names, (await client.call_tool("echo", {"text": mode})).structured_content

    for mode in ("auto", "legacy", "2026-07-28"):
        names, echoed = anyio.run(converse, mode)
        assert ({"echo", "local_search"} <= names, echoed) == (True, {"result": mode})
    greeting = machine.shim(**server.env).initialize().greeting
    assert (greeting["serverInfo"]["name"], greeting["instructions"][:14]) == ("mmwd", "Echoes things.")
