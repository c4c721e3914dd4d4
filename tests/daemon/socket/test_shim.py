import fcntl
import json
import os
import signal
import subprocess
import sys
import termios
import threading

import anyio
import psutil
import pytest

from tests.rig.machine import BIN, eventually, is_alive
from tests.rig.transcripts import Claude

MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


@pytest.mark.parametrize("mode", ["auto", "legacy", "2026-07-28"])
def test_the_official_sdk_searches_and_reads_in_either_era(machine, mode):
    import mcp

    session = Claude(machine).user("where is the tortoise").assistant("under the hedge")
    machine.sync()

    async def converse():
        server = mcp.StdioServerParameters(command=str(BIN / "mmw-agent"), env=machine.env, cwd=machine.project())
        async with mcp.Client(server, mode=mode) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            found = await client.call_tool("search", {"query": "tortoise"})
            page = await client.call_tool("read", {"id": session.id[:8]})
            return names, found.content[0].text, page.content[0].text

    names, found, page = anyio.run(converse)
    assert {"search", "read", "mmw_sync_status"} <= set(names)
    assert session.id in found
    assert "under the hedge" in page


def test_versions_are_negotiated(machine):
    for asked, given in [("2024-11-05",) * 2, ("2025-06-18",) * 2, ("1999-01-01", "2025-11-25")]:
        assert machine.shim().initialize(asked).greeting["protocolVersion"] == given
    shim = machine.shim()
    assert shim.request("server/discover", _meta=MODERN)["result"]["resultType"] == "complete"
    assert shim.request("ping", _meta=MODERN)["error"]["code"] == -32601
    future = MODERN | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    assert shim.request("tools/list", _meta=future)["error"]["code"] == -32022


def test_every_bad_message_gets_its_error_and_the_shim_goes_on(machine):
    shim = machine.shim().initialize("2025-03-26")
    for message, code in [
        (b"{not json", -32700),
        (b"[" * 100_000, -32700),
        (b'"text"', -32600),
        (b"[]", -32600),
        (b'{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600),
        (b'{"pad":"' + b"x" * 5_000_000 + b'"}', -32600),
        ({"jsonrpc": "2.0", "id": 1, "method": "nope"}, -32601),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "nope"}}, -32602),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search"}}, -32602),
    ]:
        shim.send(message)
        assert shim.receive()["error"]["code"] == code
    shim.send([{"jsonrpc": "2.0", "id": n, "method": "ping"} for n in (1, 2)])
    assert [reply["id"] for reply in shim.receive()] == [1, 2]
    assert shim.call("search", query="cut emoji \ud83d").startswith("No hits")
    assert "limit" in machine.shim().initialize().call("search", query="x", limit=51, is_error=True)


def test_a_model_reads_only_its_own_project(machine):
    own, other = Claude(machine).user("shared word"), Claude(machine, machine.project("payroll")).user("shared word")
    machine.sync()
    [hit] = machine.hits("shared", "--project", "payroll")
    shim = machine.shim()
    assert own.id in shim.call("search", query="shared")
    assert other.id not in shim.call("search", query="shared")
    for tool, arguments in (("search", {"query": "shared"}), ("recent", {})):
        assert other.id not in shim.call(tool, project="payroll", **arguments)
    for wanted in (other.id, hit["id"]):
        assert "There is no" in shim.call("read", id=wanted, is_error=True)
    assert other.id in machine.shim(MMW_SCOPE=" All ").call("search", query="shared")
    assert "MMW_SCOPE" in machine.shim(MMW_SCOPE="wide").call("search", query="shared", is_error=True)


def test_a_restart_is_unseen_and_keeps_the_handshake(machine):
    shim = machine.shim().initialize("2025-06-18")
    for end in (lambda: machine.ctl("stop"), machine.kill):
        end()
        assert shim.request("tools/call", name="search", arguments={})["error"]["code"] == -32602


def test_a_call_in_flight_when_the_daemon_dies_gets_an_error(machine):
    shim = machine.shim().initialize()
    shim.tools()
    daemon = machine.daemon()
    daemon.suspend()
    written = psutil.Process(shim.process.pid).io_counters().read_chars
    shim.send({"jsonrpc": "2.0", "id": "lost", "method": "tools/list"})
    eventually(lambda: psutil.Process(shim.process.pid).io_counters().read_chars > written)
    daemon.kill()
    reply = shim.receive()
    assert (reply["id"], reply["error"]["code"]) == ("lost", -32603)
    assert "search" in shim.tools()


def test_the_shim_answers_what_it_was_sent_and_exits_at_the_end_of_input(machine):
    done = machine.run("mmw-agent", stdin=b'{"jsonrpc":"2.0","id":7,"method":"ping"}')
    assert (done.returncode, json.loads(done.stdout)) == (0, {"jsonrpc": "2.0", "id": 7, "result": {}})


def bytes_waiting(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


@pytest.mark.parametrize("unread", [0, 100])
def test_the_shim_exits_when_its_parent_dies_with_the_pipes_still_open(machine, unread):
    parent = subprocess.Popen(
        ["sh", "-c", "mmw-agent; true"], env=machine.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    parent.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n' * (1 + unread))
    parent.stdin.flush()
    parent.stdout.readline()
    eventually(lambda: not unread or bytes_waiting(parent.stdout) > 30_000)
    [shim] = psutil.Process(parent.pid).children()
    os.kill(parent.pid, signal.SIGKILL)
    parent.wait()
    eventually(lambda: not is_alive(shim))


def test_a_client_that_reads_late_is_held_back_and_then_gets_every_reply(machine):
    shim = machine.shim().initialize()
    small = [{"jsonrpc": "2.0", "id": n, "method": "tools/list"} for n in range(300)]
    large = [{"jsonrpc": "2.0", "id": 300 + n, "method": "ping", "params": {"x": "x" * 4_000_000}} for n in range(4)]
    sending = threading.Thread(target=shim.send, args=["\n".join(map(json.dumps, small + large)).encode()])
    sending.start()
    assert machine.status()["health"] == "ok"
    assert sorted(reply["id"] for _ in range(304) if "result" in (reply := shim.receive())) == list(range(304))
    sending.join()


def test_shims_that_start_together_share_one_daemon(machine):
    shims = [machine.shim() for _ in range(6)]
    for shim in shims:
        shim.send({"jsonrpc": "2.0", "id": 0, "method": "ping"})
    assert [shim.receive()["result"] for shim in shims] == [{}] * 6
    assert len({json.loads(shim.call("mmw_sync_status"))["pid"] for shim in shims}) == 1


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"MMW_ENDPOINT": "https://hub.example"}, "MMW_API_KEY is not set"),
        ({"MMW_ENDPOINT": "https://hub.example", "MMW_API_KEY": " "}, "empty"),
        ({"MMW_ENDPOINT": "https://hub.example", "MMW_API_KEY": "${MMW_API_KEY}"}, "unexpanded"),
        ({"MMW_API_KEY": "mmw_x"}, "MMW_ENDPOINT"),
    ],
)
def test_half_a_credential_ends_the_shim_at_once(machine, variables, named):
    done = machine.run("mmw-agent", **variables)
    assert (done.returncode, done.stdout, named in done.stderr) == (1, "", True)


def test_the_shim_loads_nothing_but_the_standard_library(machine):
    listing = "import sys; old = set(sys.modules); import mmwd.shim; print(*set(sys.modules) - old)"
    loaded = {name.partition(".")[0] for name in machine.run(sys.executable, "-c", listing).stdout.split()}
    assert loaded - sys.stdlib_module_names == {"mmwd"}
