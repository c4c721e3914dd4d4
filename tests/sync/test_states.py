"""Every state, counter and message, each from a real hub in that condition."""

import http.server
import json
import threading
import time
from datetime import datetime

import pytest

from mmwd.sync.state import MAX_WAIT_S, SyncState, step
from tests.rig.hub import Hub
from tests.rig.machine import eventually, fill_disk, traces
from tests.rig.transcripts import Claude, noise


def seconds_to_next_try(cycle):
    return (datetime.fromisoformat(cycle["next_try"]) - datetime.fromisoformat(cycle["at"])).total_seconds()


def test_back_off_doubles_up_to_five_minutes_and_a_success_ends_it():
    state, waits = SyncState(), []
    for _ in range(2000):
        state = step(state, "unreachable")
        waits.append(state.wait_s)
    assert (waits[:4], waits[-1]) == ([1, 2, 4, 8], MAX_WAIT_S)
    assert step(step(state, "completed"), "unreachable").wait_s == 1


def test_idle_then_consent_required_then_ok(machine, hub):
    session = Claude(machine).user("uploadable")
    assert machine.sync()["last_cycle"]["state"] == "idle"
    credentials = {"MMW_ENDPOINT": f"{hub.url}/mcp/", "MMW_API_KEY": hub.key}
    cycle = machine.sync(**credentials)["last_cycle"]
    assert (cycle["state"], cycle["folders"]) == ("consent_required", [str(machine.home / ".claude")])
    assert not (machine.state / "link.json").exists()
    assert hub.used_bytes() == 0
    machine.consent(**credentials)
    eventually(lambda: machine.status()["confirmed"] == {"files": 1, "bytes": len(session.bytes())})
    status = machine.sync()
    assert (status["last_cycle"]["state"], hub.used_bytes()) == ("ok", len(session.bytes()))
    assert status["last_cycle"]["last_success"] == status["last_cycle"]["at"]
    assert not any(status["backlog"].values())
    assert json.loads(machine.shim().call("mmw_sync_status"))["confirmed"] == status["confirmed"]
    assert hub.key not in machine.ctl("status").stdout + machine.ctl("logs").stdout
    assert traces(hub.data, hub.key) == []


def test_offline_is_noticed_and_mended_with_nobody_asking(machine, hub):
    session = Claude(machine).user("first")
    machine.join(hub)
    time.sleep(1.5)  # So that it is a call long held open that breaks.
    hub.kill()
    eventually(lambda: machine.status()["last_cycle"]["state"] == "offline")
    late = session.said("user", "while offline")
    session.write(late)
    status = machine.sync(code=1)
    assert (status["backlog"]["upload_bytes"], bool(status["last_cycle"]["last_success"])) == (len(late), True)
    shim = machine.shim().initialize()
    assert shim.greeting["serverInfo"]["name"] == "MMW (offline, local agent)"
    answer = shim.call("search", query="offline")
    assert session.id in answer
    assert "MMW server unreachable: " in answer
    hub.start()
    eventually(lambda: hub.used_bytes() == len(session.bytes()))
    assert machine.status()["problems"] == []


def test_a_hub_low_on_disk_takes_nothing_but_erasures(small_disk, machine, tmp_path, cleanup):
    disk = small_disk(tmp_path / "small/.mmw-hub", 32)
    hub = cleanup.enter_context(Hub(tmp_path / "small")).start("--min-free", "10MB")
    old = Claude(machine).user("regretted")
    machine.join(hub)
    (disk / "filler").write_bytes(b"\0" * 26_000_000)
    new = Claude(machine).user("waiting")
    cycle = machine.sync(code=1)["last_cycle"]
    assert (cycle["state"], round(seconds_to_next_try(cycle), -1)) == ("server_busy", 300)
    assert machine.json("forget", old.id, "--yes")["hub"] == "confirmed"
    assert hub.used_bytes() == 0
    (disk / "filler").unlink()
    assert machine.sync()["confirmed"]["bytes"] == len(new.bytes())


def test_a_hub_whose_disk_fills_in_mid_write_loses_nothing(small_disk, machine, tmp_path, cleanup):
    disk = small_disk(tmp_path / "small/.mmw-hub", 16)
    hub = cleanup.enter_context(Hub(tmp_path / "small")).start("--min-free", "0")
    session = Claude(machine).user("first")
    machine.join(hub)
    filler = fill_disk(disk)
    session.user(noise(1_000_000))
    assert machine.sync(code=1)["last_cycle"]["state"] == "server_busy"
    filler.unlink()
    machine.sync()
    assert hub.used_bytes() == len(session.bytes())


