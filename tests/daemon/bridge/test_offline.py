import json
import socket

from tests.daemon.bridge.servers import CHANGED, MODERN, tool
from tests.rig.machine import eventually, traces

OFFLINE = "MMW (offline, local agent)"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


def listen(shim, name):
    params = {"notifications": {"toolsListChanged": True, "promptsListChanged": True}, "_meta": MODERN}
    shim.send({"jsonrpc": "2.0", "id": name, "method": "subscriptions/listen", "params": params})
    first = shim.receive()
    assert first["method"] == "notifications/subscriptions/acknowledged"
    assert first["params"] == {"notifications": {"toolsListChanged": True}, "_meta": {SUBSCRIPTION: name}}


def test_clients_of_both_eras_start_with_the_server_down_and_hear_when_it_is_back(machine, server):
    server.key = server.env["MMW_API_KEY"] = key = "key-that-is-never-stored"
    env = dict(server.env)
    assert machine.shim(**env).call("write") == "done"
    machine.ctl("stop")
    assert server.ended == ["first"]
    server.stop()

    legacy, modern = machine.shim(**env).initialize(), machine.shim(**env)
    assert legacy.greeting["serverInfo"]["name"] == OFFLINE
    assert legacy.greeting["capabilities"]["tools"]["listChanged"]
    assert modern.request("server/discover", _meta=MODERN)["result"]["capabilities"]["tools"]["listChanged"]
    assert {"write", "search"} <= set(legacy.tools())
    answer = legacy.call("write", is_error=True)
    assert (answer.startswith("MMW server unreachable: "), "may or may not" in answer) == (True, False)
    assert legacy.call("remember", content="kept here").startswith("Saved")
    listen(modern, "dropped")
    listen(modern, "kept")
    modern.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "dropped"}})
    modern.request("tools/list", _meta=MODERN)

    machine.ctl("stop")  # The handshake and the subscriptions outlast the daemon.
    legacy.tools()
    modern.request("tools/list", _meta=MODERN)
    server.tools.append(tool("newer"))
    server.start()
    assert legacy.receive()["method"] == CHANGED["method"]
    assert modern.receive() == CHANGED | {"params": {"_meta": {SUBSCRIPTION: "kept"}}}
    assert legacy.call("newer") == "done"
    assert traces(machine.state, key) == []


def test_a_server_that_never_answers_does_not_keep_the_client_from_starting(machine):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        shim = machine.shim(MMW_ENDPOINT=f"http://127.0.0.1:{mute.getsockname()[1]}", MMW_API_KEY="key").initialize()
        assert shim.greeting["serverInfo"]["name"] == OFFLINE
        assert shim.call("search", query="x").startswith("No hits")


def test_a_damaged_list_on_disk_is_replaced(machine, server):
    machine.shim(**server.env).call("write")
    machine.ctl("stop")
    [kept] = (machine.state / "cache/bridge").iterdir()
    kept.write_text('{"tools": 1')
    eventually(lambda: "write" in machine.shim(**server.env).tools())
    eventually(lambda: kept.read_text().endswith("}\n"))
    assert "write" in json.loads(kept.read_text())["tools"]
