"""Promises of privacy that must also hold for huge sessions, and for copies that hold only a part."""

import json

import pytest

from tests.rig.machine import traces
from tests.rig.transcripts import Claude, Codex, github_token


def test_a_long_session_is_forgotten_through_a_proxy_that_limits_bodies(machine, hub, proxy):
    session = Claude(machine)
    session.write(b"".join(session.said("user", "regrettable") for _ in range(12_000)))
    machine.join(hub, url=proxy.url)
    proxy.body_limit = 100_000
    assert machine.json("forget", session.id, "--yes")["hub"] == "confirmed"
    hub.await_erasure("regrettable")


def test_a_line_of_very_many_strings_is_blanked_through_a_proxy_that_limits_bodies(machine, hub, proxy):
    session = Claude(machine)
    session.write(session.said("user", "hello", toolUseResult=["so regrettable"] * 12_000))
    fork = session.fork(machine).user("its own")
    machine.join(hub, url=proxy.url)
    proxy.body_limit = 100_000
    assert machine.json("forget", session.id, "--yes")["hub"] == "confirmed"
    assert machine.sync()["last_cycle"]["state"] == "ok"
    assert b"regrettable" not in machine.export(fork.id)
    hub.await_erasure("regrettable")


def test_a_torn_line_in_a_forks_copy_is_blanked_in_linear_time(machine):
    session = Claude(machine).user("hello")
    session.write(b'{"type":"user","message":"' + b'\\"' * 200_000 + b"regrettable\n")
    fork = session.fork(machine).user("its own")
    machine.sync()
    machine.ctl("forget", session.id, "--yes")
    machine.sync()
    assert traces(machine.state, "regrettable") == []
    assert machine.found_in('"its own"') == [fork.id]


@pytest.mark.parametrize("how", ["", "local"])
def test_a_folder_that_is_left_out_counts_however_many_came_before_it(machine, hub, how):
    (machine.project("private") / ".mmwignore").write_text(how)
    session = Claude(machine)
    for number in range(1100):
        session.cwd = f"{machine.home}/work/shop/{number}"
        session.user("hello")
    machine.join(hub)
    session.cwd = str(machine.project("private"))
    session.user("confidential")
    machine.sync()
    assert (traces(hub.data, "confidential"), len(machine.hits("confidential"))) == ([], bool(how))


def test_redact_says_when_the_hub_cannot_learn_the_secret(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    Claude(desktop).user("it is elsewhere-secret or both-secret")
    desktop.join(hub)
    laptop.login(hub, "--download", "notes")
    Claude(laptop).user("never uploaded: both-secret")
    for secret in (b"elsewhere-secret", b"both-secret"):
        shown = laptop.ctl("redact", stdin=secret).stdout
        assert ("only on this device" in shown, "has done the same" in shown) == (True, False)
    assert laptop.json("redact", stdin=b"both-secret") == {
        "places": 0,
        "hub": "unaware",
        "devices_to_confirm": [],
        "devices_out_of_reach": [],
    }
    assert desktop.json("redact", stdin=b"both-secret")["hub"] == "confirmed"

    laptop.login(hub, "--download", "all")
    laptop.sync()
    laptop.sync()
    hub.await_erasure("elsewhere-secret", "both-secret")


@pytest.mark.parametrize("shell", ["CLAUDECODE", "GEMINI_CLI"])
def test_json_that_a_model_asks_for_is_not_captured_again(machine, shell):
    session = Claude(machine).user('the "confidential" zebra')
    machine.ctl("remember", "a confidential zebra")
    machine.sync()
    commands = [("search", "zebra"), ("show", session.id), ("sessions",), ("notes",)]
    printed = [machine.ctl(*command, "--json", **{shell: "1"}).stdout for command in commands]
    picked = json.loads(printed[0])["hits"][0]["text"]
    asker = Claude(machine)
    for output in (*printed, picked, machine.ctl("sessions", **{shell: "1"}).stdout):
        assert "confidential" in output
        asker.tool("mmwctl", output)
    machine.sync()
    assert b"confidential" not in machine.export(asker.id)
    assert machine.json("show", session.id)["messages"][0]["text"] == 'the "confidential" zebra'


def test_an_export_that_a_model_asks_for_is_not_captured_again(machine):
    session = Claude(machine).user("the confidential zebra").tool("cat log", "confidential\n" * 200_000)
    printed = machine.ctl("export", session.id, CLAUDECODE="1").stdout
    assert printed.count("confidential") > 200_000
    asker = Claude(machine).tool("mmwctl", printed)
    machine.sync()
    assert b"confidential" not in machine.export(asker.id)
    exact = ("export", session.id, "--format", "jsonl")
    refused = machine.ctl(*exact, code=2, CLAUDECODE="1")
    assert (refused.stdout, "--output" in refused.stderr) == ("", True)
    assert machine.ctl(*exact, "-o", "kept.jsonl", CLAUDECODE="1").stdout == ""
    assert "File exists" in machine.ctl("export", session.id, "-o", "kept.jsonl", code=1).stderr
    assert (machine.home / "kept.jsonl").read_bytes() == session.bytes()
    machine.ctl("export", "nothing", "-o", "empty.md", code=1)
    assert not (machine.home / "empty.md").exists()


def test_a_secret_counts_once_however_often_its_record_is_written(machine):
    token, rollout = github_token(), Codex(machine)
    item, event = rollout.said("user", f"{token} and {github_token()}").splitlines(keepends=True)
    rollout.write(item)
    assert machine.sync()["masked"] == {"github_token": 2}
    rollout.write(event)
    Claude(machine).tool("cat .env", token)
    assert machine.sync()["masked"] == {"github_token": 3}
