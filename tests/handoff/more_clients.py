"""Hand a session to each of the further clients. See tests/clients/round_trip.py for DIR.

python -m tests.handoff.more_clients DIR [CLIENT ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.clients.round_trip import PROGRAMS, run
from tests.handoff import vendors
from tests.handoff.directions import assert_in_order
from tests.rig.machine import Machine, traces
from tests.rig.transcripts import Claude

CASES = ("copilot", "kilo", "qwen", "pi", "opencode2")
ERROR = "error: the walrus lockfile is invalid"


def check(installed, program, machine):
    project = machine.project()
    source = Claude(machine).user("Mend the ocelotword").call("Bash", {"command": "sh build"}, ERROR, is_error=True)
    source.tool("relock --all", "").tool("sh build", "Built").assistant("It is mended.").user("/recheck").assistant(
        "Fine."
    )
    machine.ctl("install", "--yes", "--no-service", "--client", program.client)
    restored = machine.json("restore", source.id, "--in", program.client)
    sent = run(installed, machine, program, restored["command"], [{"text": "The ibis too."}], "And the narwhal?")
    said = [
        ("user", "Mend the ocelotword"),
        ("assistant", "| Built"),
        ("user", "/recheck"),
        ("user", "And the narwhal?"),
    ]
    assert_in_order(vendors.checked(json.loads(sent)), *said)
    assert "mmwdCopy" not in sent
    assert not any(machine.sync()["unread"].values())
    assert [set(machine.found_in(word)) for word in ("ocelotword", "ibis")] == [{source.id}, {restored["session"]}]
    if program.client == "qwen":
        sent = run(installed, machine, program, f"cd {project} && {program.client}", [{"text": "Hi."}], "Hello")
        assert "From mmwd" in sent
    machine.ctl("forget", source.id, "--yes")
    machine.sync()
    assert traces(machine.state, "ocelotword") == []


def main():
    if os.getpid() != 1:  # Only loopback, and no client's background service outlives this.
        again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        alone = ["unshare", "-rnpf" if os.getuid() else "-npf", "--kill-child", "--mount-proc"]
        with tempfile.TemporaryDirectory(prefix="mmwd-home-") as home:
            environment = {"HOME": home, "PATH": f"{os.environ['PATH']}:/usr/sbin", "LANG": "C.UTF-8"}
            return subprocess.run([*alone, *again], env=environment).returncode
    for case in sys.argv[2:] or CASES:
        with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch)) as machine:
            check(Path(sys.argv[1]).resolve(), PROGRAMS[case], machine)
        print(f"{case}: ok", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
