"""Pull, and restore on another machine."""

import os
import time

import pytest

from tests.rig.machine import eventually
from tests.rig.transcripts import Claude, Codex, github_token, noise


@pytest.fixture
def pair(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    for each in (laptop, desktop):
        Claude(each, each.project("other")).user("hello")
        each.join(hub)
    return laptop, desktop


def test_work_on_one_machine_is_found_on_the_other_even_offline(pair, hub):
    laptop, desktop = pair
    remote = "git@git.example.com:dev/shop.git"
    session = Claude(laptop, laptop.project(remote=remote)).user("kingfisher")
    [hit] = eventually(lambda: desktop.hits("kingfisher"))
    assert (hit["session"], hit["device"]) == (session.id, "laptop")
    hub.kill()
    assert session.id in desktop.shim(desktop.project("checkout", remote=remote)).call("recent")


def test_the_download_choice_is_kept_and_can_be_widened(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    shop, blog = Claude(laptop).user("one"), Claude(laptop, laptop.project("blog")).user("two")
    laptop.ctl("remember", "a note")
    laptop.join(hub)
    for choice, expected in (("notes", set()), ("Blog", {blog.id}), ("all", {shop.id, blog.id})):
        desktop.login(hub, "--download", choice)
        assert desktop.sync()["backlog"]["download_bytes"] == 0
        assert (desktop.sessions().keys(), len(desktop.json("notes")["notes"])) == (expected, 1)


def test_the_newest_sessions_are_pulled_first(machines, hub, proxy):
    laptop, desktop = machines("laptop"), machines("desktop")
    sessions = {days: Claude(laptop, days_ago=days).user(noise(3_000_000)) for days in (30, 0, 20, 40, 10)}
    laptop.join(hub)
    proxy.choose = lambda call: "502" if call == "fetch" and proxy.calls["fetch"] else None
    desktop.login(hub, url=proxy.url)
    assert desktop.sync(code=1)["backlog"]["download_bytes"] > 0
    assert desktop.sessions().keys() == {sessions[0].id, sessions[10].id}


def test_restore_brings_side_files_with_masks_and_a_fresh_mtime(pair):
    laptop, desktop = pair
    token = github_token()
    session = Claude(laptop, days_ago=90).user(f"key {token}")
    agent = session.agent(laptop).user("sub-task")
    laptop.sync()
    before = desktop.sync()["archived_bytes"]
    checkout = desktop.project("my shop")
    said = desktop.ctl("restore", session.id[:8], "--cwd", checkout).stdout
    assert f"cd '{checkout}' && claude --resume {session.id}" in said
    assert "from laptop" in said
    restored = Claude(desktop, checkout, session.id)
    assert restored.bytes() == session.bytes().replace(token.encode(), b"*" * len(token))
    assert restored.agent(desktop).bytes() == agent.bytes()
    assert time.time() - restored.path.stat().st_mtime < 3600
    assert desktop.sync()["archived_bytes"] == before


def test_continuing_on_both_keeps_both_branches_as_one_session(pair):
    laptop, desktop = pair
    session = Claude(laptop).user(f"common {github_token()}")
    laptop.sync()
    desktop.sync()
    desktop.ctl("restore", session.id, "--cwd", desktop.project())
    twin = Claude(desktop, session=session.id).user("desktop way")
    session.user("laptop way")
    for each in (laptop, desktop, laptop):
        each.sync()
    assert len(laptop.versions(session.id)) == 2
    assert laptop.versions(session.id) == desktop.versions(session.id)
    assert {hit["device"]: hit["text"] for hit in laptop.hits("way")} == {
        "laptop": "laptop way",
        "desktop": "desktop way",
    }
    assert len(desktop.hits("common")) == 1

    own = session.bytes()
    theirs = 1 + (laptop.export(session.id) != twin.bytes())
    assert "never overwrites" in laptop.ctl("restore", session.id, "--branch", theirs, code=1).stderr
    laptop.ctl("restore", session.id)
    assert session.bytes() == own


def test_coming_back_extends_the_local_file_and_keeps_its_secrets(pair):
    laptop, desktop = pair
    session = Claude(laptop).user(f"key {github_token()}")
    original = session.bytes()
    laptop.sync()
    desktop.sync()
    desktop.ctl("restore", session.id, "--cwd", desktop.project())
    twin = Claude(desktop, session=session.id).user("continued")
    desktop.sync()
    laptop.sync()
    laptop.ctl("restore", session.id)
    assert session.bytes() == original + twin.bytes()[len(original) :]
    session.user("and home again")
    cycle = laptop.sync()["last_cycle"]
    assert (cycle["conflicts"], cycle["truncated"], laptop.sessions()[session.id]["branches"]) == (0, 0, 1)


@pytest.mark.parametrize("client", [Claude, Codex])
def test_a_session_that_the_client_deleted_is_restored_with_no_hub(machine, client):
    session = client(machine, machine.project("магазин" + "x" * 200)) if client is Codex else client(machine)
    data = session.user("precious").bytes()
    machine.sync()
    os.unlink(session.path)
    [path] = machine.json("restore", session.id)["files"]
    with open(path, "rb") as file:
        assert file.read() == data


def test_a_project_to_download_that_the_hub_lacks_is_pointed_out_and_each_device_is_linked_once(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    session = Claude(laptop).user("one")
    credentials = {"MMW_ENDPOINT": hub.url, "MMW_API_KEY": hub.key}
    assert laptop.in_terminal("mmwctl", "login", typed="\nyes\n", **credentials)[0] == 0
    assert laptop.sync()["confirmed"]["files"] == 1
    assert laptop.ctl("audit").stdout.count("linked a device") == 1
    _, shown = desktop.in_terminal("mmwctl", "login", typed="yes\nShop\n", **credentials)
    assert f"no project called yes. Its projects: {laptop.project()}." in shown
    desktop.sync()
    assert desktop.sessions().keys() == {session.id}
    assert "no project called shpo" in desktop.login(hub, "--download", "shpo").stderr
