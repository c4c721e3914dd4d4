"""A backup is made while the daemon runs, and read back also when it is damaged."""

import os

import pytest

from tests.rig import damage
from tests.rig.machine import traces
from tests.rig.transcripts import Claude, noise

SECRET = "correcthorsebattery"


@pytest.fixture
def saved(machine, tmp_path):
    """A backup, and the sessions in it."""
    sessions = [Claude(machine).user(f"heron{number}x").assistant(noise(60_000)) for number in range(4)]
    machine.ctl("remember", "We deploy on Fridays")
    machine.ctl("backup", tmp_path / "backup.db")
    return tmp_path / "backup.db", sessions


def test_a_backup_brings_everything_to_a_new_machine_but_nothing_erased_or_private_leaves(
    machine, machines, hub, tmp_path
):
    forked, doomed = Claude(machine).user(f"use {SECRET}"), Claude(machine).user("regrettable")
    diary = Claude(machine, machine.project("diary")).user("confessions")
    machine.ctl("exclude", "--local", machine.project("diary"))
    machine.sync()
    forked.path.write_bytes(forked.said("user", "another form"))
    machine.ctl("redact", stdin=SECRET.encode())
    machine.ctl("forget", "--yes", doomed.id)
    machine.ctl("remember", "We deploy on Fridays")
    machine.ctl("backup", backup := tmp_path / "backup.db")
    assert backup.stat().st_mode & 0o077 == 0
    assert "exists already" in machine.ctl("backup", backup, code=1).stderr

    new = machines("desktop")
    Claude(new, session=doomed.id).user("regrettable")
    Claude(new).user(f"again {SECRET}")
    for _ in range(2):
        report = new.json("import", backup)
        assert (report["sessions"], report["notes"], report["lost"]) == (2, 1, [])
    assert new.versions(forked.id) == machine.versions(forked.id)
    assert (len(new.versions(forked.id)), new.found_in("confessions")) == (2, [diary.id])
    assert traces(new.state, SECRET) == traces(new.state, "regrettable") == []
    new.join(hub)
    assert (bool(traces(hub.data, "another form")), traces(hub.data, "confessions")) == (True, [])


def test_what_was_forgotten_since_does_not_come_back(saved, machine, machines):
    backup, sessions = saved
    machine.ctl("forget", "--yes", sessions[0].id)
    assert machine.json("import", backup)["forgotten"] == 1
    new = machines("desktop")
    new.ctl("forget", "--yes", "--project", machine.project())
    new.ctl("import", backup)
    assert traces(machine.state, "heron0x") == traces(new.state, "heron1x") == []


WAYS = {
    "head": lambda path: damage.zero(path, 0, 3 * damage.PAGE),
    "middle": lambda path: damage.zero(path, path.stat().st_size // 2, 3 * damage.PAGE),
    "tail": lambda path: os.truncate(path, path.stat().st_size * 2 // 3),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_damaged_backup_gives_all_that_is_sound_and_names_the_rest(saved, machines, way):
    backup, sessions = saved
    WAYS[way](backup)
    new = machines("desktop")
    report = new.json("import", backup)
    lost = {each["session"] for each in report["lost"]}
    assert (report["sessions"], report["notes"], report["unreadable"]) == (4, 1, {})
    assert {each.id for each in sessions if new.export(each.id) != each.bytes()} == lost
    assert len(lost) < 4
    assert bool(lost) == (way != "head")


def test_a_backup_fills_what_was_lost_and_a_copied_archive_is_read_too(saved, machine, machines):
    backup, sessions = saved
    whole = sessions[0].bytes()
    sessions[0].path.unlink()
    with machine.open_database() as db:
        damage.flip_in_frame(db, sessions[0].id)
    assert machine.json("verify", "--repair")["lost"]
    machine.ctl("import", backup)
    assert (machine.versions(sessions[0].id), machine.json("verify")["lost"]) == ([whole], [])
    assert "in use" in machine.ctl("import", machine.state / "archive.db", code=2).stderr
    machine.ctl("stop")
    assert machines("desktop").json("import", machine.state / "archive.db")["sessions"] == 4
