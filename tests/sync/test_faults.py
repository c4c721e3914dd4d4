"""Real processes behind a proxy that makes faults."""

import shutil

import pytest

from tests.rig.damage import flip_in_frame
from tests.rig.machine import fill_disk, traces
from tests.rig.proxy import FAULTS
from tests.rig.transcripts import Claude, noise
from tests.sync.soak import soak


@pytest.mark.both_databases
def test_each_fault_on_each_call_stores_every_line_once(machines, hub, proxy):
    laptop, desktop = machines("laptop"), machines("desktop")
    session = Claude(laptop).user("start")
    laptop.join(hub, url=proxy.url)
    desktop.login(hub, url=proxy.url)
    same = session.said("user", "equal lines are still two lines")
    for call in ("push", "fetch", "changes"):
        for fault in FAULTS:
            proxy.fired.clear()
            proxy.fail_once(call, fault)
            session.write(same)
            for each in (laptop, desktop):
                each.sync(code=None)
            assert proxy.fired[fault], (call, fault)
            for each in (laptop, desktop):
                assert each.sync()["archived_bytes"] == len(session.bytes())
    assert (desktop.versions(session.id), hub.used_bytes()) == ([session.bytes()], len(session.bytes()))


def test_batches_shrink_to_what_a_proxy_lets_through(machine, hub, proxy):
    session = Claude(machine).user(noise(2_000_000))
    proxy.body_limit = 100_000
    assert machine.join(hub, url=proxy.url)["last_cycle"]["state"] == "ok"
    assert (hub.used_bytes(), proxy.fired["413"] > 0) == (len(session.bytes()), True)
    proxy.body_limit = 1000
    session.user(noise(50_000))
    assert "413" in machine.sync(code=1)["last_cycle"]["error"]


@pytest.fixture
def pair(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    laptop.session, desktop.session = Claude(laptop).user(noise(300_000)), Claude(desktop).user("from the desktop")
    for each in (laptop, desktop):
        each.join(hub)
    laptop.sync()
    return laptop, desktop


def assert_same(*machines):
    for each in (*machines, *machines):
        each.sync()
    views = [{session: each.versions(session) for session in each.sessions()} for each in machines]
    assert all(view == views[0] for view in views)
    return views[0]


@pytest.mark.both_databases
def test_a_hub_restored_from_a_backup_is_brought_up_to_date(pair, hub, machines, tmp_path):
    laptop, desktop = pair
    regretted = Claude(laptop).user("regrettable")
    laptop.sync()
    hub.admin("backup", tmp_path / "backup.db")
    assert "running" in hub.machine.run("mmw-hub", "restore", tmp_path / "backup.db", "--yes").stderr
    laptop.ctl("forget", regretted.id, "--yes")
    desktop.session.user("after the backup")
    laptop.ctl("remember", "also after the backup")
    assert_same(laptop, desktop)
    desktop.kill()  # It never returns: the laptop's copy must do.
    hub.kill()
    assert "Nothing was changed" in hub.machine.run("mmw-hub", "restore", laptop.session.path, "--yes").stderr
    hub.admin("restore", tmp_path / "backup.db", "--yes")
    hub.start()
    laptop.session.user("after the restore")
    newcomer = machines("newcomer")
    newcomer.login(hub)
    view = assert_same(laptop, newcomer)
    assert view == {each.session.id: [each.session.bytes()] for each in pair}
    assert (traces(hub.data, "regrettable"), traces(newcomer.state, "regrettable")) == ([], [])
    assert len(newcomer.json("notes")["notes"]) == 1


@pytest.mark.both_databases
def test_a_wiped_hub_is_filled_again_after_a_new_login(pair, hub):
    hub.kill()
    hub.wipe()
    hub.start()
    assert "ServerError: 401" in pair[0].ctl("sync", code=1).stderr
    key = hub.add_key()
    for each in pair:
        each.session.user("after the wipe")
        each.join(hub, key=key)
    assert assert_same(*pair) == {each.session.id: [each.session.bytes()] for each in pair}
    assert hub.used_bytes() == sum(len(each.session.bytes()) for each in pair)


def test_a_wiped_device_sends_nothing_twice(pair, hub, proxy):
    laptop, _ = pair
    laptop.kill()
    shutil.rmtree(laptop.state)
    laptop.session.user("after the wipe")
    laptop.sync()
    laptop.join(hub, url=proxy.url)
    assert assert_same(*pair) == {each.session.id: [each.session.bytes()] for each in pair}
    assert proxy.sent + proxy.received < 50_000


def test_a_device_with_a_full_disk_pulls_the_rest_later(small_disk, machines, hub, tmp_path):
    disk = small_disk(tmp_path / "disk", 32)
    laptop, desktop = machines("laptop"), machines("desktop", MMW_AGENT_HOME=str(disk / "state"))
    session = Claude(laptop).user("start")
    laptop.join(hub)
    desktop.login(hub)
    desktop.sync()
    filler = fill_disk(disk)
    session.user(noise(2_000_000))
    laptop.sync()
    failed = desktop.ctl("sync", code=1)
    assert "disk is full" in failed.stdout + failed.stderr
    filler.unlink()
    assert assert_same(laptop, desktop) == {session.id: [session.bytes()]}


def test_a_session_that_was_damaged_before_its_upload_is_whole_on_the_hub_after_repair(machine, machines, hub):
    bad, good = Claude(machine).user("one"), Claude(machine).user("two")
    assert machine.json("verify")["faults"] == []
    with machine.open_database() as db:
        flip_in_frame(db, bad.id)
    assert machine.join(hub)["health"] == "failing"
    machine.ctl("verify", "--repair")
    desktop = machines("desktop")
    desktop.login(hub)
    desktop.sync()
    assert assert_same(machine, desktop) == {each.id: [each.bytes()] for each in (bad, good)}


def test_a_short_soak_with_kills_of_either_side_loses_nothing(tmp_path):
    faults = soak(tmp_path, 60, seed=1)
    assert {"kill_hub", "kill_device", *FAULTS} <= faults.keys()


def test_uploads_shrink_until_a_link_that_drops_large_ones_carries_them(machine, hub, proxy):
    proxy.body_limit, proxy.past_limit = 600_000, "cut_request"
    Claude(machine).user("hello")
    machine.join(hub, url=proxy.url)
    Claude(machine).user(noise(3_000_000))
    states = [machine.sync(code=None)["last_cycle"]["state"] for _ in range(5)]
    assert (proxy.fired["cut_request"] > 0, states[-1], machine.status()["confirmed"]["files"]) == (True, "ok", 2)
