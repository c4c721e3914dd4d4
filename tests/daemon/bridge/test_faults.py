import base64
import gzip
import itertools
import json
import random

import pytest

from mmwd.mcp.bridge.events import EventReader
from tests.daemon.bridge.servers import CHANGED, MODERN, ScriptedServer, done, event, tool
from tests.rig.machine import eventually

either_era = pytest.mark.parametrize("is_modern", [False, True])
LOST_ANSWERS = {
    "hang_up": lambda http, _: http.hang_up(),
    "gateway": lambda http, _: http.reply(b"<html>", 502),
    "stream_ends": lambda http, message: http.stream(event(done(message))[:-9]),
    "not_http": lambda http, _: (http.wfile.write(b"SSH-2.0\r\n"), http.hang_up()),
    "bad_chunk": lambda http, _: http.trickle(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"zz\r\n"),
    "compressed": lambda http, _: http.reply(gzip.compress(b"{}"), Content_Encoding="gzip"),
    "cut_body": lambda http, _: (http.reply(b"{", Content_Length=99), http.hang_up()),
}


@pytest.mark.parametrize("fault", LOST_ANSWERS)
def test_a_lost_answer_repeats_a_read_but_never_a_write(bridge_to, server, fault):
    shim = bridge_to(server)
    server.on_call(LOST_ANSWERS[fault])
    answer = shim.call("write", is_error=True)
    assert answer.startswith("MMW server unreachable: ")
    assert "may or may not have been done" in answer
    assert len(server.got("tools/call")) == 1
    server.on_call(LOST_ANSWERS[fault])
    assert shim.call("look") == "done"
    assert len(server.got("tools/call")) == 3


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (b"<html>", 200, "no usable MCP reply"),
        (b"[" * 100_000, 200, "no usable MCP reply"),
        (b'{"jsonrpc":"2.0","id":"other","result":{}}', 200, "no usable MCP reply"),
        (b"", 202, "no usable MCP reply"),
        (b"", 500, "may or may not"),
        (b"", 429, "MMW server unreachable: "),
        (b'{"detail":"[MMW Notice]: account is suspended"}', 402, "[MMW Notice]: account is suspended"),
        (b"", 401, "MMW rejected the API key"),
        (b"", 403, "MMW rejected the API key"),
        (b" " * (17 << 20), 200, "more than 16 MiB"),
    ],
    ids=range(10),
)
def test_an_odd_answer_becomes_a_tool_error_and_the_next_call_works(bridge_to, server, body, status, said):
    shim = bridge_to(server)
    server.on_call(lambda http, _: http.reply(body, status))
    assert said in shim.call("write", is_error=True)
    assert (shim.call("write"), len(server.got("tools/call"))) == ("done", 2)


@pytest.mark.parametrize(
    ("head", "said"),
    [
        (b"500 Bad\xff\x1b day", "500 (Bad day)"),
        (b"307 Moved\r\nLocation: /else\x7fwhere", "/elsewhere. Set MMW_ENDPOINT"),
        (b"401 Not the-whole-key", "rejected the API key (Not …)"),
    ],
    ids=range(3),
)
def test_a_servers_words_are_shown_without_odd_bytes_or_the_key(bridge_to, server, head, said):
    server.key = "the-whole-key"
    server.on_call(lambda http, _: http.wfile.write(b"HTTP/1.1 %b\r\nContent-Length: 0\r\n\r\n" % head))
    assert said in bridge_to(server, MMW_API_KEY=server.key).call("write", is_error=True)
    assert server.got("tools/call")[0][1]["Accept-Encoding"] == "identity"


def test_a_servers_own_error_is_passed_on_and_not_tried_again(bridge_to, server):
    server.is_modern, error = True, {"code": -32602, "message": "bad width", "data": [1]}
    server.on_call(lambda http, message: http.reply({"jsonrpc": "2.0", "id": message["id"], "error": error}, 400))
    assert bridge_to(server).request("tools/call", name="write")["error"] == error
    assert server.ran == []


