"""Damage on a device stays where it is, is reported, and is mended by one command."""

import fcntl
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from mmwd.memory.store.sql.guarded import suspect_mark
from tests.rig import damage
from tests.rig.machine import eventually, fill_disk, traces
from tests.rig.transcripts import Claude, noise

SECRET = "correcthorsebattery"
REPAIR = "mmwctl verify --repair"


def long_session(machine, word):
    """Of three frames."""
    session = Claude(machine).user(f"first {word}")
    for number in range(6):
        session.assistant(noise(100_000)).user(f"{word}{number}x")
    return session


def spoil(machine, session, number=0):
    with machine.open_database() as db:
        damage.flip_in_frame(db, session.id, number)


def reported(machine):
    status = machine.status()
    return status["health"] == "failing" and any(REPAIR in each for each in status["problems"])


def test_a_bad_frame_is_set_aside_and_all_else_works(machine):
    hurt, other = long_session(machine, "heron"), Claude(machine).user(f"use {SECRET}")
    doomed = Claude(machine).user("regrettable")
    machine.sync()
    spoil(machine, hurt, 1)
    spoil(machine, doomed)
    assert machine.json("redact", stdin=SECRET.encode())["places"] == 1
    assert reported(machine)
    findings = machine.json("doctor", code=1)["findings"]
    assert [each["fix"] for each in findings if each["id"] == "archive_damaged"] == [REPAIR]
    machine.ctl("forget", "--yes", doomed.id)
    assert traces(machine.state, SECRET) == traces(machine.state, "regrettable") == []
    assert (machine.found_in("heron5x"), machine.found_in("heron3x")) == ([hurt.id], [])
    other.path.unlink()
    machine.ctl("restore", other.id)
    assert [each["session"] for each in machine.json("verify", code=1)["faults"]] == [hurt.id]

    report = machine.json("verify", "--repair")
    assert (report["lost"], report["faults"], report["mended_bytes"] > 0) == ([], [], True)
    assert machine.versions(hurt.id) == [hurt.bytes()]
    assert (machine.status()["health"], machine.found_in("heron3x")) == ("ok", [hurt.id])


def test_what_has_no_other_copy_is_named_and_the_rest_of_it_is_kept(machine):
    hurt = long_session(machine, "heron")
    whole = hurt.bytes()
    machine.sync()
    hurt.path.unlink()
    spoil(machine, hurt, 1)
    [lost] = machine.json("verify", "--repair")["lost"]
    start, end, kept = lost["start"], lost["start"] + lost["size"], machine.export(hurt.id)
    assert (lost["session"], bool(lost["after"] and lost["before"])) == (hurt.id, True)
    assert (kept[:start], kept[start:end].strip(), kept[end:]) == (whole[:start], b"", whole[end:])
    assert (machine.status()["health"], hurt.id in machine.ctl("verify").stdout) == ("ok", True)


def test_the_hub_mends_what_the_client_has_deleted_once_it_can_be_asked(machine, hub):
    hurt = long_session(machine, "heron")
    whole = hurt.bytes()
    machine.login(hub, "--download", "notes")
    machine.consent()
    machine.sync()
    hurt.path.unlink()
    spoil(machine, hurt, 1)
    hub.kill()
    assert "could not be asked" in machine.ctl("verify", "--repair", code=1).stderr
    assert reported(machine)
    hub.start()
    assert "Nothing is lost" in machine.ctl("verify", "--repair").stdout
    assert machine.versions(hurt.id) == [whole]


def flip_in_note(path):
    damage.flip(path, path.read_bytes().index(b"deploy on Fridays"))


