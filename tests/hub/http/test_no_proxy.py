"""A hub with nothing in front of it. Every connection is to the test's own hub."""

import contextlib
import socket

from mmwd.files import allow_open_files
from mmwd.hub.http import protocol
from mmwd.hub.sync.witnesses import KEPT_CHANGES
from mmwd.memory.store.entries import Note
from mmwd.sync import wire
from tests.rig.machine import eventually

CALLER = wire.Caller("d1", "test", True)


def connect(hub, cleanup, data=b""):
    connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", hub.port), 60))
    connection.sendall(data)
    return connection


def test_an_endless_header_is_refused_at_the_limit(hub, cleanup):
    sent, connection = 0, connect(hub, cleanup, b"GET /healthz HTTP/1.1\r\nX-Long: ")
    with contextlib.suppress(ConnectionError):
        while sent < 100 << 20:
            sent += connection.send(b"a" * 65536)
    assert sent < 20 << 20  # The sockets' buffers take some.
    just_over = connect(hub, cleanup, b"GET /healthz HTTP/1.1\r\nX-Long: " + b"a" * protocol.MAX_HEADER_BYTES)
    assert just_over.recv(100).startswith(b"HTTP/1.1 431")
    assert hub.client().get("/healthz", headers={"X-Long": "a" * 60_000}).status_code == 200


def test_stalled_headers_and_bodies_are_cut_off_and_give_their_share_back(hub, cleanup):
    client = hub.client()
    head = (
        f"POST {wire.PREFIX}push HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer {hub.key}\r\nContent-Length: {4 << 20}"
    )
    stalled = [connect(hub, cleanup, f"{head}\r\n\r\nx".encode()) for _ in range(16)]
    stalled += [connect(hub, cleanup, begun) for begun in (b"", b"\r\n", b"GET / HTTP/1.1\r\nHo")]
    eventually(lambda: client.sync("push", bytes(100_000)).status_code == 429)
    assert {each.recv(12) for each in stalled} == {b"HTTP/1.1 408"}
    eventually(lambda: client.sync("push", bytes(100_000)).status_code == 422)


def test_idle_strangers_and_wrong_keys_make_way_for_a_valid_key(hub, cleanup):
    allow_open_files(4096)
    first, *_ = [connect(hub, cleanup) for _ in range(protocol.MAX_UNINTRODUCED + 1)]
    assert first.recv(12) == b"HTTP/1.1 503"
    wrong = b"POST /mcp HTTP/1.1\r\nHost: hub\r\nAuthorization: Bearer mmw_wrong\r\n\r\n"
    flood, heard = connect(hub, cleanup, wrong * 2000), b""
    while b" 429 " not in heard and heard.count(b" 401 ") < 2000:
        heard += flood.recv(65536)
    assert b" 429 " in heard
    assert hub.client().text("search", query="x").startswith("No hits")


def test_old_witnesses_are_dropped(hub):
    client = hub.client()
    for number in range(150):
        notes = [Note(f"n-{number}-{each}", "text", 1) for each in range(50)]
        assert client.sync("push", wire.PushCall(CALLER, notes)).status_code == 200
    with hub.open_database() as db:
        assert db.value("SELECT min(number) FROM witnesses") > 50
        assert db.value("SELECT count(*) FROM witnesses WHERE number > ?", 7500 - KEPT_CHANGES) == KEPT_CHANGES // 50
