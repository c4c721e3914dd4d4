"""The hub's CPU for a tool call beside the official SDK's server, and the time from add to searchable.

    python -m tests.bench.hub

The SDK's server runs the very same tool functions over a copy of the same memory. It checks no key and writes
no log, while the hub does both.
"""

import asyncio
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.bench.crowd import Connection, Front
from tests.bench.measuring import bound, compare, seconds
from tests.rig.hub import Hub
from tests.rig.machine import eventually

NOTES, CALLS, ROUNDS, ADDS = 100, 1600, 5, 200


def serve_with_sdk(folder, port):
    from mcp.server.mcpserver import MCPServer

    from mmwd.hub.db.storage import Storage
    from mmwd.mcp.tools import TOOLS, Context
    from mmwd.memory.memory import Memory
    from mmwd.memory.store.notes import Provenance

    storage = Storage(Path(folder))
    account = storage.accounts.named("dev").id
    memory = Memory(storage.store(account), None)
    memory.catch_up()
    context = Context(memory, None, frozenset(), Provenance())
    server = MCPServer("peer", log_level="WARNING")

    @server.tool(structured_output=False)
    def search(query: str) -> str:
        return TOOLS["search"].run(context, TOOLS["search"].arguments(query=query))

    @server.tool(structured_output=False)
    def read(id: str) -> str:
        return TOOLS["read"].run(context, TOOLS["read"].arguments(id=id))

    server.run("streamable-http", host="127.0.0.1", port=int(port), json_response=True, stateless_http=True)


def cpu_used_ms(pid):
    return 1000 * sum(psutil.Process(pid).cpu_times()[:2])


def cpu_ms(port, pid, key, connections, tool, arguments):
    async def call_in_turn():
        connection = Connection(Front([port]), key)
        for _ in range(CALLS // connections):
            assert "walrus7 " in await connection.tool(tool, **arguments)
        connection.close()

    async def call_together():
        await asyncio.gather(*(call_in_turn() for _ in range(connections)))

    before = cpu_used_ms(pid)
    asyncio.run(call_together())
    return (cpu_used_ms(pid) - before) / CALLS


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def compare_cpu(hub, scratch, stack):
    ours = hub.client()
    saved = [ours.text("remember", content=f"The walrus{n} cache lasts {n} seconds.") for n in range(NOTES)]
    ours.text("search", query="walrus7")
    shutil.copytree(hub.data, scratch / "copy")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "tests.bench.hub", scratch / "copy", str(port)]
    peer = stack.enter_context(subprocess.Popen(command, env=hub.machine.env))
    stack.callback(peer.kill)
    eventually(lambda: is_listening(port), 120)
    sides = (hub.port, hub.process.pid), (port, peer.pid)
    for tool, arguments in {"read": {"id": re.search(r"n-\w+", saved[7])[0]}, "search": {"query": "walrus7"}}.items():
        for connections in (32, 1):
            rounds = [[cpu_ms(*side, hub.key, connections, tool, arguments) for side in sides] for _ in range(ROUNDS)]
            medians = map(statistics.median, zip(*rounds, strict=True))
            compare(f"CPU of tools/call {tool}, {connections} at once, ms", *medians, goal=2)


def time_adding(hub):
    app = hub.client(hub.add_key("shop", "--service"), "ann")
    app.add(*({"text": f"I fed walrus number {n} yesterday.", "session": f"s{n // 20}"} for n in range(500)))

    def add_and_find(word):
        app.ask("add", items=[{"text": f"I saw {word} today.", "session": "now"}])
        assert word in app.ask("search", query=word)["hits"][0]["text"]

    add_and_find("warmth")
    before = cpu_used_ms(hub.process.pid)
    times = [1000 * seconds(lambda n=n: add_and_find(f"heron{n}")) for n in range(ADDS)]
    bound("add, then found by search: median, ms", statistics.median(times), 50)
    bound("add, then found by search: 95th percentile, ms", statistics.quantiles(times, n=20)[-1], 50)
    print(f"the hub's CPU for each, with the reader's: {(cpu_used_ms(hub.process.pid) - before) / ADDS:.1f} ms")


def main():
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hub = stack.enter_context(Hub(scratch / "hub")).start("--user-rate", "0", "--account-rate", "100000")
        print(f"{'':<46}{'mmw-hub':>10}{'SDK':>12}")
        compare_cpu(hub, scratch, stack)
        time_adding(hub)


if __name__ == "__main__":
    serve_with_sdk(*sys.argv[1:]) if sys.argv[1:] else main()
