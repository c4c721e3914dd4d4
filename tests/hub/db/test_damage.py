"""Damage on the hub, and what a restore keeps."""

import json
import os

import pytest

from tests.rig import damage
from tests.rig.machine import eventually, traces
from tests.rig.transcripts import Claude, noise

SECRET = "correcthorsebattery"


def spoil(hub, session):
    with hub.open_database() as db:
        damage.flip_in_frame(db, session.id)


def readiness(hub):
    return hub.client().get("/readyz").json()


def fetched(hub, machines, session, name="new"):
    new = machines(name)
    new.login(hub)
    new.sync()
    return new.versions(session.id)


@pytest.mark.both_databases
def test_erasure_goes_on_past_a_bad_frame_and_a_device_sends_it_again(machine, machines, hub):
    hurt, doomed = Claude(machine).user("a heron").assistant(noise(600_000)), Claude(machine).user("regrettable")
    Claude(machine).user(f"use {SECRET}")
    machine.join(hub)
    spoil(hub, hurt)
    assert machine.json("redact", stdin=SECRET.encode())["hub"] == "confirmed"
    machine.ctl("forget", "--yes", doomed.id)
    assert traces(hub.data, SECRET) == traces(hub.data, "regrettable") == []
    assert "frames_set_aside" in hub.log()
    eventually(lambda: readiness(hub)["intact"])
    assert fetched(hub, machines, hurt) == [hurt.bytes()]


def test_what_no_device_sends_is_reported_and_named_and_reaches_all_when_it_comes(machine, machines, hub):
    hurt = Claude(machine).user("a heron").assistant(noise(600_000)).user("last words")
    machine.join(hub)
    machine.ctl("stop")
    spoil(hub, hurt)
    assert hub.machine.run("mmw-hub", "verify").returncode == 1
    answer = hub.client().get("/readyz")
    assert (answer.status_code, "mmw-hub verify --repair" in answer.json()["fix"]) == (503, True)
    [lost] = json.loads(hub.admin("verify", "--repair", "--wait", "0", "--json"))["lost"]["dev"]
    assert (lost["session"], lost["start"], readiness(hub)["status"]) == (hurt.id, 0, "ok")

    desktop = machines("desktop")
    desktop.login(hub)
    assert (desktop.sync()["health"], desktop.found_in("last words"), desktop.found_in("heron")) == (
        "ok",
        [hurt.id],
        [],
    )
    machine.sync()
    desktop.sync()
    assert desktop.versions(hurt.id) == machine.versions(hurt.id) == [hurt.bytes()]


@pytest.mark.parametrize("is_running", [False, True])
def test_a_hub_whose_file_is_gone_keeps_its_accounts_and_erasures(machine, machines, hub, is_running):
    kept, doomed = Claude(machine).user("a heron"), Claude(machine).user("regrettable")
    machine.join(hub)
    machine.ctl("forget", "--yes", doomed.id)
    hub.admin("key", "revoke", revoked := hub.add_key())
    if is_running:
        damage.settle(hub.data / "hub.db")
        os.truncate(hub.data / "hub.db", 3 * damage.PAGE)
    else:
        hub.kill()
        for path in hub.data.glob("hub.db*"):
            path.unlink()
    assert "rebuilt" in hub.admin("verify", "--repair", "--wait", "0")
    if not is_running:
        hub.start()
    machine.sync()
    assert hub.client(revoked).call("search", query="heron").status_code == 401
    assert (fetched(hub, machines, kept), traces(hub.data, "regrettable")) == ([kept.bytes()], [])


@pytest.mark.both_databases
def test_a_restore_keeps_revocations_and_erasures(machine, machines, hub, tmp_path):
    doomed, thief = Claude(machine).user("regrettable"), machines("stolen")
    Claude(machine).user(f"use {SECRET}")
    machine.join(hub)
    thief.login(hub)
    revoked, leaver, service = hub.add_key(), hub.add_key("leaver"), hub.add_key("shop", "--service")
    hub.client(leaver).text("remember", content="farewell")
    for user, text in (("ann", "unmentionable"), ("bob", "departed")):
        hub.client(service, user).add({"id": "1", "text": text})
    hub.admin("backup", tmp_path / "backup.db")

    hub.admin("key", "revoke", revoked)
    hub.admin("account", "delete", "leaver", "--yes")
    hub.admin("account", "delete", "shop", "--end-user", "bob", "--yes")
    hub.client(service, "ann").ask("forget", items=["1"])
    machine.ctl("devices", "revoke", "stolen")
    machine.ctl("redact", stdin=SECRET.encode())
    machine.ctl("forget", "--yes", doomed.id)
    machine.ctl("stop")
    hub.kill()
    hub.admin("restore", "--yes", tmp_path / "backup.db")
    assert [
        text for text in (SECRET, "regrettable", "farewell", "unmentionable", "departed") if traces(hub.data, text)
    ] == []
    hub.start()
    assert [hub.client(key).call("search", query="x").status_code for key in (revoked, leaver)] == [401, 401]
    assert "revoked" in thief.ctl("sync", code=1).stderr
    assert machine.sync()["last_cycle"]["state"] == "ok"
