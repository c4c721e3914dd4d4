"""Whatever a caller sends, the hub refuses or serves it, and what it held can still be found."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from mmwd.memory.erasure.preview import Preview
from mmwd.memory.store.model import Checkout, Folder
from mmwd.sync import wire
from tests.fuzz import samples
from tests.fuzz.mutation import as_json, as_msgpack, fuzz, mutated, plain, sometimes_garbled, with_nul
from tests.fuzz.samples import CALLER, entries_of, piece

pytestmark = pytest.mark.both_databases

ITEM = {
    "text": "I moved to Oslo yesterday. My sister Eve likes a walrus.",
    "kind": "message",
    "id": "b",
    "at": "2023-05-08T10:00:00+02:00",
    "expires": "2999-01-01",
    "role": "user",
    "session": "chat",
    "title": "Title",
    "about": ["Eve"],
    "metadata": {"n": [1, {"m": "x"}]},
    "author": {"id": "u1", "name": "Ann", "self": True},
}


def faults(hub):
    events = (json.loads(line) for line in hub.log().splitlines() if '"request"' not in line and line.startswith("{"))
    return {each.get("error") for each in events if each["level"] == "error"}


def answered(hub, response):
    if response.status_code >= 500 or b'"code":-32603' in response.content:
        where = [line for line in hub.log().splitlines() if "_failed" in line][-1]
        raise AssertionError(f"{json.loads(where)['error']} on {response.url} {response.request.content[:600]}")
    return response


def push(client, entries=(), pieces=()):
    return client.sync("push", wire.PushCall(CALLER, list(entries), list(pieces)))


@pytest.fixture
def person(strict_hub, request):
    client = strict_hub.client(strict_hub.add_key(request.node.originalname[-20:].strip("_")))
    push(client, entries_of("good"), [piece("good", "a good heron")]).raise_for_status()
    yield client
    assert "good heron" in client.text("search", query="heron")
    assert faults(strict_hub) == set()


@pytest.fixture(scope="module")
def app(strict_hub):
    return strict_hub.client(strict_hub.add_key("shop", "--service"), "ann")


@pytest.fixture(scope="module")
def routes(app):
    [added] = app.add({**ITEM, "id": "a", "session": "good", "text": "I adopted a good heron today."})
    [fact, *_] = app.ask("lineage", id="a")["records"]
    window = {"after": "2020-01-01", "before": "2030-01-01T00:00:00Z"}
    yield [
        *[("add", {"items": [ITEM], "wait": False})] * 5,
        ("search", {"query": "Where did Ann move in May 2023?", "scope": added["path"][:5], "fast": False, **window}),
        ("search", {"query": "walrus"}),
        ("grep", {"pattern": "Oslo", "scope": "", "limit": 5}),
        ("read", {"path": added["path"]}),
        ("read", {"path": fact["path"]}),
        ("ls", {"path": added["path"].rpartition("/")[0]}),
        ("around", {"passage_id": added["path"], "width": 2}),
        ("history", {"subject": "Ann", "attribute": "city"}),
        ("latest", {"k": 3, "place": "chat", **window}),
        ("forget", {"items": ["x"], "sessions": ["y"], "threads": ["z"], "events": ["w"]}),
        ("correct", {"record_id": fact["id"], "replacement": "It was a stork."}),
        ("versions", {"id": "b"}),
        ("status", {"ids": ["a", added["event_id"]]}),
        ("lineage", {"id": "b"}),
    ]
    app.add({"text": "The reader still works."})
    assert app.ask("search", query="good heron")["hits"]


def test_sync_calls(strict_hub, person):
    def check(chance):
        session = f"s{chance.getrandbits(40)}"
        entries = chance.sample(entries_of(session), 2)
        name, call = chance.choice(
            [
                *[("push", wire.PushCall(CALLER, entries))] * 3,
                ("push", wire.PushCall(CALLER, entries_of(session)[4:6], [piece(session)])),
                *[("push", wire.PushCall(CALLER, pieces=[piece(session)]))] * 3,
                ("changes", wire.ChangesCall(replace(CALLER, witness=wire.Witness(1, "id")), 1)),
                ("changes", wire.ChangesCall(CALLER, 1)),
                ("fetch", wire.FetchCall(CALLER, [(1, 0), (2, 5)])),
                ("account", wire.AccountCall(CALLER, "nobody", restrictions=["a", "b"])),
                ("enrol", wire.EnrolCall(replace(CALLER, device="d3"), is_stored_key=True)),
                ("preview", wire.PreviewCall(CALLER, entries_of(session)[8])),
            ]
        )
        body = sometimes_garbled(as_msgpack(mutated(plain(call), chance)), chance)
        response = answered(strict_hub, person.sync(name, body))
        if response.is_success and name != "push":
            kinds = {
                "changes": wire.Changes,
                "fetch": wire.Fetched,
                "account": wire.Account,
                "enrol": wire.Enrolled,
                "preview": Preview,
            }
            msgspec.msgpack.decode(response.content, type=kinds[name])

    fuzz(check, 250)
    for tool, arguments in samples.PERSON_TOOLS:
        answered(strict_hub, person.call(tool, **arguments))


def test_nul_is_refused_in_a_name_and_kept_in_a_text(person, app, routes):
    taken = set()
    for text, call in with_nul(plain(wire.PushCall(CALLER, entries_of("nul"), [piece("nul")]))):
        response = person.sync("push", as_msgpack(call))
        if (
            response.status_code != 422
            and not msgspec.msgpack.decode(response.content, type=wire.Pushed).acks[0].refusal
        ):
            taken.add(text[:-1])
    assert taken == {"a walrus note", "a walrus item", "a walrus fact", "{}", "Ann", "city", "Oslo"}
    taken = {
        text[:-1]
        for name, body in routes[4:]
        for text, changed in with_nul(body)
        if app.route(name, **changed).status_code != 422
    }
    questions = {"Where did Ann move in May 2023?", "walrus", "Oslo"}
    assert {text for text in taken if not text.startswith("20")} == {ITEM["text"], "x", "It was a stork.", *questions}
    assert app.add({"text": "I live in Os\0lo."})
    assert "NUL" in person.call("read", id="go\0od").text
    person.text("remember", content="a\0pelican")
    assert "a\0pelican" in person.text("search", query="a\0pelican").replace("\ufffd", "\0")


def test_a_name_that_no_index_could_hold_is_refused(person):
    long = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(1000))
    pieces = [piece("in-project"), replace(piece("in-name"), name=long), piece("fine")]
    pieces[0].session = replace(pieces[0].session, folders=(Folder(long, Checkout("d2", long)),))
    acks = msgspec.msgpack.decode(push(person, pieces=pieces).content, type=wire.Pushed).acks
    assert [ack.refusal for ack in acks] == ["", "invalid", ""]


def post_damaged_request(hub, client, tools, chance):
    message = samples.damaged_request(tools, chance)
    headers = chance.choice(
        [
            {},
            {},
            {"MCP-Protocol-Version": "2025-11-25"},
            {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "server/discover"},
        ]
    )
    answered(hub, client.post(client.mcp_path, content=sometimes_garbled(as_json(message), chance), headers=headers))


def test_a_persons_mcp(strict_hub, person):
    fuzz(lambda chance: post_damaged_request(strict_hub, person, samples.PERSON_TOOLS, chance), 150)


def test_an_apps_mcp(strict_hub, app, routes):
    tools = [(f"memory_{name}", body) for name, body in routes]
    fuzz(lambda chance: post_damaged_request(strict_hub, app, tools, chance), 100)


def test_the_memory_api(strict_hub, app, routes):
    def check(chance):
        name, body = chance.choice(routes)
        damaged = sometimes_garbled(as_json(mutated(body, chance)), chance)
        answered(strict_hub, app.post(f"/v1/memory/{name}", content=damaged))

    fuzz(check, 250)
    assert faults(strict_hub) == set()