@pytest.mark.both_databases
def test_over_quota_pulls_and_notes_go_on(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    theirs = Claude(desktop).user("from the desktop")
    desktop.join(hub)
    hub.set("--max-bytes", "1000")
    mine = Claude(laptop).user(noise(5000))
    laptop.login(hub)
    laptop.consent()
    laptop.ctl("remember", "notes are free")
    cycle = laptop.sync(code=1)["last_cycle"]
    assert (cycle["state"], cycle["used_bytes"], cycle["max_bytes"]) == ("quota_exceeded", len(theirs.bytes()), 1000)
    assert laptop.found_in("desktop") == [theirs.id]
    assert eventually(lambda: desktop.hits("notes free"))
    hub.set("--max-bytes", "none")
    assert laptop.sync()["last_cycle"]["state"] == "ok"
    assert hub.used_bytes() == len(mine.bytes() + theirs.bytes())


def test_sessions_older_than_the_plan_stay_here(machine, hub):
    old, new = Claude(machine, days_ago=40).user("ancient"), Claude(machine).user("fresh")
    assert hub.key
    hub.set("--history-days", "30")
    assert machine.join(hub)["last_cycle"]["skipped_by_plan_history"] == 1
    assert (hub.used_bytes(), machine.found_in("ancient")) == (len(new.bytes()), [old.id])
    old.days_ago = 0
    old.user("resumed")
    assert machine.sync()["last_cycle"]["skipped_by_plan_history"] == 0
    assert hub.used_bytes() == len(old.bytes() + new.bytes())


def test_conflicts_and_truncated_count_files_now_in_that_condition(machine, hub):
    changed, cut = Claude(machine).user("one").user("two"), Claude(machine).user("one")
    short, whole = cut.bytes(), cut.user("two").bytes()
    machine.join(hub)
    changed.path.write_bytes(changed.bytes().replace(b"two", b"six"))
    cut.path.write_bytes(short)
    for _ in range(2):
        cycle = machine.sync()["last_cycle"]
        assert (cycle["state"], cycle["conflicts"], cycle["truncated"]) == ("ok", 1, 1)
    assert all(traces(hub.data, word) for word in ('"two"', '"six"'))
    cut.path.write_bytes(whole)
    changed.path.unlink()
    cycle = machine.sync()["last_cycle"]
    assert (cycle["conflicts"], cycle["truncated"]) == (0, 0)


@pytest.mark.parametrize(
    ("subscription", "notice", "reads"),
    [
        ("none", "has no active subscription", False),
        ("grace", "read-only during the grace period", True),
        ("suspended", "account is suspended", False),
    ],
)
def test_a_subscription_notice_stops_writing_but_not_local_search_or_erasing(
    machines, hub, subscription, notice, reads
):
    laptop, desktop = machines("laptop"), machines("desktop")
    own, regretted = Claude(laptop).user("mine"), Claude(desktop).user("regretted")
    desktop.join(hub)
    laptop.join(hub)
    laptop.ctl("stop")
    Claude(desktop).user("theirs")
    desktop.sync()
    hub.set("--subscription", subscription)
    desktop.ctl("forget", regretted.id, "--yes")
    own.user("unsent")
    error = laptop.sync(code=1)["last_cycle"]["error"]
    assert error.startswith("[MMW Notice]: ")
    assert notice in error
    shim = laptop.shim()
    assert all(part in shim.call("search", query="unsent") for part in (own.id, notice))
    assert notice in shim.call("remember", content="x", is_error=True)
    assert (bool(laptop.hits("theirs")), laptop.hits("regretted"), traces(hub.data, "unsent")) == (reads, [], [])
    hub.set("--subscription", "active")
    laptop.sync()
    assert laptop.hits("theirs")
    assert traces(hub.data, "unsent")


def test_a_revoked_key_is_rejected_daemon_or_not(machine, hub):
    Claude(machine).user("hello")
    machine.join(hub)
    hub.admin("key", "revoke", hub.key)
    for command in ("status", "sync"):
        assert "ServerError: 401" in machine.ctl(command, code=1).stderr
    assert "MMW rejected the API key" in machine.shim().call("search", query="hello")
    machine.ctl("stop")
    assert "ServerError: 401" in machine.ctl("status", code=1).stderr
    machine.login(hub, key=hub.add_key())
    assert machine.sync()["last_cycle"]["state"] == "ok"


def test_expired_service_and_read_only_keys_upload_nothing(machine, hub):
    Claude(machine).user("hello")
    for key in (hub.add_key("dev", "--expires", "2020-01-01"), hub.add_key("dev", "--service")):
        assert "ServerError: 401" in machine.ctl("sync", code=1, MMW_ENDPOINT=hub.url, MMW_API_KEY=key).stderr
    machine.login(hub, key=hub.add_key("dev", "--read-only"))
    machine.consent()
    assert "read-only" in machine.sync(code=1)["last_cycle"]["error"]
    assert hub.used_bytes() == 0


def test_an_endpoint_with_no_session_sync_is_unsupported(machine, cleanup):
    class NotFound(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(404)

    server = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), NotFound))
    threading.Thread(target=server.serve_forever).start()
    cleanup.callback(server.shutdown)
    credentials = {"MMW_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "MMW_API_KEY": "key"}
    assert machine.sync(**credentials)["last_cycle"]["state"] == "unsupported"
    assert "no session sync" in machine.ctl("login", code=1, **credentials).stderr
