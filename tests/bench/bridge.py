"""The bridge beside mcp-remote: start-up, added latency and memory per client, against one SDK 1.x server.

    npm install --prefix DIR mcp-remote@0.18.3
    MMWD_TEST_MCP1_PYTHON=... python -m tests.bench.bridge DIR/node_modules/.bin/mcp-remote

It moves itself into a network namespace that has only loopback.
"""

import contextlib
import http.client
import json
import os
import random
import statistics
import sys
import tempfile
import time

import psutil

from tests.daemon.bridge.servers import ONLY_LOOPBACK, SdkServer
from tests.rig.machine import Machine, eventually
from tests.rig.mcp_client import McpClient

CLIENTS, CALLS = 5, 1000


class Direct:
    """The same call with no bridge between."""

    def __init__(self, port):
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def call(self, name, **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        self._connection.request("POST", "/mcp", json.dumps(message), headers | {"Authorization": "Bearer right"})
        return json.load(self._connection.getresponse())["result"]["content"][0]["text"]


def timed(action):
    started = time.perf_counter()
    result = action()
    return 1000 * (time.perf_counter() - started), result


def ready(client):
    assert "echo" in client.initialize().tools()
    return client


def memory(process):
    return process.memory_info().rss / 2**20


def report(what, ours, theirs, goal):
    verdict = "met" if theirs / ours >= goal else "MISSED"
    print(f"{what:<34}{ours:>9.2f}{theirs:>12.2f}{theirs / ours:>8.1f}x   goal {goal}x {verdict}")


def measure(program, machine, server, stack):
    url = f"{server.env['MMW_ENDPOINT']}/mcp"
    command = [program, url, "--transport", "http-only", "--silent", "--header", "Authorization: Bearer right"]
    env = machine.env | {"PATH": os.environ["PATH"]}
    starters = {
        "mmwd": lambda: machine.shim(**server.env),
        "peer": lambda: stack.enter_context(McpClient(command, env, machine.home)),
    }
    eventually(lambda: "echo" in starters["mmwd"]().tools())
    ready(starters["peer"]())
    cold = []
    for _ in range(3):
        machine.ctl("stop")
        cold.append(timed(lambda: ready(starters["mmwd"]()))[0])

    starts, clients = {name: [] for name in starters}, {}
    machine.sync()  # The daemon has loaded all that it needs.
    daemon_before = memory(machine.daemon())
    for _ in range(CLIENTS):
        for name, start in starters.items():
            elapsed, clients[name] = timed(lambda start=start: ready(start()))
            starts[name].append(elapsed)
    daemon_share = max(0, memory(machine.daemon()) - daemon_before) / CLIENTS
    sizes = {name: memory(psutil.Process(client.process.pid)) for name, client in clients.items()}

    clients["direct"] = Direct(server.port)
    times = {name: [] for name in clients}
    for number in range(CALLS):
        for name, client in random.sample(list(clients.items()), len(clients)):
            time.sleep(0.002)  # The server is still tidying up after the last call.
            elapsed, echoed = timed(lambda client=client, text=f"call {number}": client.call("echo", text=text))
            assert echoed == f"call {number}"
            times[name].append(elapsed)
    call, start = ({name: statistics.median(each) for name, each in kind.items()} for kind in (times, starts))

    print(f"{'':<34}{'mmwd':>9}{'mcp-remote':>12}")
    report("start to listed tools, ms", start["mmwd"], start["peer"], 10)
    report("the same with no daemon yet, ms", statistics.median(cold), start["peer"], 10)
    report("added to a call, ms", call["mmwd"] - call["direct"], call["peer"] - call["direct"], 1)
    report("RSS for each more client, MiB", sizes["mmwd"] + daemon_share, sizes["peer"], 5)
    print(f"direct call {call['direct']:.2f} ms; the one daemon {memory(machine.daemon()):.0f} MiB")
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def main():
    if "--isolated" not in sys.argv:
        os.execvp("unshare", [*ONLY_LOOPBACK, *sys.orig_argv, "--isolated"])
    with contextlib.ExitStack() as stack:
        machine = stack.enter_context(Machine(stack.enter_context(tempfile.TemporaryDirectory())))
        measure(os.path.abspath(sys.argv[1]), machine, stack.enter_context(SdkServer(1, "json", "stateless")), stack)


if __name__ == "__main__":
    main()
