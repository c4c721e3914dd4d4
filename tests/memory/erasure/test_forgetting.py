"""Forgetting is final: here, on the hub, and on a device that was offline."""

import json
import shutil

import pytest

from tests.rig.machine import traces
from tests.rig.transcripts import Claude, Codex, noise

pytestmark = pytest.mark.both_databases


@pytest.fixture
def trio(machines, hub):
    """The desktop is switched off until a test syncs it."""
    laptop, desktop = machines("laptop"), machines("desktop")

    def spread():
        Claude(laptop, laptop.project("other")).user("bystander")
        laptop.join(hub)
        desktop.login(hub)
        desktop.sync()
        desktop.ctl("stop")

    def left(word):
        return {each.name: found for each in (laptop.state, hub.data, desktop.state) if (found := traces(each, word))}

    return laptop, desktop, spread, left


def test_a_session_is_erased_everywhere_and_stays_erased(trio):
    laptop, desktop, spread, left = trio
    session = Claude(laptop).user("regrettable").tool("ls", noise(700_000) + " regrettable")
    session.agent(laptop).user("regrettable too")
    spread()
    assert "--yes" in laptop.ctl("forget", session.id, code=1).stderr
    assert laptop.in_terminal("mmwctl", "forget", session.id, typed="n\n")[0] == 1
    assert traces(laptop.state, "regrettable")
    code, shown = laptop.in_terminal("mmwctl", "forget", session.id[:8], typed="y\n")
    assert (code, "Yet to confirm: desktop" in shown) == (0, True)
    desktop.sync()
    assert left("regrettable") == {}

    session.user("regrettable again")
    laptop.ctl("stop")
    assert not laptop.sync()["erasure_pending"]
    assert (left("regrettable"), len(desktop.hits("bystander"))) == ({}, 1)
    assert all(device["has_erased"] for device in laptop.json("devices")["devices"])


def test_a_wiped_device_does_not_bring_back_what_was_forgotten(trio, hub):
    laptop, desktop, spread, left = trio
    session = Claude(laptop).user("regrettable")
    spread()
    laptop.ctl("forget", session.id, "--yes")
    laptop.kill()
    shutil.rmtree(laptop.state)
    laptop.join(hub)
    desktop.sync()
    assert left("regrettable") == {}


def test_copies_in_forks_go_too_even_in_forks_made_later(trio):
    laptop, desktop, spread, left = trio
    session = Claude(laptop).user("regrettable").tool("regrettable command", "regrettable output")
    fork = session.fork(laptop).user("own idea")
    spread()
    laptop.ctl("forget", session.id, "--yes")
    later = session.fork(laptop).user("own idea")
    laptop.sync()
    desktop.sync()
    assert left("regrettable") == {}
    assert set(desktop.found_in("own idea")) == {fork.id, later.id}
    assert len(desktop.export(fork.id)) == len(fork.bytes())


def test_forgetting_a_fork_leaves_its_parent(machine):
    session = Claude(machine).user("original")
    fork = session.fork(machine).user("regrettable")
    machine.ctl("forget", fork.id, "--yes")
    assert (machine.export(session.id), traces(machine.state, "regrettable")) == (session.bytes(), [])


def test_codex_replays_and_sub_agents_go_with_their_session(machine):
    session = Codex(machine).user("regrettable")
    Codex(machine, parent_thread_id=session.id).user("regrettable task")
    fork = Codex(machine, forked_from_id=session.id).write(session.bytes())
    fork.days_ago = -0.001
    fork.user("own idea")
    assert len(machine.json("forget", session.id, "--yes")["sessions"]) == 2
    assert (traces(machine.state, "regrettable"), machine.found_in("own idea")) == ([], [fork.id])


