"""Damaged messages from a client to the shim, and from a server to the bridge."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmwd.logs import read_log
from mmwd.mcp.bridge.events import EventReader
from mmwd.paths import StateFolder
from tests.daemon.bridge.servers import CHANGED, MODERN, ScriptedServer, done, tool
from tests.fuzz import samples
from tests.fuzz.mutation import as_json, examples, fuzz, mutated, sometimes_garbled, time_limit
from tests.rig.transcripts import Claude


def replies_to(shim, line):
    """What comes before the answer to a ping. A slow reply is then read with those to the next line."""
    shim.send(line)
    shim.send({"jsonrpc": "2.0", "id": "ping", "method": "ping"})
    replies = iter(shim.process.stdout.readline, b"")
    return list(itertools.takewhile(lambda reply: b'"id":"ping"' not in reply, replies))


def faults(machine):
    return {each.get("error") for each in read_log(StateFolder(machine.state).log) if each["level"] == "error"}


def test_a_clients_messages(strict_machine):
    Claude(strict_machine, session="good").user("a good walrus")
    strict_machine.sync()
    shim, daemon = strict_machine.shim().initialize(), strict_machine.daemon()

    def check(chance):
        line = sometimes_garbled(as_json(samples.damaged_request(samples.PERSON_TOOLS, chance)), chance)
        for reply in replies_to(shim, line):
            assert b'"code":-32603' not in reply, f"{reply[-150:]} near {line[:500]}"

    fuzz(check, 200)
    assert "good walrus" in strict_machine.shim().call("search", query="good walrus")
    assert (faults(strict_machine), strict_machine.daemon()) == (set(), daemon)


def test_nesting_that_can_just_be_read_is_answered(strict_machine):
    """An error quotes the version that was asked for, and so is nested more deeply than its request."""
    shim = strict_machine.shim()
    meta = MODERN | {"io.modelcontextprotocol/protocolVersion": "NESTED"}
    line = json.dumps(samples.request("tools/list", {"_meta": meta})).encode()
    with time_limit():
        for depth in range(950, 1000):
            shim.send(line.replace(b'"NESTED"', b"[" * depth + b"]" * depth))
            assert re.search(rb'"code":(-32022|-32700)', shim.process.stdout.readline()), depth


@pytest.mark.parametrize("location", ["//[x", "http://127.0.0.1:99999999/"])
def test_a_redirect_to_no_address_is_a_tool_error(strict_machine, cleanup, location):
    server = cleanup.enter_context(ScriptedServer())
    server.on_call(lambda http, _: http.reply(status=307, Location=location))
    assert "result" in strict_machine.shim(**server.env).request("tools/call", name="write", arguments={})


@pytest.mark.parametrize("is_modern", [False, True])
def test_a_servers_messages(strict_machine, cleanup, is_modern):
    server = cleanup.enter_context(ScriptedServer(is_modern=is_modern))
    server.tools = [tool("look", reads=True, where={"type": "string", "x-mcp-header": "Where"})]
    offer = {"capabilities": {"tools": {"listChanged": False}}, "instructions": "Be kind."}
    results = {
        "server/discover": {"supportedVersions": ["2026-07-28"] * is_modern, **offer},
        "initialize": {"protocolVersion": "2025-11-25", **offer},
        "tools/list": {"tools": server.tools, "nextCursor": ""},
        "tools/call": done({"id": 0}, resultType="complete", isError=False, _meta={"a": 1})["result"],
    }
    error = {"code": -32022, "message": "No.", "data": {"supported": ["2026-07-28"]}}
    shim = strict_machine.shim(**server.env, MMW_CALL_TIMEOUT="5").initialize()
    assert shim.call("look") == "done"

    def check(chance):
        method = chance.choice([*results, "tools/call"])

        def answer(http, message):
            outcome = {"error": error} if chance.random() < 0.2 else {"result": results[method]}
            body = sometimes_garbled(
                as_json(mutated({"jsonrpc": "2.0", "id": message["id"], **outcome}, chance)), chance
            )
            if chance.random() < 0.5:
                return http.reply(body, Mcp_Session_Id=server.session)
            aside = as_json(mutated(chance.choice([CHANGED, {"jsonrpc": "2.0", "id": 0, "method": "ping"}]), chance))
            return http.stream(b"data: %b\n\n" % aside, b"event: message\r\ndata: %b\r\n\r\n" % body)

        server.faults = {method: [answer]}
        if method != "tools/call":  # As if the session were lost, so that the bridge begins again.
            server.on_call(lambda http, _: http.reply(status=404))
        call = samples.request("tools/call", {"name": "look", "arguments": mutated({"where": "here"}, chance)})
        shim.send(as_json(call))
        while b'"id":1,' not in (reply := shim.process.stdout.readline())[:30] and b'"id":null' not in reply[:30]:
            assert reply
        assert b"failed: " not in reply[:100], reply[:300]

    fuzz(check, 40)
    server.faults = {}
    assert strict_machine.shim(**server.env, MMW_HEADERS="X-Fresh: 1").call("look") == "done"
    assert faults(strict_machine) == set()


@given(
    st.lists(st.sampled_from([b"data:", b"id: ", b"retry: ", b"\r", b"\n", b"\r\n", b":", b"9" * 9, b"\xff", b"\0"])),
    st.integers(1, 9),
)
@settings(max_examples=examples(50))
def test_an_event_is_read_after_any_noise_and_however_it_is_cut(noise, size):
    data = b"".join(noise) + b"\n\n\ndata: [1,\r\ndata: 2]\r\r"
    reader = EventReader()
    events = [event for start in range(0, len(data), size) for event in reader.feed(data[start : start + size])]
    assert (events, json.loads(events[-1])) == (list(EventReader().feed(data)), [1, 2])
