import json
import plistlib
import shutil
import socket
import stat
import subprocess
import sys

import psutil
import pytest

from mmwd.launch.folders import socket_path
from tests.rig import needs
from tests.rig.machine import BIN, copy_tree, eventually, is_alive
from tests.rig.systemd import user_manager
from tests.rig.transcripts import Claude, noise


def test_status_never_starts_the_daemon(machine):
    assert machine.status(code=3)["last_cycle"]["state"] == "idle"
    assert machine.run("mmw-agent", "status").returncode == 3
    assert not machine.state.exists()


def test_one_daemon_owns_a_private_state_folder_and_leaves_cleanly(machine):
    Claude(machine).user("private words")
    first = subprocess.Popen(["mmwd"], env=machine.env)
    eventually(machine.daemon)
    machine.sync()
    second = machine.run("mmwd")
    assert (second.returncode, "already" in second.stderr) == (1, True)
    assert not [
        path for path in [machine.state, *machine.state.rglob("*")] if stat.S_IMODE(path.stat().st_mode) & 0o077
    ]
    machine.hits("private")
    first.terminate()
    assert first.wait(30) == 0
    assert machine.json("logs")["events"][-1]["event"] == "stopped"
    assert "private words" not in (machine.state / "mmwd.log").read_text()


def test_stopping_during_an_import_ends_the_workers(machine):
    for _ in range(10):
        Claude(machine).user(noise(3_000_000))
    machine.hits("anything")
    workers = eventually(machine.daemon().children)
    machine.ctl("stop")
    eventually(lambda: not any(map(is_alive, workers)))
    assert machine.sync()["sessions"] == 10


def test_the_daemon_takes_no_more_from_a_caller_that_does_not_read(machine):
    machine.sync()
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(socket_path(str(machine.state)))
        caller.settimeout(1)
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"x": "x" * 10_000}})
        with pytest.raises(TimeoutError):
            caller.sendall(b"mcp 0 \n" + f"{request}\n".encode() * 3000)
        assert machine.status()["health"] == "ok"


def test_a_low_limit_on_descriptors_does_not_limit_callers(machine, cleanup):
    machine.prefix = ["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh"]
    machine.sync()
    for _ in range(100):
        cleanup.enter_context(socket.socket(socket.AF_UNIX)).connect(socket_path(str(machine.state)))
    assert machine.status()["problems"] == []


def test_stop_returns_though_the_old_process_lingers_and_the_next_daemon_runs(machine):
    old = subprocess.Popen(["mmwd"], env=machine.env)
    eventually(machine.daemon)
    with socket.socket(socket.AF_UNIX) as stalled:  # It keeps the old daemon until `stop` is paused.
        stalled.connect(socket_path(str(machine.state)))
        stop = psutil.Popen(["mmwctl", "stop"], env=machine.env)
        eventually(lambda: not machine.daemon())
        stop.suspend()
    assert machine.sync()["pid"] != old.pid
    stop.resume()
    assert (stop.wait(60), old.wait(30)) == (0, 0)


def test_a_state_folder_too_deep_for_a_socket_works(machines, tmp_path):
    machine = machines("laptop", MMW_AGENT_HOME=str(tmp_path / ("deep" * 40)))
    assert machine.sync()["running"]


def test_a_newer_caller_replaces_the_daemon_unseen(machine):
    shim = machine.shim().initialize()
    old = machine.daemon()
    newer = "import mmwd; mmwd.__version__ = '99.0'; from mmwd.cli.ctl import main; main()"
    assert json.loads(machine.run(sys.executable, "-c", newer, "sync", "--json").stdout)["pid"] != old.pid
    assert "search" in shim.tools()


def test_a_bad_config_is_named_to_a_person_and_to_a_client(machine):
    machine.state.mkdir()
    (machine.state / "config.toml").write_text("scoop = 'all'")
    assert "scoop" in machine.ctl("sync", code=1).stderr
    assert "config.toml" in machine.shim().request("tools/list")["error"]["message"]


def test_the_log_is_bounded(tmp_path, machine):
    flood = (
        "import sys, pathlib, mmwd.logs as l; l.start_log(pathlib.Path('log'))\nfor _ in range(3000): l.log('x' * 1000)"
    )
    machine.run(sys.executable, "-c", flood)
    assert 1_000_000 < sum(path.stat().st_size for path in machine.home.glob("log*")) <= 2_000_000


def test_transcript_text_cannot_act_on_the_terminal(machine):
    session = Claude(machine).user("danger \x1b]0;owned\x07 \x1b[2J \x9b31m <script>alert(1)</script> ![x](http://x)")
    machine.sync()
    for command in (
        ["search", "danger"],
        ["search", "danger", "--json"],
        ["sessions"],
        ["show", session.id],
        ["export", session.id],
    ):
        code, shown = machine.in_terminal("mmwctl", *command, NO_COLOR="1")
        assert (code, "danger" in shown) == (0, True)
        assert not set(shown) & set("\x1b\x07\x9b")
    assert r"\<script>alert(1)\</script> \![x]" in machine.ctl("export", session.id).stdout


def test_usage_errors_and_unknown_ids_have_their_exit_codes(machine):
    assert "2026-05-23" in machine.ctl("search", "x", "--since", "whenever", code=2).stderr
    assert "claude" in machine.ctl("search", "x", "--client", "emacs", code=2).stderr
    for command, given in (("show", "abc"), ("show", ""), ("export", "")):
        assert "There is no session" in machine.ctl(command, given, code=1).stderr


def test_the_launchd_agent_runs_the_daemon(machine):
    agent = plistlib.loads((needs.REPOSITORY / "launchd/mmwd.plist").read_bytes())
    (machine.home / ".local").mkdir()
    (machine.home / ".local/bin").symlink_to(BIN)
    process = subprocess.Popen(agent["ProgramArguments"], env=machine.env)
    assert eventually(machine.daemon).pid == process.pid  # launchd loses a program that forks away.
    machine.ctl("stop")
    assert process.wait(30) == 0


def test_systemd_runs_it_with_no_client_open_and_brings_it_back():
    real_home = needs.shared_data("real-home")
    with user_manager() as machine:

        def systemctl(*arguments):
            return machine.run("systemctl", "--user", *arguments).stdout.strip()

        copy_tree(real_home, machine.home)
        for unit in ("mmwd.service", "mmwd.socket"):
            shutil.copy(needs.REPOSITORY / "systemd" / unit, machine.units)
        (machine.home / ".local").mkdir()
        (machine.home / ".local/bin").symlink_to(BIN)
        session = Claude(machine).user("first")
        machine.own()
        systemctl("daemon-reload")
        systemctl("start", "mmwd")
        assert systemctl("is-active", "mmwd") == "active"
        eventually(lambda: (status := machine.status())["sessions"] > 100 and status["health"] == "ok")
        session.user("followedword")
        assert eventually(lambda: machine.found_in("followedword")) == [session.id]

        first = machine.status()["pid"]
        assert str(first) == systemctl("show", "--value", "-p", "MainPID", "mmwd")
        psutil.Process(first).kill()
        eventually(lambda: machine.status(code=None).get("pid", first) != first)

        machine.ctl("stop")
        eventually(lambda: systemctl("is-active", "mmwd") == "inactive")
        assert not machine.status(code=3)["running"]
        assert "search" in machine.shim(cwd="/").tools()
        assert str(machine.status()["pid"]) == systemctl("show", "--value", "-p", "MainPID", "mmwd")
