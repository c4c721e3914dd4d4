"""How soon the page is served: `python -m tests.bench.page HOME [--keep FOLDER]`.

HOME comes from tests/tools/make_home.py and is only read. One session of 100 MB is added beside it.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.rig.machine import Machine
from tests.rig.page import Ui
from tests.rig.transcripts import Claude
from tests.tools.make_home import Session, Texts, claude_records

TARGET_MS = 100
LONG_SESSION_BYTES = 100_000_000
RUNS = 40


def write_long_session(machine: Machine, texts: Texts) -> str:
    content = Session(texts, random.Random(1), {"needles": [], "secrets": []})
    transcript = Claude(machine, content.cwd, content.id)
    while not transcript.path.exists() or transcript.path.stat().st_size < LONG_SESSION_BYTES:
        for record in claude_records(content):
            transcript.write(record)
    return content.id


def milliseconds(action) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def measure(machine: Machine, home: Path) -> None:
    texts, chance = Texts(), random.Random(1)
    session = write_long_session(machine, texts)
    machine.state.mkdir(mode=0o700, exist_ok=True)
    (machine.state / "config.toml").write_text(f'[roots]\nclaude = ["{home}/.claude"]\ncodex = ["{home}/.codex"]\n')
    status = machine.sync()
    print(f"{status['sessions']:,} sessions, {status['archived_bytes'] / 1e6:,.0f} MB")
    needles = [each["word"] for each in json.loads((home / "key.json").read_text())["needles"][:RUNS]]
    questions = [" ".join(each.split()[:8]) for each in chance.sample(texts.sentences, RUNS)]
    grep = partial(subprocess.run, ["grep", "-rlF", needles[0], home], capture_output=True, check=True)
    grep_ms = min(milliseconds(grep) for _ in range(2))
    print(f"grep over the same home: {grep_ms:,.0f} ms")
    # Each case: what its answers must hold, whether the target applies, and its requests.
    cases = {
        "search, a rare word": ("<mark>", True, [("/", {"q": word}) for word in needles]),
        "search, a sentence": ("<mark>", True, [("/", {"q": question}) for question in questions]),
        "100 MB session, first screen": ("<article", True, [(f"/read/{session}", {})] * RUNS),
        "100 MB session, last screen": ("<article", True, [(f"/read/{session}", {"view": "end"})] * RUNS),
        "session list": ("/read/", False, [("/sessions", {})] * RUNS),
        "activity": ("<rect", False, [("/activity", {})] * 5),
    }
    before = machine.daemon().memory_info().rss
    with Ui(machine) as ui:

        def fetch(path: str, query: dict[str, str], expected: str) -> None:
            assert expected in ui.http.get(path, params=query).raise_for_status().text, (path, query)

        print(f"{'ms':<30}{'first':>7}{'median':>8}{'p95':>7}{'grep ÷ median':>15}")
        for name, (expected, has_target, requests) in cases.items():
            times = [milliseconds(partial(fetch, *request, expected)) for request in requests]
            median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
            verdict = f"  p95 {'under' if p95 < TARGET_MS else 'MISSES'} {TARGET_MS} ms" if has_target else ""
            print(f"{name:<30}{times[0]:>7.0f}{median:>8.0f}{p95:>7.0f}{grep_ms / median:>15.0f}{verdict}")
        print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        print(f"daemon: {before / 1e6:.0f} MB before, {machine.daemon().memory_info().rss / 1e6:.0f} MB after")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the import here, for the next run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Machine(given.keep or scratch) as machine:
        measure(machine, given.home.resolve())


if __name__ == "__main__":
    main()
