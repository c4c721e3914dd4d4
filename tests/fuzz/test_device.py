"""Whatever a hub answers, a cycle ends, with a message for people if it fails, and the memory stays usable."""

import http.server
import threading
import zlib
from pathlib import Path
from types import SimpleNamespace

import anyio
import msgspec
import pytest

from mmwd.clients import Stream
from mmwd.daemon.storage import open_store
from mmwd.endpoint import Endpoint, HubError
from mmwd.memory.browse.filters import Filters
from mmwd.memory.erasure import driver
from mmwd.memory.memory import Memory
from mmwd.memory.search.search import search
from mmwd.memory.store.frames import cut, unpack
from mmwd.memory.store.model import Position, Writer
from mmwd.paths import StateFolder
from mmwd.settings import Config
from mmwd.sync import wire
from mmwd.sync.cycle import Syncer
from mmwd.sync.link import Identity, Link, Receipt
from mmwd.sync.remote import connect
from tests.fuzz.mutation import as_msgpack, fuzz, mutated, plain, sometimes_garbled
from tests.fuzz.samples import NOW, entries_of, piece, said

MOST_CALLS = 40
STANDING = wire.Standing("account", 1, 10**9, 1, "")
FIRST, SECOND = said("a walrus"), said("a stork")


class MockHub(http.server.BaseHTTPRequestHandler):
    """Holds one session of two branches. It damages one call's answer, the same way each time."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def changes(self, _):
        name, ends = self.server.session, (len(FIRST), len(FIRST + SECOND))
        branches = [
            wire.RemoteBranch(1, "claude", name, "", ("shop",), 0, 0, ends[0], zlib.crc32(FIRST), NOW),
            wire.RemoteBranch(2, "claude", name, "", ("shop",), 1, *ends, zlib.crc32(FIRST + SECOND), NOW),
        ]
        entries = entries_of(name)[:6]
        changes = wire.Changes(STANDING, wire.Witness(9, "id"), 9, False, entries, branches, {"d2": "desktop"})
        return plain(changes) | {"more": False}

    def account(self, _):
        return wire.Account("dev", STANDING, [])

    def fetch(self, body):
        starts = msgspec.msgpack.decode(body, type=wire.FetchCall).starts
        pieces = [piece(self.server.session, "a walrus", 1), piece(self.server.session, "a stork", 2, len(FIRST))]
        return wire.Fetched([each for each in pieces if (each.branch, each.offset) in starts], len(starts))

    def push(self, body):
        pieces = msgspec.msgpack.decode(body, type=wire.PushCall).pieces
        acks = [wire.Ack(3, each.offset + sum(len(unpack(frame)) for frame in each.frames)) for each in pieces]
        return wire.Pushed(STANDING, wire.Witness(10, "id"), acks)

    def do_POST(self):
        name, self.server.calls = self.path.rpartition("/")[2], self.server.calls + 1
        answer = plain(getattr(self, name)(self.rfile.read(int(self.headers["Content-Length"]))))
        body = self.server.damage.get(name, as_msgpack)(answer) if self.server.calls <= MOST_CALLS else b""
        self.send_response(200)
        self.send_header("Content-Type", wire.MEDIA_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def mock(cleanup):
    server = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), MockHub))
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    cleanup.callback(server.shutdown)
    return server


@pytest.fixture
def memory(tmp_path, cleanup):
    state = StateFolder(tmp_path)
    memory = Memory(open_store(state), tmp_path / "index")
    cleanup.callback(memory.store.db.close)
    cleanup.callback(memory.rest)
    return memory


def cycle(store, mock, name, damage):
    """With a session to send and one to fetch. Gives the syncer."""
    mock.session, mock.calls, mock.damage = name, 0, damage
    own, writer = piece(f"own-{name}").session, Writer("d1", "/claude", NOW, NOW)
    store.add_bytes(own, Stream("claude", own.session), Position(), cut(said(f"heron {name}")), writer)
    receipt = Receipt("account", "d1", (("claude", "/claude"),), "")
    never = dict.fromkeys(("keeps_session", "keeps_note", "is_private_at"), lambda *_: False)
    permission = SimpleNamespace(
        receipt=receipt, is_private=lambda each: each != own, is_cleared=lambda _: True, **never
    )
    device = SimpleNamespace(
        state=StateFolder(Path(store.db.place).parent),
        identity=Identity("d1", "laptop", ""),
        permission=lambda: permission,
        is_erasing=bool,
        hear_change=bool,
        capture_all=anyio.lowlevel.checkpoint,
    )
    link = Link(Endpoint(f"http://127.0.0.1:{mock.server_port}", "key"), "account", "dev")

    async def run():
        async with connect(link.endpoint, Config()) as hub:
            syncer = Syncer(store, hub, link, device)
            syncer.agreement.reset("account")
            store.db.run("UPDATE branches SET shared = length WHERE session != ?", own.session)
            store.db.run("UPDATE entries SET shared = 1")
            await syncer.run()
            return syncer

    try:
        return anyio.run(run)
    except HubError:
        return None
    finally:
        assert mock.calls <= MOST_CALLS, "it would go on for ever"


def test_answers_of_a_hub(memory, mock):
    def check(chance):
        seed, call = chance.getrandbits(40), chance.choice(["changes", "changes", "fetch", "push"])

        def damage(answer):
            chance.seed(seed)
            return sometimes_garbled(as_msgpack(mutated(answer, chance)), chance)

        cycle(memory.store, mock, f"s{seed}", {call: damage})

    fuzz(check, 100)
    syncer = cycle(memory.store, mock, "last", {})
    assert (syncer.uploaded, syncer.downloaded) == (len(said("heron last")), len(FIRST + SECOND))
    driver.finish(memory)
    assert search(memory, '"heron last"', Filters(), 1, None, "")
    assert search(memory, "walrus", Filters(), 1000, None, "")


@pytest.mark.parametrize(
    ("call", "change"),
    [
        ("changes", lambda answer: answer | {"more": True}),
        ("push", lambda answer: [*answer[:2], []]),
        ("fetch", lambda answer: [answer[0], 0]),
        ("fetch", lambda _: plain(wire.Fetched([piece("s", "", 1)], 1))),
    ],
    ids=["always_more", "no_acks", "none_answered", "the_same_bytes_again"],
)
def test_a_hub_that_never_moves_on_is_given_up(memory, mock, call, change):
    assert cycle(memory.store, mock, "s", {call: lambda answer: as_msgpack(change(answer))}) is None


def test_a_damaged_frame_holds_up_only_its_session(memory, mock):
    syncer = cycle(memory.store, mock, "s", {"fetch": lambda answer: as_msgpack(answer).replace(b"\xb5/\xfd", b"bad")})
    assert "damaged" in syncer.puller.parked["s"]
