"""The hub trusts nothing in a request."""

from functools import cache

import msgspec
import pytest
import zstandard

from mmwd.memory.store.model import Session
from mmwd.sync import wire

pytestmark = pytest.mark.both_databases

CALLER = wire.Caller("d1", "test", True, heard=1 << 40)


@pytest.fixture
def post(hub):
    client = cache(hub.client)
    return lambda name, call, key=None: client(key).sync(name, call)


def piece(data=b"{}\n", session="s", name="", branch=0, offset=0, frames=None):
    about = Session("claude", session, (), "d1", 1)
    return wire.Piece(about, name, branch, offset, "d1", "test", 1, 1, {}, frames or [zstandard.compress(data)])


def acks(response):
    return msgspec.msgpack.decode(response.content, type=wire.Pushed).acks


def test_a_gap_is_refused_with_the_expected_offset_and_a_repeat_is_harmless(post, hub):
    [first] = acks(post("push", wire.PushCall(CALLER, pieces=[piece()])))
    again, gap = acks(post("push", wire.PushCall(CALLER, pieces=[piece(), piece(branch=first.branch, offset=9)])))
    assert (again, gap.refusal, gap.offset, hub.used_bytes()) == (first, "gap", 3, 3)


def test_unsafe_names_and_bad_frames_are_refused_and_the_rest_is_taken(post):
    bad = [
        piece(session="../x"),
        piece(session="--help"),
        piece(name="../../.bashrc"),
        piece(name="/etc/x"),
        piece(frames=[b"junk"]),
    ]
    assert [ack.refusal for ack in acks(post("push", wire.PushCall(CALLER, pieces=[*bad, piece()])))] == [
        "invalid"
    ] * 5 + [""]


def test_sizes_are_bounded(post, hub):
    bomb = zstandard.compress(b"\0" * (4 << 20))
    assert post("push", wire.PushCall(CALLER, pieces=[piece(frames=[bomb] * 100)])).status_code == 413
    assert acks(post("push", wire.PushCall(CALLER, pieces=[piece(b"\0" * (5 << 20))])))[0].refusal == "invalid"
    assert post("push", b"x" * (wire.MAX_BODY_BYTES + 1)).status_code == 413
    assert post("push", b"\x91" * 100_000).status_code == 422
    assert hub.used_bytes() == 0


def test_one_account_cannot_fetch_anothers_branch(post, hub):
    [ack] = acks(post("push", wire.PushCall(CALLER, pieces=[piece()])))
    call = wire.FetchCall(CALLER, [(ack.branch, 0)])
    got = [
        msgspec.msgpack.decode(post("fetch", call, key).content, type=wire.Fetched).pieces
        for key in (hub.key, hub.add_key("other"))
    ]
    assert list(map(len, got)) == [1, 0]


def test_a_read_only_key_changes_nothing(post, hub):
    key = hub.add_key("dev", "--read-only")
    assert post("push", wire.PushCall(CALLER, pieces=[piece()]), key).status_code == 403
    assert post("account", wire.AccountCall(revoke="d1"), key).status_code == 403
