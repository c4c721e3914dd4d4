"""How long a client waits for each hook, and a person for a copy, on a home of any size.

    python -m tests.bench.hooks [HOME]

HOME is only read. Sessions of 50 and 2,000 turns are added to it. It needs Linux.
"""

import json
import resource
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, noise

ERROR = "ModuleNotFoundError: No module named 'yaml'"
RUNS = 11


def cpu_time(daemon):
    """Of the daemon's threads, and of the commands that have ended."""
    threads = Path(f"/proc/{daemon.pid}/task").glob("*/schedstat")
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e9 + ended.ru_utime + ended.ru_stime


def report(daemon, name, run, before=lambda: None):
    walls, cpus = [], []
    for _ in range(RUNS):
        before()
        cpu, began = cpu_time(daemon), time.perf_counter()
        said = run()
        walls.append(1000 * (time.perf_counter() - began))
        cpus.append(1000 * (cpu_time(daemon) - cpu))
    wall, cpu = map(statistics.median, (walls, cpus))
    print(f"{name:34} median {wall:4.0f} ms (CPU {cpu:3.0f}), fastest {min(walls):4.0f} ms; {len(said)} characters")


def grown(session, turns):
    for number in range(turns):
        session.user(f"Now port module {number}, and never change its interface").edit(f"m{number}.py", "a", "b")
        session.tool("pytest", noise(8000)).assistant(f"I chose a queue rather than a lock. {noise(400)}")
    return session


def main(home=""):
    with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch)) as machine:
        if home:
            machine.state.mkdir(mode=0o700)
            (machine.state / "config.toml").write_text(
                f'[roots]\nclaude = ["{home}/.claude"]\ncodex = ["{home}/.codex"]\n'
            )
        earlier = Claude(machine).user("Test it").call("Bash", {"command": "pytest"}, ERROR, is_error=True)
        earlier.tool("pip install pyyaml", "").tool("pytest", "1 passed")
        usual, long = grown(Claude(machine), 50), grown(Claude(machine, cwd=machine.project("long")), 2000)
        machine.sync()
        measure = partial(report, machine.daemon())

        def hook(name, session=None, **event):
            event |= {
                "hook_event_name": name,
                "cwd": (session or usual).cwd,
                "session_id": session.id if session else noise(20),
            }
            return machine.run("sh", "-c", "mmw-agent --hook claude || true", stdin=json.dumps(event).encode()).stdout

        failed = {"tool_input": {"command": "pytest"}}
        measure("start", lambda: hook("SessionStart"))
        measure("unknown error", lambda: hook("PostToolUseFailure", error=f"error: no {noise(90)}", **failed))
        measure("known error", lambda: hook("PostToolUseFailure", error=ERROR, **failed))
        for name, session in (("50 turns", usual), ("2,000 turns", long)):
            compacted = partial(hook, "SessionStart", session, source="compact")
            measure(f"compaction, {name}", compacted)
            measure("  with a turn not yet indexed", compacted, partial(grown, session, 1))
            measure(f"prompt in Gemini CLI, {name}", partial(hook, "BeforeAgent", session))
        for name, session in (("50 turns", usual), ("2,000 turns", long)):
            measure(f"restore --in, {name}", lambda id=session.id: machine.ctl("restore", id, "--in", "codex").stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
