"""No key, account or end user reaches another's data, and a read-only key changes nothing."""

import re

import msgspec
import pytest

from mmwd.hub.app import make_app
from mmwd.hub.db.deletion import MEMORY_TABLES
from mmwd.hub.db.storage import Storage
from mmwd.hub.hub import Hub
from mmwd.hub.memory_api.operations import OPERATIONS
from mmwd.hub.memory_api.operations import TOOLS as SERVICE_TOOLS
from mmwd.hub.options import Options
from mmwd.mcp.tools import TOOLS
from mmwd.memory.store.entries import ForgetNote, ForgetSession, Rule
from mmwd.sync import wire
from tests.hub.sync.test_limits import CALLER, piece

pytestmark = pytest.mark.both_databases

SECRET = "xylophone"  # In all that the owners store, and in no request of anyone else.
LINE = b'{"type":"user","uuid":"u1","message":{"role":"user","content":"The walrus plays a xylophone."}}\n'
WITHOUT_DATA = {"/healthz", "/readyz", "/openapi.json", "/sync/v1/{call}"}  # The last only asks to upgrade.
OF_TEAMS = {"/research/mcp", *(wire.PREFIX + name for name in ("ask", "share", "audit"))}  # See team/test_isolation.py.
SIGN_IN = re.compile(r"/(\.well-known/.*|register|authorize|token|revoke|my)?")  # tests/hub/signin guards these.


def sync(client, name, call):
    return client.sync(name, call)


def rows(hub, owners):
    """All that the owners' memories hold. A read-only device does register, and take a witness."""
    with hub.open_database() as db:
        owners = owners or [memory for (memory,) in db.rows("SELECT memory FROM memories")]
        held = {
            table: {row for owner in owners for row in db.rows(f"SELECT * FROM {table} WHERE memory = ?", owner)}
            for table in set(MEMORY_TABLES) - {"registrations", "witnesses"}
        }
        return owners, held, db.value("SELECT count(*) FROM registrations WHERE revoked = 1")


@pytest.fixture
def attempts(hub):
    """Fills a person's memory and an end user's. Gives a function that aims every route and tool at their ids."""
    person, app = hub.client(), hub.client(hub.add_key("dev", "--service"), "ann")
    [ack] = msgspec.msgpack.decode(
        sync(person, "push", wire.PushCall(CALLER, pieces=[piece(LINE)])).content, type=wire.Pushed
    ).acks
    note = re.search(r"n-\w+", person.text("remember", content=f"walrus {SECRET}", source_id="f", source_hash="1"))[0]
    item = {"id": "a", "text": f"My walrus is a {SECRET}.", "session": "chat", "author": "Ann"}
    [added] = app.add(item)
    record = app.ask("lineage", id="a")["records"][0]
    operations = {
        "search": [{"query": "walrus"}],
        "grep": [{"pattern": "walrus"}],
        "read": [{"path": added["path"]}, {"path": record["path"]}],
        "ls": [{"path": added["path"].rpartition("/")[0]}],
        "around": [{"passage_id": added["path"]}],
        "history": [{"subject": "Ann"}],
        "latest": [{}],
        "overview": [{}],
        "versions": [{"id": "a"}],
        "status": [{"ids": ["a", added["event_id"]]}],
        "lineage": [{"id": name} for name in ("a", added["event_id"], record["id"])],
        "correct": [{"record_id": record["id"]}],
        "forget": [
            {"items": ["a"], "sessions": ["chat"], "threads": [added["thread_id"]], "events": [added["event_id"]]}
        ],
        "add": [{"items": [item | {"text": "My walrus is mine."}]}],
    }
    tools = {
        "search": [{"query": "walrus"}],
        "read": [{"id": name} for name in (note, "s", f"m{ack.branch}.0", record["id"])],
        "recent": [{}],
        "outline": [{"id": "s"}],
        "blame": [{"path": "walrus.py"}],
        "remember": [{"content": "walrus"}],
        "validate_memory": [{"source_id": "f", "current_source_hash": "2"}],
        "forget": [{"memory_id": note}, {"source_id": "f"}],
    }
    calls = {
        "changes": wire.ChangesCall(CALLER, 0),
        "wait": wire.ChangesCall(CALLER, 1 << 40),
        "fetch": wire.FetchCall(CALLER, [(ack.branch, 0)]),
        "push": wire.PushCall(CALLER, [ForgetNote("x", note), ForgetSession("y", "claude", "s")]),
        "preview": wire.PreviewCall(CALLER, Rule("z", 1 << 45, before=1 << 45)),
        "enrol": wire.EnrolCall(CALLER, is_stored_key=True),
        "account": wire.AccountCall(revoke="nobody"),
    }
    assert (set(operations), set(tools)) == ({each.name for each in OPERATIONS}, set(TOOLS))

    def attempt(client):
        def call(path, name, arguments):
            message = {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": name, "arguments": arguments},
            }
            return client.post(path, json=message)

        yield client.get("/v1/me")
        for name, bodies in operations.items():
            yield from (client.route(name, **body) for body in bodies)
            yield from (call("/v1/mcp", f"memory_{name}", body) for body in bodies if f"memory_{name}" in SERVICE_TOOLS)
        yield from (call("/mcp", name, body) for name, bodies in tools.items() for body in bodies)
        yield from (sync(client, name, each) for name, each in calls.items())

    return lambda client: list(attempt(client))


def reveal(response):
    """The fetched frame is too short to be compressed, so it shows too."""
    return SECRET.encode() in response.content


def test_nobody_else_reads_or_changes_a_memory(hub, attempts, tmp_path):
    before = rows(hub, None)
    other_app, own_app = hub.add_key("other", "--service"), hub.add_key("dev", "--service")
    strangers = [
        (hub.add_key("other"), "ann"),
        (other_app, "ann"),
        (own_app, "bob"),
        (own_app, "Ann"),
        (own_app, "dev"),
    ]
    for key, user in strangers:
        for _ in ("with no memory", "with one of their own"):
            answers = attempts(hub.client(key, user))
            assert [each.request.url.path for each in answers if reveal(each) or each.status_code >= 500] == []
    assert {each.status_code for each in attempts(hub.client("tm_unknown", "ann"))} == {401}
    assert rows(hub, before[0])[1:] == before[1:]
    served = {route.path for route in make_app(Hub(Storage(tmp_path / "empty"), Options())).routes}
    served = {path for path in served if not SIGN_IN.fullmatch(path)}
    assert served - WITHOUT_DATA - OF_TEAMS == {each.request.url.path for each in answers}


@pytest.mark.parametrize(("options", "paths"), [((), ("/mcp", wire.PREFIX)), (("--service",), ("/v1/",))])
def test_a_read_only_key_reads_its_own_side_and_changes_nothing(hub, attempts, options, paths):
    before = rows(hub, None)
    answers = attempts(hub.client(hub.add_key("dev", "--read-only", *options), "ann"))
    revealing = [each.request.url.path for each in answers if reveal(each)]
    assert len(revealing) >= 6
    assert all(path.startswith(paths) for path in revealing)
    assert rows(hub, None) == before
