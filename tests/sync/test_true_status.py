"""Status says what is so: during a transfer, with a hub that hangs or takes nothing, and on a new machine."""

import json
import signal
import threading

from tests.rig.machine import eventually
from tests.rig.page import Ui
from tests.rig.transcripts import Claude


def test_a_first_upload_is_a_transfer_and_not_a_want_of_consent(machine, hub, proxy):
    session, release = Claude(machine).user("hello"), threading.Event()
    machine.login(hub, url=proxy.url)
    waiting = machine.sync()["last_cycle"]
    assert (waiting["state"], waiting["folders"]) == ("consent_required", [str(machine.home / ".claude")])
    assert waiting["last_success"] == waiting["at"]
    eventually(lambda: machine.sync()["last_cycle"]["last_success"] > waiting["last_success"])
    proxy.choose = lambda call: call == "push" and release.wait(30) and None
    machine.consent()
    status = eventually(lambda: (now := machine.status())["last_cycle"]["state"] == "syncing" and now)
    assert status["backlog"]["upload_bytes"] == len(session.bytes())
    with Ui(machine) as ui:
        during = ui.http.get("/sync").text
        assert "A transfer is under way" in during
        assert f"To upload</dt><dd>{len(session.bytes())} bytes" in during
        release.set()
        eventually(lambda: machine.status()["last_cycle"]["state"] == "ok")
        eventually(lambda: "To upload</dt><dd>0 bytes" in ui.http.get("/sync").text)


def test_a_hub_that_hangs_is_not_answering(machine, hub):
    Claude(machine).user("hello")
    machine.join(hub)
    with Ui(machine) as ui:
        hub.process.send_signal(signal.SIGSTOP)
        assert "no answer within" in ui.http.get("/sync").text
    assert json.loads(machine.shim().call("mmw_sync_status"))["last_cycle"]["state"] == "offline"
    hub.process.send_signal(signal.SIGCONT)
    eventually(lambda: machine.status()["last_cycle"]["state"] == "ok")


def test_a_read_only_key_and_a_full_plan_show_the_real_backlog_and_rights(machines, hub):
    reader, writer = machines("reader"), machines("writer")
    size = len(Claude(reader).user("hello").bytes()), len(Claude(writer).user("hello").bytes())
    assert "may only read" in reader.login(hub, key=hub.add_key("dev", "--read-only")).stdout
    hub.set("--max-bytes", "10")
    writer.login(hub)
    for machine, said, waiting in zip((reader, writer), ("nothing is uploaded", "does not fit"), size, strict=True):
        shown = machine.consent()
        assert (said in shown, "has begun" in shown) == (True, False)
        machine.sync(code=1)
        assert machine.sync(code=1)["backlog"]["upload_bytes"] == waiting
    reports = {each["name"]: each["report"][:2] for each in writer.json("devices")["devices"]}
    assert reports == {"reader": ["read_only", size[0]], "writer": ["quota_exceeded", size[1]]}
    assert "read-only" in reader.ctl("status").stdout


def test_on_a_new_machine_login_offers_consent_and_restore_warns_without_it(machines, hub):
    desktop, laptop = machines("desktop"), machines("laptop")
    session = Claude(desktop).user("hello")
    desktop.join(hub)
    laptop.login(hub)
    assert laptop.sync()["last_capture"]
    assert "mmwctl consent" in laptop.ctl("restore", session.id, "--cwd", laptop.project()).stderr

    fresh = machines("fresh")
    (fresh.home / ".claude").mkdir()
    code, shown = fresh.in_terminal("mmwctl", "login", typed="all\nyes\n", MMW_ENDPOINT=hub.url, MMW_API_KEY=hub.key)
    assert (code, "Claude Code: 0 sessions" in shown) == (0, True)
    fresh.sync()
    assert fresh.json("restore", session.id, "--cwd", fresh.project())["remarks"] == []
    Claude(fresh, session=session.id).user("went on here")
    for each in (fresh, desktop):
        each.sync()
    assert desktop.found_in("went on here") == [session.id]
