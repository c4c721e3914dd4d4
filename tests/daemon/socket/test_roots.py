"""An editor starts the shim in the home folder, and names its project by MCP roots."""

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from mmwd.mcp.protocol import LEGACY_VERSIONS, META
from tests.rig.machine import BIN, Machine
from tests.rig.transcripts import Claude

PROJECTS = {"shop": "pelican", "my blög": "walrus", "diary": "heron"}


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("roots")) as machine:
        for name, word in PROJECTS.items():
            Claude(machine, cwd=machine.project(name)).user(f"The cache is named {word}.")
        machine.sync()
        yield machine


def seen(text):
    return [name for name, word in PROJECTS.items() if word in text]


class Editor:
    def __init__(self, machine, version="2025-11-25", offer=None, cwd=None):
        self.shim, self.roots, self.asked = machine.shim(cwd or machine.home), [], 0
        capabilities = {"roots": {"listChanged": True} if offer is None else offer}
        self.shim.request("initialize", protocolVersion=version, capabilities=capabilities, clientInfo={"name": "e"})
        self.shim.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def answer(self):
        return {"result": {"roots": [{"uri": each} for each in self.roots]}}

    def call(self, tool, meta=None, **arguments):
        params = {"name": tool, "arguments": arguments, "_meta": meta or {}}
        self.shim.send({"jsonrpc": "2.0", "id": "call", "method": "tools/call", "params": params})
        while (message := self.shim.receive()).get("method") == "roots/list":
            self.asked += 1
            if answer := self.answer():
                self.shim.send({"jsonrpc": "2.0", "id": message["id"], **answer})
        return message["result"]["content"][0]["text"]

    def sees(self, **options):
        return seen(self.call("search", query="cache", **options))


@pytest.mark.parametrize("version", LEGACY_VERSIONS)
def test_the_scope_follows_the_roots(laptop, version):
    editor = Editor(laptop, version)
    editor.roots = [laptop.project("shop").as_uri()]
    assert (editor.sees(), editor.sees(), editor.asked) == (["shop"], ["shop"], 1)
    editor.roots = [laptop.project("my blög").as_uri(), f"{laptop.project('diary')}/"]
    editor.shim.send({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"})
    assert editor.sees() == ["my blög", "diary"]


def test_a_client_that_tells_of_no_changes_is_asked_each_time(laptop):
    editor = Editor(laptop, offer={})
    for name in PROJECTS:
        editor.roots = [laptop.project(name).as_uri()]
        assert editor.sees() == [name]


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_sdk_names_its_roots_in_both_eras(laptop, mode):
    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=laptop.project("my blög").as_uri())])

    async def search():
        shim = StdioServerParameters(command=str(BIN / "mmw-agent"), env=laptop.env, cwd=laptop.project("shop"))
        async with Client(shim, mode=mode, list_roots_callback=roots) as client:
            return (await client.call_tool("search", {"query": "cache"})).content[0].text

    assert seen(anyio.run(search)) == ["my blög"]


@pytest.mark.parametrize(
    "answer",
    [
        None,
        {"error": {"code": -32601, "message": "no"}},
        {"result": {"roots": 7}},
        {"result": {"roots": [3, {"uri": "file://["}, {"uri": "vscode-remote://ssh/x"}, {"uri": "file:///a%00"}]}},
    ],
)
def test_without_usable_roots_the_working_folder_counts(laptop, answer):
    editor = Editor(laptop, cwd=laptop.project("diary"))
    editor.answer = lambda: answer
    assert editor.sees() == ["diary"]


def test_a_modern_client_that_declines_is_not_asked_again(laptop):
    shim = laptop.shim(laptop.project("diary"))
    meta = {f"{META}protocolVersion": "2026-07-28", f"{META}clientCapabilities": {"roots": {}}}
    call = {"name": "search", "arguments": {"query": "cache"}, "_meta": meta}
    asked = shim.request("tools/call", **call)["result"]
    assert asked["resultType"] == "input_required"
    again = shim.request("tools/call", **call, requestState=asked["requestState"])["result"]
    assert seen(again["content"][0]["text"]) == ["diary"]


def test_nothing_in_a_call_widens_the_scope(laptop):
    editor, other = Editor(laptop), str(laptop.project("diary"))
    editor.roots = [laptop.project("shop").as_uri()]
    assert editor.sees(project=other) == []
    assert editor.sees(meta={"mmwd/roots": [other]}) == ["shop"]
    above = Editor(laptop)
    above.roots = ["file:///", laptop.home.as_uri(), (laptop.home / "work").as_uri()]
    assert above.sees() == []


def test_a_note_is_as_private_as_the_most_private_root(laptop):
    laptop.ctl("exclude", "--local", laptop.project("client"))
    editor = Editor(laptop)
    editor.roots = [laptop.project(name).as_uri() for name in ("shop", "client")]
    editor.call("remember", content="The invoice prefix is OKAPI.")
    assert "OKAPI" in editor.call("search", query="invoice prefix")
    assert "OKAPI" not in laptop.shim(laptop.project("diary")).initialize().call("search", query="invoice prefix")


def test_the_roots_outlast_the_daemon(laptop):
    editor = Editor(laptop)
    editor.roots = [laptop.project("shop").as_uri()]
    assert editor.sees() == ["shop"]
    laptop.ctl("stop")
    assert editor.sees() == ["shop"]