def test_a_project_rule_reaches_sessions_that_only_an_offline_device_has(trio):
    laptop, desktop, spread, left = trio
    remote = "https://git.example.com/dev/shop"
    Claude(laptop, laptop.project(remote=remote)).user("regrettable")
    laptop.ctl("remember", "regrettable note", cwd=laptop.project())
    spread()
    Claude(desktop, desktop.project("other")).user("bystander")
    desktop.consent()
    desktop.ctl("stop")
    Claude(desktop, desktop.project(remote=remote)).user("regrettable and never synced")
    laptop.ctl("forget", "--project", laptop.project(), "--yes")
    fresh = Claude(desktop).user("a new start")
    desktop.sync()
    assert left("regrettable") == {}
    laptop.sync()
    assert laptop.found_in("new start") == [fresh.id]


def test_a_date_rule_takes_only_what_ended_before_it(trio):
    laptop, desktop, spread, left = trio
    Claude(laptop, days_ago=100).user("regrettable")
    resumed = Claude(laptop, days_ago=100).user("long-running")
    resumed.days_ago = 1
    resumed.user("recently")
    spread()
    laptop.ctl("forget", "--before", "30d", "--yes")
    desktop.sync()
    assert (left("regrettable"), desktop.found_in("long-running")) == ({}, [resumed.id])


def test_a_clock_that_runs_ahead_does_not_forget_the_future(machines, hub):
    laptop, desktop, remote = machines("laptop"), machines("desktop"), "https://git.example.com/dev/shop"
    laptop.set_clock(400 * 86_400)
    desktop.set_clock(-400 * 86_400)
    Claude(laptop, laptop.project(remote=remote)).user("regrettable")
    Claude(desktop, desktop.project("other")).user("hello")
    laptop.join(hub)
    laptop.ctl("forget", "--project", "shop", "--yes")
    fresh = Claude(desktop, desktop.project(remote=remote)).user("a new start")
    desktop.join(hub)
    laptop.sync()
    assert laptop.found_in("new start") == desktop.found_in("new start") == [fresh.id]


def test_a_missed_secret_is_masked_in_every_copy_and_from_now_on(trio):
    laptop, desktop, spread, left = trio
    secret, word = 'correct"horse batterystaple', "batterystaple"
    session = Claude(laptop).user(f"it is {secret} ok").tool("cat", f'{{"x": "correct\\"horse {word}"}}')
    laptop.ctl("remember", f"note of {secret}")
    spread()
    Claude(desktop).user(f"never synced {secret}")
    assert laptop.json("redact", stdin=f"{secret}\r\n".encode())["places"] == 4
    session.user(f"again {secret}")
    laptop.ctl("remember", f"later {secret}")
    laptop.sync()
    desktop.consent()
    for each in (desktop, laptop, desktop):
        each.sync()
    assert left(word) == {}
    assert laptop.versions(session.id) == desktop.versions(session.id)
    assert [len(data) for data in desktop.versions(session.id)] == [len(session.bytes())]
    assert desktop.json("verify")["faults"] == laptop.json("verify")["faults"] == []
    assert desktop.hits('"it is"')[0]["text"] == f"it is {'*' * (len(secret) + 1)} ok"


def test_another_copy_learns_the_spellings_that_the_first_never_held(trio):
    laptop, desktop, spread, left = trio
    secret = 'correct"horse batterystaple'
    Claude(laptop).user(f"it is {secret} ok")
    spread()
    Claude(desktop).user(json.dumps({"deeper": secret}))
    laptop.ctl("redact", stdin=secret.encode())
    for each in (laptop, desktop):
        each.sync()
    assert left("batterystaple") == {}


def test_a_note_is_erased_everywhere(trio):
    laptop, desktop, spread, left = trio
    note = laptop.json("remember", "regrettable")["id"]
    spread()
    laptop.ctl("forget", note, "--yes")
    desktop.sync()
    assert left("regrettable") == {}


def test_an_index_that_a_crash_left_half_deleted_is_removed(machine):
    machine.sync()
    machine.ctl("stop")
    (machine.state / "index/discarded").mkdir()
    (machine.state / "index/discarded/catalog.db").write_text("regrettable")
    machine.sync()
    assert traces(machine.state, "regrettable") == []
