"""The hub's indexes: built late, kept few, and cleared of what was forgotten."""

import json
import re

import pytest

from mmwd.hub.accounts.accounts import Accounts
from mmwd.memory.erasure.forgetting import tombstones
from mmwd.memory.store.entries import ForgetNote
from mmwd.memory.store.store import Store
from mmwd.sync import wire
from tests.hub.sync.test_limits import CALLER, piece
from tests.hub.test_isolation import LINE, SECRET, sync
from tests.rig.machine import eventually, traces

pytestmark = pytest.mark.both_databases


def remember(client, text):
    return re.search(r"n-\w+", client.text("remember", content=text))[0]


def test_a_machine_and_the_hub_share_one_memory(machine, hub):
    client = hub.client()
    sync(client, "push", wire.PushCall(CALLER, pieces=[piece(LINE)]))
    assert not (hub.data / "index").exists()
    assert f"plays a {SECRET}" in client.text("search", query="walrus")
    machine.login(hub)
    machine.sync()
    remember(client, "The heron is blue.")
    eventually(lambda: machine.hits("heron"), 40)  # Sooner than a device's own next cycle.


def test_a_large_backlog_is_indexed_behind_answers_that_say_so(hub):
    client = hub.client()
    for session in "abcdef":
        words = " ".join(f"{session}{number}" for number in range(40))
        lines = (json.dumps({"type": "user", "message": {"content": f"{session}x{n} {words}"}}) for n in range(4000))
        sync(client, "push", wire.PushCall(CALLER, pieces=[piece("\n".join([*lines, ""]).encode(), session)]))
    answer = eventually(lambda: "incomplete" not in (text := client.text("search", query="ax3999 fx3999")) and text, 90)
    assert "ax3999" in answer
    assert "fx3999" in answer


def test_few_indexes_stay_open_and_closed_ones_are_erased_too(stopped_hub):
    hub = stopped_hub.start("--open-indexes", "1", "--ram-index-bytes", "0")
    clients = {word: hub.client(hub.add_key(word[:2])) for word in ("quokka", "axolotl", "heron")}
    notes = {word: remember(client, f"A {word}.") for word, client in clients.items()}
    for word, client in [*clients.items()] * 2:
        assert notes[word] in client.text("search", query=word)
    assert "terms" in traces(hub.data, "quokka")
    sync(clients["quokka"], "push", wire.PushCall(CALLER, [ForgetNote("x", notes["quokka"])]))
    hub.await_erasure("quokka")
    clients["axolotl"].text("forget", memory_id=notes["axolotl"])
    assert traces(hub.data, "axolotl")
    hub.kill()
    hub.machine.set_clock(31 * 86_400)
    hub.start()
    hub.await_erasure("axolotl")
    assert "terms" in traces(hub.data, "heron")


def test_an_index_moves_from_ram_to_disk_as_its_memory_grows(stopped_hub):
    hub = stopped_hub.start("--ram-index-bytes", "1000")
    client = hub.client()
    kept, regretted = remember(client, "A heron."), remember(client, "A quokka.")
    assert regretted in client.text("search", query="quokka")
    sync(client, "push", wire.PushCall(CALLER, [ForgetNote("x", regretted)]))
    assert regretted not in client.text("search", query="quokka")
    assert not (hub.data / "index").exists()

    def has_moved():
        """What an erasure in the background happens to index does not count towards the move."""
        later = remember(client, "A heron again. " * 100)
        assert all(note in client.text("search", query="heron", limit=50) for note in (kept, later))
        return "terms" in traces(hub.data, "heron")

    eventually(has_moved)
    hub.await_erasure("quokka")


@pytest.mark.parametrize("ram_bytes", ["0", "10000"])
def test_a_forks_copy_of_a_forgotten_session_is_blanked_with_no_device_at_hand(stopped_hub, ram_bytes):
    hub = stopped_hub.start("--ram-index-bytes", ram_bytes)
    client, own = hub.client(), LINE.replace(b"u1", b"u2").replace(SECRET.encode(), b"heron")
    copied = LINE.replace(b'"uuid"', b'"sessionId":"s","uuid"')
    sync(client, "push", wire.PushCall(CALLER, pieces=[piece(LINE), piece(copied + own, "fork")]))
    with hub.open_database() as db:
        store = Store(db, Accounts(db).named("dev").id)
        [tombstone] = tombstones(store, store.archive.session("claude", "s"), "d1")
    assert sync(client, "push", wire.PushCall(CALLER, [tombstone])).status_code == 200
    hub.await_erasure(SECRET)
    assert "plays a heron" in client.text("search", query="walrus")
