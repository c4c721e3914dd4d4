import json
import re

import pytest

from tests.rig.machine import traces
from tests.rig.transcripts import Claude, github_token


def saved_id(answer):
    return re.search(r"n-\w+", answer)[0]


def test_a_note_is_durable_before_the_reply_and_says_where_it_came_from(machine):
    token = github_token()
    shim = machine.shim(CLAUDE_CODE_SESSION_ID="abc").initialize(name="claude-code")
    shim.call("remember", content=f"The staging token is {token}", workspace="Ops")
    machine.kill()
    Claude(machine).user("staging is down")
    hits = {hit["role"]: hit for hit in machine.hits("staging")}
    assert hits.keys() == {"note", "user"}
    assert [hits["note"][key] for key in ("client", "session", "project")] == ["claude", "abc", str(machine.project())]
    assert traces(machine.state, token[4:]) == []
    assert [len(machine.hits("staging", "--workspace", name)) for name in ("ops", "default")] == [2, 1]
    assert "staging token" in machine.shim(machine.project("another")).call("search", query="staging")


def test_a_conflict_is_told_at_once_shown_newest_first_and_can_be_settled(machine):
    shim = machine.shim()
    old = saved_id(shim.call("remember", content="database engine: MySQL", fact_key="db.engine"))
    assert saved_id(shim.call("remember", content="database engine: MySQL", fact_key="db.engine")) == old
    answer = shim.call(
        "remember", content="Since the long migration our database engine is PostgreSQL", fact_key="DB.engine"
    )
    new = saved_id(answer)
    assert all(part in answer for part in ("conflict", old, "MySQL"))
    assert [(hit["id"], hit["conflict"]) for hit in machine.hits("database engine")] == [(new, [old]), (old, [new])]
    assert len(machine.json("notes", "--conflicts")["notes"]) == 2
    machine.ctl("notes", "settle", new[:8])
    assert [(hit["id"], hit.get("conflict")) for hit in machine.hits("database engine")] == [(new, None)]
    assert "[overruled]" in shim.call("read", id=new)


def test_a_changed_source_makes_its_notes_stale(machine):
    shim = machine.shim()
    for text, source_hash in (("timeout is 30", "aaa"), ("retries are 3", "bbb")):
        shim.call("remember", content=text, source_id="config.yml", source_hash=source_hash)
    counts = json.loads(shim.call("validate_memory", source_id="config.yml", current_source_hash="bbb"))
    assert counts == {"checked": 2, "stale": 1, "conflicts": 0}
    assert ["[stale]" in shim.call("search", query=word) for word in ("timeout", "retries")] == [True, False]
    assert machine.json("validate", "config.yml", "aaa")["stale"] == 1
    assert "[stale]" not in shim.call("search", query="timeout")
    assert "2" in shim.call("forget", source_id="config.yml")
    assert machine.hits("timeout retries") == []


def test_a_model_hides_only_notes_and_they_are_erased_after_thirty_days(machine):
    session, shim = Claude(machine).user("hello"), machine.shim()
    kept, doomed = (saved_id(shim.call("remember", content=text)) for text in ("keepword", "doomword"))
    assert "no note" in shim.call("forget", memory_id=session.id, is_error=True)
    for note in (kept, doomed):
        shim.call("forget", memory_id=note)
    assert (machine.hits("keepword doomword"), len(machine.json("notes", "--all")["notes"])) == ([], 2)
    assert "forgotten" in shim.call("read", id=doomed, is_error=True)
    machine.ctl("notes", "unhide", kept)
    for days, is_there in ((29, True), (31, False)):
        machine.ctl("stop")
        machine.set_clock(days * 86_400)
        machine.sync()
        assert bool(traces(machine.state, "doomword")) == is_there
    assert [hit["id"] for hit in machine.hits("keepword doomword")] == [kept]


def test_notes_saved_offline_sync_exactly_once_and_their_conflict_is_found(machines, hub, proxy):
    laptop, desktop = machines("laptop"), machines("desktop")
    for each in (laptop, desktop):
        each.login(hub, url=proxy.url)
    proxy.choose = lambda call: "502"
    ids = [each.json("remember", "--fact-key", "port", f"port of {each.home.name}")["id"] for each in (laptop, desktop)]
    proxy.fail_once("push", "lost_ack")
    for each in (laptop, desktop) * 3:
        each.sync(code=None)
    assert proxy.fired["lost_ack"]
    for each in (laptop, desktop):
        assert [(n["id"], n["device"], n["conflict"]) for n in each.json("notes")["notes"]] == [
            (ids[1], "desktop", ids[:1]),
            (ids[0], "laptop", ids[1:]),
        ]
    laptop.ctl("notes", "settle", ids[0])
    laptop.sync()
    desktop.sync()
    assert [hit["id"] for hit in desktop.hits("port")] == ids[:1]


def test_empty_and_oversized_notes_are_refused(machine):
    assert "empty" in machine.ctl("remember", " ", code=2).stderr
    assert "100,000" in machine.ctl("remember", "-", stdin=b"x" * 100_001, code=2).stderr


def test_the_brief_keeps_to_its_budget_and_its_project(machine):
    Claude(machine).user("Migrate the invoices").assistant("Half done.")
    shim = machine.shim()
    for number in range(40):
        shim.call("remember", content=f"fact{number} " + "detail " * 50)
    machine.ctl("remember", "foreign fact", cwd=machine.project("other"))
    text = machine.json("brief", cwd=machine.project())["text"]
    assert len(text) / 4 <= 500
    assert ("fact39" in text, "Half done." in text, "foreign" in text) == (True, True, False)


def test_notes_conflict_only_within_a_project(machine):
    first = machine.json("remember", "--fact-key", "db.engine", "PostgreSQL", cwd=machine.project("shop", ""))
    assert "conflict" not in machine.shim(machine.project("ledger")).call(
        "remember", content="SQLite", fact_key="db.engine"
    )
    moved = machine.project("shop").rename(machine.home / "moved")
    second = machine.json("remember", "--fact-key", "db.engine", "MySQL", cwd=moved)
    assert [each["id"] for each in second["conflicts"]] == [first["id"]]


@pytest.mark.parametrize("how", ["settle", "hide"])
def test_a_conflict_that_two_machines_settle_differently_is_back(machines, hub, proxy, how):
    both = machines("laptop"), machines("desktop")
    ids = [both[0].json("remember", "--fact-key", "port", port)["id"] for port in ("8080", "9090")]
    for each in both:
        each.login(hub, url=proxy.url)
        each.sync()
    proxy.choose = lambda call: "502"
    for each, note in zip(both, ids, strict=True):
        each.ctl("notes", how, note)
    proxy.choose = lambda call: None
    for each in both * 2:
        each.sync()
    assert [{note["id"] for note in each.json("notes", "--conflicts")["notes"]} for each in both] == [set(ids)] * 2
    both[0].ctl("notes", "settle", ids[1])
    for each in both:
        each.sync()
    assert [note["id"] for note in both[1].json("notes")["notes"]] == ids[1:]
    both[1].ctl("notes", "hide", ids[1])
    assert both[1].json("notes")["notes"] == []
