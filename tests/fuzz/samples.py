"""Valid messages of every kind."""

from types import SimpleNamespace

import msgspec
import zstandard

from mmwd.clients import Stream
from mmwd.masking import fingerprint
from mmwd.memory.store import entries
from mmwd.memory.store.model import Checkout, Folder, Segment, Session
from mmwd.memory.store.secrets.redaction import redactions_for
from mmwd.sync import wire
from tests.daemon.bridge.servers import MODERN
from tests.fuzz.mutation import mutated
from tests.rig.transcripts import line

NOW = 1_780_000_000_000
CALLER = wire.Caller("d1", "laptop", True, report=wire.Report("ok", 1, 2), heard=1 << 40)
SHOP = Folder("/work/shop/api", Checkout("d2", "/work/shop", "example.com/shop", 7, True), "api", "", (8, 7))


def said(text):
    return line({"type": "user", "uuid": text, "timestamp": "2026-05-04T10:00:00Z", "message": {"content": text}})


def piece(session, text="a walrus", branch=0, offset=0):
    about = Session("claude", session, (SHOP,), "d2", NOW)
    frames = [zstandard.compress(said(text))]
    return wire.Piece(about, "", branch, offset, "d2", "desktop", NOW, NOW, {"password": 1}, frames)


def _redaction(name):
    """One that fits `piece(name)`."""
    data = said("a walrus")
    archive = SimpleNamespace(path=lambda _: [Segment(None, len(data))], read=lambda _, start, end: data[start:end])
    branch = SimpleNamespace(stream=Stream("claude", name))
    return redactions_for(archive, branch, [[(23, 25), (26, 28)]], is_secret=False)[0]


def entries_of(name):
    """One of each kind, about the session `name` and notes named after it."""
    note, event = f"n-{name}", f"e-{name}"
    item = entries.Item("key", "id", 1, "message", f"thread-{name}", 60, "Ann", "user", "Title", ("Bob",), "{}")
    claim = entries.Claim("Ann", "city", "Oslo", "2026-01-01", "2026-01-02")
    return [
        entries.Note(note, "a walrus note", NOW, "work", "db.engine", "file", "hash", SHOP, "d2", "claude", name),
        entries.Note(event, "a walrus item", NOW, item=item),
        entries.Note(f"f-{name}", "a walrus fact", NOW, fact=entries.Fact("key", item.thread, event, 0, "a/b", claim)),
        entries.NoteMark(f"mark-{name}", note, "stale", True, 1, NOW),
        entries.NoteRedaction(f"hide-{name}", note, {"text": [(9, 13)]}),
        _redaction(name),
        entries.ForgetNote(f"drop-{name}", "n-other"),
        entries.ForgetSession(f"forget-{name}", "claude", "other", [1, -2]),
        entries.Rule(f"rule-{name}", 5, [1, 2], 5, "d2"),
        entries.ForgetPast(f"past-{name}", "claude", name, [3], 4, "d2", 5, [6], (1, 2)),
        entries.Sighting(f"seen-{name}", SHOP.checkout, is_former=True),
        entries.Regrouping(f"split-{name}", "split", 1, (SHOP.checkout.id,), "/work/shop"),
        entries.KnownSecret(f"secret-{name}", msgspec.msgpack.encode(fingerprint(b"never-said"))),
    ]


PERSON_TOOLS = [
    ("search", {"query": '"a walrus" last week', "limit": 5, "workspace": "work"}),
    ("search", {"query": "walrus", "project": "shop", "client": "claude", "device": "desktop", "role": "user"}),
    ("search", {"query": "walrus", "since": "900d", "until": "2999-05-23T10:00:00Z"}),
    ("read", {"id": "good", "before": 1, "after": 1, "offset": 0, "branch": 1}),
    ("read", {"id": "n-good"}),
    ("read", {"id": "m1-0"}),
    ("recent", {"project": "shop", "limit": 3, "client": "claude", "device": "desktop"}),
    ("remember", {"content": "a fact", "workspace": "w", "fact_key": "k", "source_id": "s", "source_hash": "h"}),
    ("forget", {"memory_id": "n-none"}),
    ("forget", {"source_id": "s"}),
    ("validate_memory", {"source_id": "s", "current_source_hash": "h2"}),
]


def damaged_request(tools, chance):
    """Half the time only a tool's arguments are damaged, so that the tool runs."""
    name, arguments = chance.choice(tools)
    about = {"name": "claude-code", "version": "1"}
    call = {"name": name, "arguments": arguments, "_meta": {"threadId": "t"}}
    if chance.random() < 0.6:
        return request("tools/call", call | {"arguments": mutated(arguments, chance)})
    valid = [
        request("tools/call", call),
        request("tools/call", call | {"_meta": MODERN | {"io.modelcontextprotocol/clientInfo": about}}),
        request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        request("server/discover", {"_meta": MODERN}),
        request("tools/list", {"cursor": "1"}),
        request("subscriptions/listen", {"_meta": MODERN, "notifications": {"toolsListChanged": True}}),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}},
    ]
    return mutated(chance.choice([*valid, chance.sample(valid, 3)]), chance)


def request(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
