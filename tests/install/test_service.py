"""The service, under a private systemd and against a stand-in for launchctl."""

import os
import plistlib
import shutil
import subprocess

from mmwd import __version__
from mmwd.install.service import Launchd
from tests.install.support import add_clients, examine, mend, only_finding, write
from tests.rig import needs
from tests.rig.machine import BIN, eventually
from tests.rig.releases import FORMAT_1, programs_of
from tests.rig.systemd import user_manager
from tests.rig.transcripts import Claude


def test_install_doctor_and_uninstall_under_systemd():
    with user_manager() as machine:

        def systemctl(*arguments):
            return machine.run("systemctl", "--user", *arguments).stdout.strip()

        def is_served():
            return str(machine.status()["pid"]) == systemctl("show", "--value", "-p", "MainPID", "mmwd")

        odd = machine.home / "my 100% tools"
        odd.symlink_to(BIN)
        machine.env["CODEX_HOME"] = str(machine.home / 'my "50%" codex')
        add_clients(machine, "cursor")
        machine.own()
        machine.ctl("install", "--yes", "--no-service")
        assert only_finding(machine)["id"] == "service_missing"
        assert not is_served()

        assert machine.run(odd / "mmwctl", "install", "--yes").returncode == 0
        assert (is_served(), systemctl("is-enabled", "mmwd")) == (True, "enabled")
        assert machine.env["CODEX_HOME"] in machine.status(CODEX_HOME="")["watching"]
        outdated = only_finding(machine)
        assert outdated["id"] == "service_outdated"
        mend(machine, outdated)
        pid = machine.status()["pid"]
        assert "nothing to change" in machine.ctl("install", "--yes").stdout
        assert machine.status()["pid"] == pid

        systemctl("disable", "--now", "mmwd.service", "mmwd.socket")
        stopped = only_finding(machine)
        assert stopped["id"] == "service_stopped"
        mend(machine, stopped)
        session = Claude(machine).user("the walrus cache")
        machine.own()
        assert eventually(lambda: machine.found_in("walrus")) == [session.id]
        assert is_served()

        machine.ctl("uninstall", "--yes")
        assert list(machine.units.rglob("mmwd*")) == []
        assert systemctl("is-active", "mmwd.service", "mmwd.socket").split() == ["inactive"] * 2
        assert not machine.status(code=3)["running"]
        assert {each["id"] for each in examine(machine)["findings"]} == {"service_missing", "shim_missing"}
        machine.ctl("stop")  # The doctor started one, outside the manager.


def test_the_launchd_agent_is_loaded_unloaded_and_runs_the_daemon(machine, monkeypatch):
    fake = 'echo "$*" >>~/calls\ncase $1 in bootstrap) touch ~/on;; bootout) rm ~/on;; '
    fake += 'print) test -e ~/on && echo "state = running";; esac'
    write(machine.home / "bin/launchctl", f"#!/bin/sh\n{fake}\n").chmod(0o755)
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setenv("PATH", f"{machine.home}/bin:/usr/bin:/bin")
    service = Launchd()
    assert not service.is_usable()  # A scratch home is not the account's.
    service.install(BIN)
    service.install(BIN)
    assert (service.is_current(BIN), service.is_running()) == (True, True)
    domain, path = f"gui/{os.getuid()}", service.paths[0]
    changes = [call for call in (machine.home / "calls").read_text().splitlines() if not call.startswith("print")]
    start = [f"enable {domain}/mmwd", f"bootstrap {domain} {path}"]
    assert changes == [*start, f"bootout {domain}/mmwd", *start]
    monkeypatch.undo()
    agent = plistlib.loads(path.read_bytes())
    with subprocess.Popen(agent["ProgramArguments"], env=machine.env) as process:
        pid = eventually(machine.daemon).pid
        second = machine.run(*agent["ProgramArguments"])  # launchd starts again whatever exits with a failure.
        machine.ctl("stop")
    assert (pid, process.returncode, second.returncode) == (process.pid, 0, 0)
    assert os.path.isdir(os.path.dirname(agent["StandardErrorPath"]))


def test_a_released_service_is_upgraded_in_place_while_it_runs(hub):
    with user_manager() as machine:
        (programs := machine.home / "tool").mkdir()
        programs_of(FORMAT_1, programs)
        for script in (programs / "bin").iterdir():  # A service gets no PYTHONPATH.
            line, rest = script.read_text().split("\n", 1)
            script.write_text(f"{line}\nimport sys\nsys.path.insert(0, {str(programs)!r})\n{rest}")
        machine.env["PATH"] = f"{programs}/bin:/usr/bin:/bin"
        session = Claude(machine).user("the walrus cache")
        machine.own()
        machine.ctl("install", "--yes")
        note = machine.json("remember", "Walruses dive")["id"]
        assert machine.sync()["version"] == "0.1.0"
        session.path.unlink()

        shutil.rmtree(programs / "mmwd")
        (programs / "mmwd").symlink_to(needs.REPOSITORY / "mmwd")
        status = machine.sync()
        main_pid = machine.run("systemctl", "--user", "show", "--value", "-p", "MainPID", "mmwd").stdout
        assert (status["version"], status["pid"]) == (__version__, int(main_pid))
        machine.ctl("install", "--yes")
        machine.join(hub)
        assert {hit["record" if hit["role"] == "note" else "session"] for hit in machine.hits("walrus")} == {
            note,
            session.id,
        }
        assert "walrus cache" in hub.client().text("search", query="walrus")