@either_era
def test_a_hanging_call_holds_up_no_other_and_ends_by_cancel_or_timeout(bridge_to, server, is_modern):
    server.is_modern = is_modern
    shim = bridge_to(server)
    server.on_call(*[lambda http, _: http.hang()] * 2)
    shim.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": {"name": "write"}})
    [(sent, _)] = eventually(lambda: server.got("tools/call"))
    assert shim.call("search", query="x").startswith("No hits")
    shim.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}})
    eventually(lambda: server.hang_ups)
    if not is_modern:
        [(cancel, _)] = eventually(lambda: server.got("notifications/cancelled"))
        assert cancel["params"]["requestId"] == sent["id"]
    answer = bridge_to(server, MMW_CALL_TIMEOUT="0.5").call("write", is_error=True)
    assert ("MMW_CALL_TIMEOUT" in answer, "may or may not" in answer) == (True, True)
    assert shim.request("ping")["result"] == {}  # No reply to the cancelled call came first.


def test_a_lost_session_or_another_era_is_met_with_a_new_handshake(bridge_to, server):
    shim = bridge_to(server)
    for count, change in enumerate([{}, {"session": "second"}, {"is_modern": True}, {"is_modern": False}], 1):
        vars(server).update(change)
        assert (shim.call("write"), len(server.ran)) == ("done", count)


def test_a_stream_may_ask_questions_and_break_off_and_resume(bridge_to, server):
    def ask_then_break(http, message):
        server.resumable["7"] = event(done(message, "resumed"))
        questions = [{"jsonrpc": "2.0", "id": message["id"], "method": name} for name in ("ping", "roots/list")]
        http.stream(b": hello\r\n\r\nid: 7\r\nretry: 10\r\ndata:\r\n\r\n", *map(event, questions))

    server.on_call(ask_then_break)
    assert bridge_to(server).call("write") == "resumed"
    assert (server.replies.get()["result"], server.replies.get()["error"]["code"]) == ({}, -32601)
    assert len(server.got("tools/call")) == 1


def test_a_stream_left_open_after_the_answer_is_not_waited_for(bridge_to, server):
    server.on_call(lambda http, message: (http.stream(event(done(message))), http.hang()))
    assert bridge_to(server).call("write") == "done"


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_events_are_the_same_however_they_are_cut(ending):
    stream = b"\xef\xbb\xbfdata: a\ndata:b\n\n: note\n\nid: 1\ndata:\n\nevent: message\ndata: c\n\nid: 2\ndata: cut"
    stream, chance = stream.replace(b"\n", ending), random.Random(1)
    for _ in range(200):
        cuts, reader = [0, *sorted(chance.sample(range(len(stream)), 20)), len(stream)], EventReader()
        found = [data for start, end in itertools.pairwise(cuts) for data in reader.feed(stream[start:end])]
        assert (found, reader.last_id) == ([b"a\nb", b"c"], "1")


def test_modern_calls_mirror_marked_arguments_and_bad_tools_are_left_out(bridge_to, server):
    def marked(name, kind="string"):
        return {"type": kind, "x-mcp-header": name}

    server.is_modern = True
    server.tools = [
        tool("good", region=marked("Region"), deep={"properties": {"on": marked("On", "boolean")}}, no=marked("No")),
        tool("twice", a=marked("A"), b=marked("a")),
        tool("spaced", a=marked("A b")),
        tool("listed", a={"type": "array", "items": marked("A")}),
        {"name": "no_schema"},
        "nonsense",
    ]
    shim = bridge_to(server)
    arguments = {"region": "é\r\nX: 1", "deep": {"on": True}}
    shim.request("tools/call", name="good", arguments=arguments, _meta={"threadId": "private"})
    assert set(shim.tools()) & {"good", "twice", "spaced", "listed", "no_schema"} == {"good"}
    [(message, headers)] = server.got("tools/call")
    assert headers["Mcp-Param-Region"] == f"=?base64?{base64.b64encode(arguments['region'].encode()).decode()}?="
    assert (headers["Mcp-Param-On"], headers["Mcp-Param-No"], headers["Mcp-Name"]) == ("true", None, "good")
    assert "private" not in json.dumps(message)


