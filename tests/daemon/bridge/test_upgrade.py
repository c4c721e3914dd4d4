"""Two real copies of the package, of different versions."""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon.bridge.servers import done
from tests.rig import needs
from tests.rig.machine import eventually, is_alive


def install(folder, version):
    shutil.copytree(needs.REPOSITORY / "mmwd", folder / "mmwd", dirs_exist_ok=True)
    shutil.rmtree(folder / "mmwd/__pycache__", ignore_errors=True)
    (folder / "mmwd/__init__.py").write_text(f"__version__ = {version!r}\n")
    return {"PYTHONPATH": str(folder)}


def daemon_of(shim):
    status = json.loads(shim.call("mmw_sync_status"))
    return status["version"], status["pid"]


@pytest.mark.parametrize("new_place", ["old", "new"])
def test_calls_that_race_with_an_upgrade_are_each_done_once(machine, tmp_path, new_place):
    old = install(tmp_path / "old", "1.9.0")
    shims = [machine.shim(**old).initialize() for _ in range(3)]
    assert daemon_of(shims[0])[0] == "1.9.0"
    new, is_over = install(tmp_path / new_place, "1.10.0"), threading.Event()

    def keep_writing(shim):
        saved = []
        while not is_over.is_set():
            content = f"racing {shim.process.pid} {len(saved)}"
            saved += re.findall(r"Saved note (\S+)\.", shim.call("remember", content=content))
            is_over.wait(0.01)
        return saved

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_writing, shim) for shim in shims]
        try:
            status = machine.sync(**new)
        finally:
            is_over.set()
    assert status["version"] == "1.10.0"
    assert {daemon_of(shim) for shim in shims} == {("1.10.0", status["pid"])}
    saved = [note for writer in writers for note in writer.result()]
    assert sorted(saved) == sorted(note["id"] for note in machine.json("notes")["notes"])


def test_a_proxied_call_under_way_is_finished_by_the_old_daemon(machine, tmp_path, server):
    shim, may_answer = machine.shim(**server.env), threading.Event()
    server.on_call(lambda http, message: may_answer.wait() and http.reply(done(message, "x" * 1_000_000)))
    shim.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": {"name": "write"}})
    eventually(lambda: server.got("tools/call"))
    old, newer = machine.daemon(), machine.shim(**install(tmp_path, "99.0"))
    newer.send({"jsonrpc": "2.0", "id": 0, "method": "ping"})
    eventually(lambda: "replaced" in (machine.state / "mmwd.log").read_text())
    shim.send({"jsonrpc": "2.0", "id": "late", "method": "ping", "params": {"pad": "x" * 1_000_000}})
    may_answer.set()
    assert {reply["id"] for reply in (shim.receive(), shim.receive()) if "result" in reply} == {"slow", "late"}
    assert daemon_of(shim)[0] == "99.0"
    assert len(server.got("tools/call")) == 1
    eventually(lambda: not is_alive(old))


def test_a_call_that_outlasts_a_stop_gets_an_error_and_is_not_sent_again(machine, server):
    shim = machine.shim(**server.env)
    server.on_call(lambda http, _: http.hang())
    shim.send({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": {"name": "write"}})
    eventually(lambda: server.got("tools/call"))
    machine.ctl("stop")
    assert "may or may not" in shim.receive()["error"]["message"]
    assert (shim.call("look"), server.ran) == ("done", ["look"])


def test_after_a_downgrade_newer_shims_do_not_replace_each_others_daemons(machine, tmp_path):
    shims = [machine.shim(**install(tmp_path, "2.0")).initialize() for _ in range(2)]
    install(tmp_path, "1.0")
    machine.ctl("stop")
    assert len({daemon_of(shim) for shim in shims * 2}) == 1
