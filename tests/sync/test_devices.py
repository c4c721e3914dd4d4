"""A device has a credential of its own, and can put nothing outside a session's folder on another."""

import json

import pytest

from mmwd.sync import wire
from tests.hub.sync.test_limits import CALLER, piece
from tests.rig.machine import copy_tree, traces
from tests.rig.transcripts import Claude


@pytest.mark.both_databases
def test_revoking_ends_a_devices_credential_whatever_it_then_calls_itself(machines, hub):
    laptop, lost, clone = machines("laptop"), machines("lost"), machines("clone")
    session = Claude(laptop).user("hello")
    laptop.join(hub)
    lost.login(hub)
    lost.sync()
    lost.ctl("stop")
    assert traces(lost.state, hub.key) == []
    (lost.state / "mmwd.sock").unlink()
    copy_tree(lost.state, clone.state)
    assert clone.sync()["sessions"] == 1
    credential = json.loads((lost.state / "link.json").read_text())["endpoint"]["key"]
    laptop.ctl("devices", "revoke", json.loads((lost.state / "device.json").read_text())["id"])
    (lost.state / "device.json").unlink()
    for each in (lost, clone):
        assert "this device was revoked" in each.sync(code=1)["last_cycle"]["error"]
        each.ctl("login", code=1)
    lost.ctl("forget", session.id, "--yes")
    assert hub.client(credential).rpc("tools/list").status_code == 403
    assert laptop.sync()["sessions"] == 1
    hub.admin("key", "revoke", hub.key)
    assert "401" in laptop.sync(code=1)["last_cycle"]["error"]


def test_a_key_alone_or_another_devices_credential_does_not_sync(hub):
    client, other = hub.client(), wire.Caller("d2", "other", True)
    assert client.sync("changes", wire.ChangesCall(CALLER, 0)).status_code == 200
    assert client.sync("changes", wire.ChangesCall(other, 0)).status_code == 403
    client.device_headers = {}
    assert client.sync("changes", wire.ChangesCall(CALLER, 0)).status_code == 403


def test_a_sessions_files_are_restored_inside_its_own_folder(machine, hub):
    said = Claude(machine).said("user", "hello")
    names = ("", "memory/MEMORY.md", "agent-x/notes.md", "tool-results/a.txt")
    pieces = [*(piece(said, "s1", name) for name in names), piece(said, "memory"), piece(said, "memory", "MEMORY.md")]
    hub.client().sync("push", wire.PushCall(CALLER, pieces=pieces)).raise_for_status()
    machine.login(hub)
    machine.sync()
    remarks = [remark for each in ("s1", "memory") for remark in machine.json("restore", each)["remarks"]]
    [project] = (machine.home / ".claude/projects").iterdir()
    files = {str(each.relative_to(project)) for each in project.rglob("*") if each.is_file()}
    assert files == {"s1.jsonl", "s1/tool-results/a.txt", "memory.jsonl"}
    assert sum("was not restored" in each for each in remarks) == 3
