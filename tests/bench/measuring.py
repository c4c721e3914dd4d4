"""Timing and reporting for the side-by-side benchmarks."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.rig.machine import Machine


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_ms(action, inputs):
    return 1000 * statistics.median(seconds(lambda each=each: action(each)) for each in inputs)


def percentile(values, percent):
    return sorted(values)[len(values) * percent // 100]


def megabytes_on_disk(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def make_home(folder, megabytes, seed):
    """Gives the answer key. A home that is there already is used again."""
    if not (folder / "key.json").exists():
        command = [sys.executable, "-m", "tests.tools.make_home", folder, "--mb", str(megabytes), "--seed", str(seed)]
        subprocess.run(command, check=True, capture_output=True)
    return json.loads((folder / "key.json").read_text())


@contextmanager
def generated_machine(description):
    """A machine on the home that the command line asks for, with an empty state folder; and the home's answer key."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--home", type=Path, help="a generated home to use, or to keep")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="mmwd-bench-") as scratch:
        key = make_home(home := options.home or Path(scratch, "home"), options.mb, options.seed)
        with Machine(home, MMW_AGENT_HOME=f"{scratch}/state") as machine:
            yield machine, key


def compare(measure, ours, *theirs, goal):
    """Beside the best of the others. Less is better; the goal is how many times less."""
    ratio = min(theirs) / ours if ours else float("inf")
    figures = "".join(f"{each:>12.4g}" for each in theirs)
    print(
        f"{measure:<46}{ours:>10.4g}{figures}{ratio:>9.1f}x   goal {goal}x: {'met' if ratio >= goal else 'MISSED'}",
        flush=True,
    )


def bound(measure, value, limit):
    print(
        f"{measure:<46}{value:>10.4g}{'':>22}   at most {limit:.4g}: {'met' if value <= limit else 'MISSED'}",
        flush=True,
    )
