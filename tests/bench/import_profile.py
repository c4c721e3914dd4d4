"""Where the CPU of an import goes, and how much of it no number of cores could share. Linux only.

python -m tests.bench.import_profile --mb 1000 --seed 11
"""

import contextlib
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil

from tests.bench.measuring import bound, generated_machine
from tests.rig.machine import eventually

_SAMPLE_S = 0.25
# Python's threads share one lock, so all of them in the indexing process count as one stage.
FEEDING, DAEMON = "feeding tantivy and the catalog", "the daemon"
SERIAL = (FEEDING, DAEMON)


def stage_of(command, thread):
    if "mmwd.memory.index.extractors" in command:
        return "reading and parsing, in processes"
    if command[-1] == "capture":
        return "capture, in threads"
    if command[-1] != "index":
        return DAEMON
    if thread.startswith("thrd-tantivy"):
        return "tantivy's analysis, in threads"
    return "tantivy's merges and stores, in threads" if thread.startswith(("merge", "segment", "docstore")) else FEEDING


def sample(daemon, threads):
    """Notes each thread's stage and CPU seconds so far. What a thread does after its last sample is missed."""
    for process in (daemon, *daemon.children(recursive=True)):
        with contextlib.suppress(psutil.Error, OSError, IndexError):
            command = process.cmdline()
            for task in Path(f"/proc/{process.pid}/task").iterdir():
                used = int((task / "schedstat").read_text().split()[0]) / 1e9
                threads[task.name] = stage_of(command, (task / "comm").read_text()), used


def profile(machine):
    threads, begun = {}, time.perf_counter()
    with subprocess.Popen(
        ["mmwctl", "sync"], env=machine.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as sync:
        daemon = eventually(machine.daemon)
        while True:
            sample(daemon, threads)
            with contextlib.suppress(subprocess.TimeoutExpired):
                assert sync.wait(_SAMPLE_S) == 0
                break
    stages = Counter()
    for stage, used in threads.values():
        stages[stage] += used
    return time.perf_counter() - begun, stages


def main():
    with generated_machine(__doc__) as (machine, key):
        wall, stages = profile(machine)
    size = key["bytes"]
    print(f"{size / 1e6:.0f} MB in {wall:.1f} s, with {stages.total():.1f} CPU seconds on {psutil.cpu_count()} cores")
    for stage, used in stages.most_common():
        print(f"  {stage:<44}{used:>8.1f} s{used / stages.total():>6.0%}")
    bound("Largest stage that cannot be spread, % of CPU", 100 * max(map(stages.get, SERIAL)) / stages.total(), 15)


if __name__ == "__main__":
    main()