WAYS = {
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": lambda path: path.unlink(),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "header": lambda path: damage.zero(path, 0),
    "page": lambda path: damage.zero(path, path.read_bytes().index(b"deploy on Fridays") // damage.PAGE * damage.PAGE),
    "row": flip_in_note,
}


@pytest.mark.parametrize("way", WAYS)
def test_a_damaged_file_keeps_notes_and_erasures_and_names_what_is_lost(machine, way):
    kept, sole = Claude(machine).user(f"use {SECRET} heron"), Claude(machine).user("only here")
    doomed, whole = Claude(machine).user("regrettable"), sole.bytes()
    machine.ctl("remember", "We deploy on Fridays")
    machine.ctl("redact", stdin=SECRET.encode())
    machine.ctl("forget", "--yes", doomed.id)
    machine.ctl("stop")
    sole.path.unlink()
    WAYS[way](machine.state / "archive.db")

    assert machine.sync()["health"] == "failing"
    assert reported(machine)
    assert machine.found_in("heron") == [kept.id]
    lost = [each["session"] for each in machine.json("verify", "--repair")["lost"]]
    if way in ("emptied", "deleted") or (way == "halved" and lost):
        assert lost == [sole.id]
    else:
        assert (lost, machine.export(sole.id)) == ([], whole)
    assert [each["text"] for each in machine.json("notes")["notes"]] == ["We deploy on Fridays"]
    assert traces(machine.state, SECRET) == traces(machine.state, "regrettable") == []
    assert machine.status()["health"] == "ok"


def test_an_archive_that_is_deleted_under_the_daemon_is_saved_whole(machine):
    sole = Claude(machine).user("only here")
    whole = sole.bytes()
    machine.sync()
    sole.path.unlink()
    shim = machine.shim().initialize()
    (machine.state / "archive.db").unlink()
    assert (machine.sync()["health"], machine.export(sole.id)) == ("failing", whole)
    assert sole.id in shim.call("search", query="only here")


def test_an_older_archive_that_is_put_back_brings_back_nothing_erased(machine, tmp_path):
    Claude(machine).user(f"use {SECRET}")
    doomed = Claude(machine).user("regrettable")
    machine.sync()
    machine.ctl("stop")
    shutil.copy(machine.state / "archive.db", tmp_path / "old.db")
    machine.ctl("redact", stdin=SECRET.encode())
    machine.ctl("forget", "--yes", doomed.id)
    machine.ctl("stop")
    shutil.copy(tmp_path / "old.db", machine.state / "archive.db")
    assert machine.sync()["health"] == "failing"
    assert traces(machine.state, SECRET) == traces(machine.state, "regrettable") == []


@pytest.mark.parametrize("name", ["archive-spare.db", "exclusions.json", "exclusions-spare.json"])
def test_damage_to_one_of_two_copies_costs_nothing(machine, name):
    machine.ctl("exclude", machine.project("payroll"))
    machine.ctl("remember", "We deploy on Fridays")
    machine.ctl("stop")
    damage.zero(machine.state / name, 0)
    Claude(machine, machine.project("payroll")).user("salaries")
    assert (machine.sync()["health"], traces(machine.state, "salaries")) == ("ok", [])
    machine.ctl("stop")
    assert "archive-spare.db" in traces(machine.state, "deploy on Fridays")


def test_an_index_that_goes_bad_in_use_is_rebuilt_with_nobody_asking(machine):
    session = Claude(machine).user("a walrus")
    machine.sync()
    for path in machine.state.glob("index/*/terms/*.term"):
        damage.zero(path, 0, 512)
    assert machine.found_in("walrus") == [session.id]
    for path in machine.state.glob("index/*/terms/*.pos"):
        damage.flip(path, 0)
    machine.ctl("stop")
    machine.sync()
    assert machine.ctl("logs").stdout.count("index_damaged") == 2


def test_a_repair_waits_for_the_rebuild_even_if_the_damage_no_longer_shows(machine):
    session = Claude(machine).user("a walrus")
    machine.sync()
    suspect_mark(machine.state / "archive.db").touch()
    assert machine.json("verify", "--repair")["faults"] == []
    assert machine.found_in("walrus") == [session.id]


def test_a_row_of_the_catalog_that_cannot_be_read_has_the_index_rebuilt(machine):
    session = Claude(machine).user("a walrus")
    machine.sync()
    with closing(sqlite3.connect(next(machine.state.glob("index/*/catalog.db")))) as catalog, catalog:
        catalog.execute("UPDATE turns SET body = x'c1'")
    assert machine.json("outline", session.id)["turns"][0]["prompt"] == "a walrus"


def test_a_daemon_starts_whichever_of_its_first_reads_meets_damage(machine):
    session = Claude(machine).user("a walrus")
    machine.sync()
    machine.ctl("stop")
    damage.settle(archive := machine.state / "archive.db")
    with closing(sqlite3.connect(archive)) as db:
        [[page]] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'salt'")
    damage.zero(archive, (page - 1) * damage.PAGE)
    assert machine.json("verify", "--repair")["lost"] == []
    machine.ctl("stop")
    for path in machine.state.glob("index/*/terms/*.idx"):  # The length of its table of fields, which makes it panic.
        data = path.read_bytes()
        footer = 8 + int.from_bytes(data[-8:-4], "little")
        damage.flip(path, len(data) - footer - 4, 7)
    assert machine.found_in("walrus") == [session.id]


def test_a_model_that_meets_a_damaged_index_still_gets_its_answer(machine):
    session = Claude(machine).user("a walrus")
    machine.sync()
    with machine.shim(MMW_SCOPE="all") as client:
        for path in machine.state.glob("index/*/terms/*.term"):
            damage.zero(path, 0, 512)
        assert session.id[:8] in client.call("search", query="walrus")


@pytest.mark.parametrize("way", ["session", "note", "date"])
def test_forgetting_works_on_a_full_disk_and_gives_the_space_back(small_disk, machines, tmp_path, way):
    disk = small_disk(tmp_path / "disk", 96)
    machine = machines("laptop", MMW_AGENT_HOME=str(disk / "state"))
    large, kept = Claude(machine, days_ago=30).user("regrettable"), Claude(machine).user("a heron")
    for _ in range(12):
        large.write(large.record("progress", data=noise(1_000_000)))
    note = machine.json("remember", "unmentionable")["id"]
    machine.sync()
    before = (machine.state / "archive.db").stat().st_size
    fill_disk(disk)
    kept.assistant(noise(500_000))
    assert "disk is full" in machine.ctl("sync", code=1).stderr
    machine.ctl("forget", "--yes", *{"session": [large.id], "note": [note], "date": ["--before", "7d"]}[way])
    assert traces(machine.state, "unmentionable" if way == "note" else "regrettable") == []
    if way != "note":
        assert (machine.sync()["health"], machine.export(kept.id)) == ("ok", kept.bytes())
        assert (machine.state / "archive.db").stat().st_size < before / 4


def test_a_live_transcript_does_not_wait_for_an_import(machine):
    for _ in range(300):
        Claude(machine, days_ago=9).user(noise(20_000))
    machine.shim().initialize()
    eventually(lambda: len(machine.daemon().children()) > 1)
    with (machine.state / "archive.db-lock").open() as turn:  # So that none is stopped in the middle of a write.
        fcntl.flock(turn, fcntl.LOCK_EX)
        workers = machine.daemon().children()
        for worker in workers:
            worker.suspend()
    live = Claude(machine).user("fleeting").assistant(noise(5_000_000))
    whole = live.bytes()
    try:
        with machine.open_database() as db:
            eventually(lambda: db.value("SELECT length FROM branches WHERE session = ?", live.id) == len(whole))
        live.path.unlink()
    finally:
        for worker in workers:
            worker.resume()
    machine.sync()
    assert machine.export(live.id) == whole
