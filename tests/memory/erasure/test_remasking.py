"""What to rotate, and masking again what older rules let through."""

import json
import re

import pytest
import zstandard

from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Session
from mmwd.sync import wire
from tests.rig.hub import Hub
from tests.rig.machine import eventually, traces
from tests.rig.page import Ui
from tests.rig.releases import FORMAT_1, programs_of
from tests.rig.transcripts import Claude, Codex, github_token

MISSED = "Xk29vLq8Zp41"
LEAK = f"the password for the admin account is {MISSED}"


def listed(machine, *options):
    return {each["kind"]: each for each in machine.json("secrets", *options)["secrets"]}


def test_each_secret_is_listed_once_with_its_places_on_every_machine(machine, machines, hub, cleanup):
    token, other = github_token(), machine.project("other")
    first = Claude(machine, days_ago=3).user("hello").assistant("hi").user(f"use {token}").assistant("done")
    Codex(machine, other).user(f"again {token}")
    doomed = Claude(machine).user("connect to postgres://shop:Zx81kkPq3@db/shop")
    Claude(machine).user("the wifi code is batterystaple")
    note = machine.json("remember", f"deploy with {token}")["id"]
    machine.join(hub)
    machine.ctl("redact", stdin=b"batterystaple")
    assert listed(machine).keys() == {"github_token", "url_password", "redacted"}
    machine.ctl("forget", "--yes", doomed.id)
    desktop = machines("desktop")
    desktop.login(hub)
    desktop.sync()
    for each in (machine, desktop):
        secrets = listed(each)
        found = secrets["github_token"]
        assert (secrets.keys(), len(each.json("secrets")["secrets"])) == ({"github_token", "redacted"}, 2)
        assert (found["times"], found["sessions"], found["notes"], found["length"]) == (3, 2, 1, len(token))
        assert note in [place["id"] for place in found["places"]]
        assert found["places"][-1]["session"] == first.id
        assert f"use {'*' * len(token)}" in each.ctl("show", found["places"][-1]["id"], "--around", "0").stdout
    assert listed(machine, "--project", "other").keys() == {"github_token"}
    ui = cleanup.enter_context(Ui(machine))
    page, shown = ui.http.get("/secrets").text, machine.ctl("secrets").stdout
    place = listed(machine)["github_token"]["places"][-1]["id"]
    assert f'/read/{place}#{place}"' in page
    assert not re.search(f"{token[4:]}|batterystaple", page + shown + json.dumps(listed(machine)))


@pytest.mark.both_databases
def test_an_upgrade_masks_what_release_1_missed_in_every_copy(machines, new_database, tmp_path, cleanup):
    released = programs_of(FORMAT_1, tmp_path)
    hub = cleanup.enter_context(Hub(tmp_path / "hub", new_database()))
    laptop, desktop = machines("laptop"), machines("desktop")
    current = {each: dict(each.env) for each in (hub.machine, laptop, desktop)}
    for each in current:
        each.env |= released
    sessions = [Claude(laptop).user(LEAK).assistant(f"and {github_token()}") for _ in range(2)]
    laptop.ctl("remember", LEAK)
    laptop.join(hub.start())
    hub.client(hub.add_key("shop", "--service"), "ann").add({"text": LEAK, "title": LEAK, "kind": "document"})
    Claude(desktop).user("hello")
    desktop.join(hub)
    sessions[1].path.unlink()
    hub.kill()
    unsent = Claude(desktop).user(LEAK)
    desktop.sync(code=1)
    unsent.path.unlink()
    assert all(traces(each, MISSED) for each in (laptop.state, desktop.state, hub.data))

    for each in current:
        each.env = current[each]
    hub.start().await_erasure(MISSED)
    for each in (desktop, laptop):
        each.sync()
    assert [traces(each, MISSED) for each in (laptop.state, desktop.state, hub.data)] == [[]] * 3
    assert laptop.versions(unsent.id) == desktop.versions(unsent.id)
    assert len(laptop.versions(sessions[0].id)) == 1
    secrets = laptop.json("secrets")["secrets"]
    by_session = [
        {
            place["session"]
            for each in secrets
            if (each["kind"] == "github_token") == is_token
            for place in each["places"]
        }
        for is_token in (True, False)
    ]
    assert by_session == [{each.id for each in sessions}, {"", unsent.id, *(each.id for each in sessions)}]


def test_a_device_with_older_rules_cannot_bring_clear_text_in(machine, hub):
    session = Claude(machine).user(LEAK)
    piece = wire.Piece(
        Session("claude", session.id, (), "d1", 1),
        "",
        0,
        0,
        "d1",
        "old",
        1,
        1,
        {},
        [zstandard.compress(session.bytes())],
        1,
    )
    call = wire.PushCall(wire.Caller("d1", "old", True), [Note("n-1", LEAK, 1)], [piece])
    assert hub.client().sync("push", call).status_code == 200
    found = hub.client().text("search", query="admin account")
    assert (MISSED in found, "n-1" in found, session.id in found, "*" * len(MISSED) in found) == (
        False,
        True,
        True,
        True,
    )
    eventually(lambda: not traces(hub.data, MISSED))
