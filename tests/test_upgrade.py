"""What a released mmwd stored opens whole, and its devices go on syncing."""

import shutil

import pytest

from tests.capture.test_leaving_out import memory_file
from tests.memory.store.test_projects import SHOP, STORE, projects, seen_from
from tests.rig import needs
from tests.rig.hub import Hub
from tests.rig.machine import copy_tree, traces
from tests.rig.releases import FORMAT_1, programs_of
from tests.rig.transcripts import Claude, Codex

pytestmark = pytest.mark.both_databases


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return programs_of(FORMAT_1, tmp_path_factory.mktemp("released"))


def held(machine):
    notes = [
        (each["id"], each["text"], each.get("conflict"), each.get("overruled"))
        for each in machine.json("notes", "--all")["notes"]
    ]
    return {
        session: machine.export(session) for session in machine.sessions() if not session.startswith("memory")
    }, notes


def test_format_1(machines, new_database, tmp_path, cleanup, released):
    hub = cleanup.enter_context(Hub(tmp_path / "hub", new_database()))
    laptop, desktop, lost = everyone = [machines(name) for name in ("laptop", "desktop", "lost")]
    current = {each: dict(each.env) for each in (hub.machine, *everyone)}
    for each in current:
        each.env |= released
    hub.start()
    shop, own = laptop.project("shop", ""), set()
    for remote in ("", SHOP, STORE):
        laptop.project("shop", remote)
        own.add(Claude(laptop, shop).user("walrus and batterystaple").id)
        laptop.sync()
    windows, private = Claude(laptop, r"C:\Users\dev\app").user("gecko"), laptop.project("private")
    laptop.ctl("exclude", private)
    Codex(laptop, private).user("privateword")
    regretted = Claude(laptop, laptop.project("gone", "https://example.com/gone")).user("regrettable")
    memory = memory_file(laptop, regretted.cwd, "regrettable habit")
    notes = [laptop.json("remember", "--fact-key", "db", name, cwd=shop)["id"] for name in ("MySQL", "SQLite")]
    laptop.ctl("notes", "settle", notes[0])
    laptop.join(hub)
    laptop.ctl("forget", "--project", "gone", "--yes")
    laptop.ctl("redact", stdin=b"batterystaple")
    for each in (desktop, lost):
        each.login(hub)
        each.sync()
    laptop.ctl("devices", "revoke", "lost")
    app = hub.client(hub.add_key("shop", "--service"), "ann")
    app.add({"text": "I adopted a heron."})
    before = held(laptop), held(desktop)
    assert (
        len(projects_before := {each["project"] for each in laptop.sessions().values()}),
        "" in projects_before,
    ) == (4, True)

    hub.kill()
    hub.machine.env = current[hub.machine]
    hub.start()
    late = Claude(laptop, shop).user("walrus while the hub was newer")
    assert "Upgrade it" in laptop.sync(code=1)["last_cycle"]["error"]
    for each in everyone:  # Their daemons are running.
        each.env = current[each]
    for each in (laptop, desktop):
        assert each.sync()["last_cycle"]["state"] in ("ok", "consent_required")
        assert (each.json("verify")["faults"], traces(each.state, hub.key)) == ([], [])
    for machine, (sessions, notes) in zip((laptop, desktop), before, strict=True):
        now = held(machine)
        assert (now[0].items() >= sessions.items(), now[1]) == (True, notes)
    assert seen_from(laptop, shop) == seen_from(desktop, desktop.project("clone", STORE)) == {*own, late.id}
    assert (projects(laptop).keys(), laptop.found_in("gecko", "--project", "app")) == (
        {"git.example.com/dev/store", "/mnt/c/Users/dev/app"},
        [windows.id],
    )
    assert (
        "heron" in app.ask("search", query="heron")["hits"][0]["text"],
        "walrus" in hub.client().text("search", query="walrus"),
    ) == (True, True)

    (lost.state / "device.json").unlink()
    lost.sync(code=1)
    memory.write_text("a habit of today")
    Claude(laptop, shop).user("batterystaple again")
    laptop.sync()
    assert hub.client().text("search", query="habit").count("habit") == 1
    for word in ("regrettable", "privateword", "batterystaple"):
        assert [traces(each, word) for each in (laptop.state, desktop.state, hub.data)] == [[]] * 3


def test_a_codex_session_that_was_stored_as_two_branches_becomes_one_conversation(machine, released):
    copy_tree(needs.fault_home("codex-revert-segments"), machine.home)
    sources, current = sorted(path.read_bytes() for path in machine.home.glob(".codex/**/*.jsonl")), dict(machine.env)
    machine.env |= released
    machine.sync()
    assert [each["branches"] for each in machine.sessions().values()] == [2]
    machine.env = current
    for _ in range(2):  # The restored file is captured, and is then held under its name as well.
        shutil.rmtree(machine.home / ".codex")
        machine.ctl("restore", "01a2d78a", "--cwd", machine.home)
        assert sorted(path.read_bytes() for path in machine.home.glob(".codex/**/*.jsonl")) == sources
        made = machine.json("outline", "01a2d78a")
        assert [each["undone"] for each in made["turns"]] == [False, True, False]
        assert (made["about"]["branches"], made["about"]["tokens"], len(machine.hits("customer"))) == (1, 330, 2)
