"""Forgetting takes what was named: no more, and no less."""

import fcntl
import shutil
import time

import pytest

from tests.capture.test_leaving_out import memory_file
from tests.rig import needs
from tests.rig.machine import copy_tree, eventually, traces
from tests.rig.transcripts import Claude

REMOTE = "https://git.example.com/dev/shop"


@pytest.fixture
def pair(machines, hub):
    """Both have consent."""
    laptop, desktop = machines("laptop"), machines("desktop")
    for each in (laptop, desktop):
        Claude(each, each.project("other")).user("bystander")
        each.join(hub)
    return laptop, desktop


def in_turn(*machines):
    for each in machines:
        each.sync()


def listed(answer):
    return {name: {each["id"] for each in part} for name, part in answer["listed"].items() if part}


@pytest.mark.parametrize("fork", ["bf1fe75a", "fb97a8d9"])
def test_a_real_fork_never_takes_its_original(machine, fork):
    copy_tree(needs.fault_home("claude-forget-fork-wipes-original"), machine.home)
    original = next(machine.home.glob(".claude/projects/*/b071e81f*"))
    assert {each[:8] for each in machine.found_in("marmot", "--role", "user")} == {"b071e81f"}
    assert listed(machine.json("forget", fork, "--yes")).keys() == {"sessions"}
    assert machine.export("b071e81f") == original.read_bytes()
    assert listed(machine.json("forget", "b071e81f", "--yes")).keys() == {"sessions", "blanked"}
    assert (traces(machine.state, "marmot"), len(machine.sessions())) == ([], 1)


def test_with_no_mark_only_a_file_that_was_made_later_is_a_copy(machine):
    old, new = Claude(machine, days_ago=9).user("oldword"), Claude(machine).user("newword")
    twin = Claude(machine).copy_of(old, is_marked=False).user("own idea")
    time.sleep(0.3)
    first, second = (Claude(machine).copy_of(new, is_marked=False).user("own idea") for _ in range(2))
    assert listed(machine.json("forget", twin.id, "--dry-run")) == {"sessions": {twin.id}, "other_holders": {old.id}}
    assert old.id in machine.ctl("forget", twin.id, first.id[:8], "--yes").stdout
    assert [machine.export(each.id) for each in (old, new, second)] == [each.bytes() for each in (old, new, second)]
    assert listed(machine.json("forget", new.id, "--yes")) == {"sessions": {new.id}, "blanked": {second.id}}
    assert (traces(machine.state, "newword"), machine.found_in("oldword")) == ([], [old.id])


def test_one_wrong_id_stops_them_all_and_a_dry_run_erases_nothing(machine):
    sessions, note = [Claude(machine).user(f"walrus {n}") for n in range(7)], machine.json("remember", "walrus")["id"]
    ids = [note, *(each.id for each in sessions)]
    assert "There is no session" in machine.ctl("forget", *ids, "ffffffff", "--yes", code=1).stderr
    shown = machine.ctl("forget", *ids, "--dry-run").stdout
    assert ([each in shown for each in ids], len(machine.hits("walrus"))) == ([True] * 8, 8)
    machine.ctl("forget", *ids, "--yes")
    assert traces(machine.state, "walrus") == []


@pytest.mark.parametrize("part", ["", "payroll"])
def test_a_folder_is_forgotten_as_it_is_left_out(machines, part):
    """The same history on two machines: one leaves the folder out from the start, and the other forgets it."""
    kept = {}
    for machine in map(machines, ("excluding", "forgetting")):
        mono, names = machine.project("mono", ""), {}
        payroll, nested = (
            machine.project("mono/payroll"),
            machine.project("mono/payroll/vendor", "https://example.com/vendor"),
        )
        if machine.home.name == "excluding":
            assert f"forget --project {mono / part}" in machine.ctl("exclude", mono / part).stdout
        for number, remote in enumerate(["", "https://example.com/old", REMOTE]):
            machine.project("mono", remote)
            names |= {Claude(machine, each).user("hello").id: f"{each.name}{number}" for each in (mono, payroll)}
            machine.sync()
        wanderer = Claude(machine).user("hello")
        wanderer.cwd = str(payroll)
        names[wanderer.user("went in").id] = "wanderer"
        others = (nested, machine.project("mono/payroll-tools"), machine.project("mono-not"))
        names |= {Claude(machine, each).user("hello").id: each.name for each in others}
        if machine.home.name == "forgetting":
            machine.ctl("forget", "--project", mono / part, "--yes")
        kept[machine.home.name] = {names[each] for each in machine.sessions()}
    expected = {"mono-not", *(["mono0", "mono1", "mono2", "payroll-tools"] if part else [])}
    assert kept == {"excluding": expected, "forgetting": expected}


def test_what_is_written_afterwards_is_kept_even_if_the_clock_was_ahead(machine):
    machine.set_clock(400 * 86_400)
    session = Claude(machine).user("regrettable")
    session.agent(machine).user("regrettable task")
    memory = memory_file(machine, machine.project(), "regrettable habit")
    assert "memory/MEMORY.md" in machine.ctl("forget", "--project", "shop", "--dry-run").stdout
    machine.ctl("forget", "--project", "shop", "--yes")
    machine.ctl("stop")
    machine.set_clock(0)
    copy_tree(machine.home / ".claude", machine.home / "copy")
    shutil.rmtree(machine.home / ".claude")
    (machine.home / "copy").rename(machine.home / ".claude")
    assert (machine.sync()["sessions"], traces(machine.state, "regrettable")) == (0, [])
    fresh = Claude(machine).user("afterwards")
    session.user("afterwards")
    memory.write_text("written afterwards")
    machine.sync()
    assert len({fresh.id, session.id} | (found := set(machine.found_in("afterwards")))) == len(found) == 3
    assert traces(machine.state, "regrettable") == []