def test_modern_results_are_fitted_to_the_clients_era(bridge_to, server):
    server.is_modern, server.tools = True, [tool("write") | {"outputSchema": {"type": "array"}}]
    shim = bridge_to(server)
    server.on_call(*[lambda http, message: http.reply(done(message, structuredContent=[1]))] * 2)
    assert shim.request("tools/call", name="write", _meta=MODERN)["result"]["structuredContent"] == [1]
    assert "structuredContent" not in shim.request("tools/call", name="write")["result"]
    assert "outputSchema" not in shim.tools()["write"]
    server.on_call(lambda http, message: http.reply(done(message, resultType="input_required", requestState="s")))
    assert shim.call("write") == "done"
    assert server.got("tools/call")[-1][0]["params"]["requestState"] == "s"
    server.on_call(
        lambda http, message: http.reply(done(message, resultType="input_required", inputRequests={"a": {}}))
    )
    assert "more input" in shim.call("write", is_error=True)


@pytest.mark.parametrize(
    ("given", "real"),
    [("/", "/mcp"), ("/v1/mcp", "/v1/mcp"), ("/api", "/api"), ("/hub", "/hub/mcp"), ("/mcp", "/mcp/")],
)
def test_the_address_is_completed(bridge_to, server, given, real):
    server.path, server.moved = real, {"/mcp": "/mcp/"}
    assert bridge_to(server, MMW_ENDPOINT=server.env["MMW_ENDPOINT"] + given).call("write") == "done"


def test_the_key_follows_no_redirect_to_another_server(bridge_to, server, cleanup):
    other = cleanup.enter_context(ScriptedServer())
    server.path, server.moved = "/gone", {"/mcp": f"{other.env['MMW_ENDPOINT']}/mcp"}
    assert "redirects to" in bridge_to(server).call("write", is_error=True)
    assert other.connections == []


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"MMW_HEADERS": "no colon"}, "MMW_HEADERS"),
        ({"MMW_HEADERS": "Content-Length: 1"}, "Content-Length"),
        ({"MMW_CALL_TIMEOUT": "soon"}, "MMW_CALL_TIMEOUT"),
    ],
)
def test_a_bad_setting_is_named_to_the_client(bridge_to, server, variables, named):
    assert named in bridge_to(server, **variables).request("initialize")["error"]["message"]


def test_shims_with_one_credential_share_a_session_and_a_connection(bridge_to, server):
    shims = [bridge_to(server) for _ in range(3)]
    eventually(lambda: shims[0].call("look") and server.listeners)
    before = len(server.connections)
    assert [shim.call("write") for shim in shims * 3] == ["done"] * 9
    assert len(server.got("initialize")) == 1
    assert len(server.connections) <= before + 1  # The listening stream may have taken the first one.
    assert "rejected the API key" in bridge_to(server, MMW_API_KEY="wrong").call("write", is_error=True)


@either_era
def test_a_change_that_the_server_announces_reaches_the_client(bridge_to, server, is_modern):
    server.is_modern = is_modern
    shim = bridge_to(server).initialize()
    eventually(lambda: "write" in shim.tools() and server.listeners)
    server.tools = [tool("newer")]
    server.listeners[-1].write(event(CHANGED))
    assert shim.receive()["method"] == CHANGED["method"]
    eventually(lambda: {"newer", "write"} & set(shim.tools()) == {"newer"})


def test_an_authorization_header_takes_the_place_of_the_key(bridge_to, server):
    shim = bridge_to(server, MMW_API_KEY="unused", MMW_HEADERS="authorization: Bearer right")
    assert shim.call("write") == "done"
    assert server.got("tools/call")[0][1].get_all("Authorization") == ["Bearer right"]
