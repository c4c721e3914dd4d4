"""How long a client waits for each hook, and a person for a copy, on a home of any size.

    python -m tests.bench.hooks [HOME]

HOME is only read. A session of 2,000 turns is added, which grows before each hook as a live one does.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, noise

ERROR = "ModuleNotFoundError: No module named 'yaml'"
RUNS = 20


def report(name, run, before=lambda: None):
    times = []
    for _ in range(RUNS):
        before()
        began = time.perf_counter()
        said = run()
        times.append(1000 * (time.perf_counter() - began))
    print(f"{name:34} median {statistics.median(times):4.0f} ms, slowest {max(times):4.0f} ms, {len(said)} characters")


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
        usual, long = grown(Claude(machine), 50), grown(Claude(machine), 2000)
        machine.sync()

        def hook(name, session="", **event):
            event |= {"hook_event_name": name, "cwd": str(machine.project()), "session_id": session or noise(20)}
            return machine.run("sh", "-c", "mmw-agent --hook claude || true", stdin=json.dumps(event).encode()).stdout

        failed = {"tool_input": {"command": "pytest"}}
        report("start", lambda: hook("SessionStart"))
        report("unknown error", lambda: hook("PostToolUseFailure", error=f"error: no {noise(90)}", **failed))
        report("known error", lambda: hook("PostToolUseFailure", error=ERROR, **failed))
        for name, session in (("50 turns", usual), ("2,000 turns", long)):
            grow = lambda id=session: grown(id, 1)  # noqa: E731
            report(f"compaction, {name}", lambda id=session.id: hook("SessionStart", id, source="compact"), grow)
            report(f"prompt in Gemini CLI, {name}", lambda id=session.id: hook("BeforeAgent", id), grow)
        for name, session in (("50 turns", usual), ("2,000 turns", long)):
            report(f"restore --in, {name}", lambda id=session.id: machine.ctl("restore", id, "--in", "codex").stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