def test_a_session_that_went_on_elsewhere_did_not_end_before_the_date(pair, hub):
    laptop, desktop = pair
    session = Claude(desktop, days_ago=100).user("long-running")
    Claude(desktop, days_ago=100).user("regrettable")
    in_turn(desktop, laptop)
    desktop.ctl("stop")
    session.days_ago = 0
    session.user("today")
    assert session.id in laptop.json("forget", "--before", "7d", "--yes")["sessions"]
    desktop.sync()
    session.user("later still")
    in_turn(desktop, laptop)
    assert laptop.export(session.id) == desktop.export(session.id) == session.bytes()
    assert [traces(each, "regrettable") for each in (laptop.state, desktop.state, hub.data)] == [[]] * 3


@pytest.mark.parametrize("rule", [("--before", "7d"), ("--project", "shop")])
def test_another_devices_rule_spares_what_is_kept_only_here(pair, machines, hub, rule):
    laptop, desktop = pair
    shop, unasked = desktop.project(remote=REMOTE), machines("unasked")
    Claude(desktop, shop, days_ago=100).user("regrettable")
    half = Claude(desktop, shop, days_ago=100).user("uploaded")
    desktop.sync()
    desktop.ctl("exclude", "--local", shop)
    local = [half.user("localword"), Claude(desktop, shop, days_ago=100).user("localword")]
    note = desktop.json("remember", "localword", cwd=shop)["id"]
    never = Claude(unasked, unasked.project(remote=REMOTE), days_ago=100).user("localword")
    unasked.login(hub)
    laptop.sync()
    laptop.ctl("forget", *rule, "--yes")
    status = desktop.sync()
    unasked.sync()
    assert {hit["id"] if hit["role"] == "note" else hit["session"] for hit in desktop.hits("localword")} == {
        note,
        *(each.id for each in local),
    }
    assert (desktop.export(half.id), unasked.found_in("localword")) == (half.bytes(), [never.id])
    assert [traces(hub.data, word) for word in ("localword", "uploaded")] + [traces(desktop.state, "regrettable")] == [
        []
    ] * 3
    assert [(each["device"], each["sessions"]) for each in status["erased_by_others"]] == [("laptop", 1)]
    assert "erased by=laptop sessions=1" in desktop.ctl("logs").stdout
    assert "keeps 1 forgotten" in laptop.ctl("devices").stdout


def test_the_preview_lists_what_only_the_hub_holds(pair, hub):
    laptop, desktop = pair
    laptop.login(hub, "--download", "notes")
    session = Claude(desktop, desktop.project(remote=REMOTE)).user("regrettable")
    in_turn(desktop, laptop)
    preview = laptop.json("forget", "--project", laptop.project(remote=REMOTE), "--dry-run")
    assert (preview["sessions"], preview["titles"]) == ([session.id], ["regrettable"])
    answer = laptop.json("forget", "--project", laptop.project(), "--yes")
    assert (answer["sessions"], answer["hub"], traces(hub.data, "regrettable")) == ([session.id], "confirmed", [])


def test_later_lines_of_a_forgotten_session_do_not_come_back_inside_a_fork(pair, hub):
    laptop, desktop = pair
    session = Claude(desktop).user("regrettable")
    in_turn(desktop, laptop)
    desktop.ctl("stop")
    fork = session.user("regrettable later").assistant("regrettable reply").fork(desktop).user("own idea")
    laptop.ctl("forget", session.id, "--yes")
    in_turn(desktop, laptop)
    assert [traces(each, "regrettable") for each in (laptop.state, desktop.state, hub.data)] == [[]] * 3
    assert laptop.found_in("own idea") == [fork.id]


def test_a_device_that_slept_through_a_redaction_is_cleaned_before_it_confirms(pair):
    laptop, desktop = pair
    desktop.ctl("exclude", "--local", desktop.project())
    Claude(desktop).user("it is batterystaple")
    desktop.sync()
    desktop.ctl("stop")
    Claude(laptop).user("so batterystaple it is")
    laptop.sync()
    assert laptop.json("redact", stdin=b"batterystaple")["devices_to_confirm"] == ["desktop"]
    desktop.sync()
    assert traces(desktop.state, "batterystaple") == []
    assert all(each["has_erased"] for each in laptop.json("devices")["devices"])


def test_a_device_that_has_heard_but_cannot_erase_does_not_confirm(pair):
    laptop, desktop = pair
    session = Claude(laptop).user("regrettable")
    in_turn(laptop, desktop)
    desktop.ctl("stop")
    with next(desktop.state.glob("index/*/terms/.tantivy-writer.lock")).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        laptop.ctl("forget", session.id, "--yes")
        desktop.ctl("search", "anything", code=None)
        eventually(lambda: session.id not in desktop.sessions())
        assert traces(desktop.state, "regrettable")
        assert {each["name"]: each["has_erased"] for each in laptop.json("devices")["devices"]}["desktop"] is False
    desktop.sync()
    assert all(each["has_erased"] for each in laptop.json("devices")["devices"])
