"""mmwd alone, on large, numerous and long-lived input.

python -m tests.bench.scale --mb 10000 --seed 11
python -m tests.bench.scale commands shims --mb 1000
"""

import argparse
import contextlib
import random
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil
from inotify_simple import INotify, flags

from mmwd.memory.store.frames import BLOCK_BYTES
from tests.bench.measuring import bound, make_home, median_ms, megabytes_on_disk, percentile, seconds
from tests.bench.speed import at_rest, queries
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually
from tests.rig.transcripts import Claude
from tests.tools.make_home import Texts

_SMALL_MB = 10
_SLACK = 1.15  # Growth in step with the input, give or take the noise of one run.


class Import(NamedTuple):
    seconds: float
    newest_s: float
    search_p95_ms: float
    peak_mb: float
    unmapped_peak_mb: float  # Less the files that are mapped, whose pages the kernel can take back.


def transcripts_in(home):
    return [path for client in (".claude", ".codex") for path in (home / client).rglob("*.jsonl")]


def watch_import(machine, home, questions):
    """Import, while a client asks four questions a second."""
    newest = max(transcripts_in(home), key=lambda path: path.stat().st_mtime).stem[-36:]
    first, peak, unmapped_peak, latencies, start = 0, 0, 0, [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(seconds, machine.sync)
        shim, daemon = machine.shim(MMW_SCOPE="all").initialize(), eventually(machine.daemon)
        for question in cycle(questions):
            is_over = syncing.done()
            # Its messages can be read once the catalog has them, which is after their terms are committed.
            if not first and " assistant " in str(shim.request("tools/call", name="read", arguments={"id": newest})):
                first = time.perf_counter() - start
            latencies.append(seconds(partial(shim.call, "search", query=question)))
            with contextlib.suppress(psutil.NoSuchProcess):
                held = [each.memory_info() for each in [daemon, *daemon.children()]]
                peak = max(peak, sum(each.rss for each in held))
                unmapped_peak = max(unmapped_peak, sum(each.rss - each.shared for each in held))
            if is_over:
                break
            wait([syncing], 0.25)
    p95_ms = 1000 * percentile(latencies, 95)
    return Import(syncing.result(), first or float("inf"), p95_ms, peak / 1e6, unmapped_peak / 1e6)


class Bench:
    def __init__(self, options, scratch, stack):
        self.options, self._scratch, self._stack = options, scratch, stack
        self.sentences, self.chance = Texts().sentences, random.Random(options.seed)
        self._imported = {}

    def machine(self, name, **variables):
        return self._stack.enter_context(Machine(self._scratch / name, **variables))

    def prose(self, sentences):
        return " ".join(self.chance.choices(self.sentences, k=sentences))

    def imported(self, megabytes):
        """A machine that has imported a generated home, the home's key, and what `watch_import` saw."""
        if megabytes not in self._imported:
            home = (self.options.homes or self._scratch) / f"h{megabytes:g}"
            key = make_home(home, megabytes, self.options.seed)
            machine = self.machine(f"m{megabytes:g}", MMW_SESSIONS_HOME=str(home))
            self._imported[megabytes] = machine, key, watch_import(machine, home, queries(self.options.seed)[1])
        return self._imported[megabytes]


def transcripts_opened(home, action):
    with INotify() as events:
        for folder in {path.parent for path in transcripts_in(home)}:
            events.add_watch(folder, flags.OPEN)
        action()
        return sum(event.name.endswith(".jsonl") for event in events.read(timeout=0))


def growth(machines, import_times):
    """The second machine has ten times the input of the first."""
    for each in machines:  # So that both have rested as long: the kernel takes back an idle process's libraries.
        each.sync()
        each.hits("close the file")
    memories = [memory for memory, _ in at_rest(*(each.daemon() for each in machines), seconds=1)]
    for measure, (small, large), limit in (
        ("import, s", import_times, 10 * _SLACK),
        ("on disk, MB", [megabytes_on_disk(each.state) for each in machines], 10 * _SLACK),
        ("daemon at rest, MB", memories, 1.5),
    ):
        bound(f"  {measure}: {small:.1f} to {large:.1f}, times", large / small, limit)


def restart(machine, home, word):
    def start():
        bound("  restart to first answer, s", seconds(lambda: machine.hits(word)), 1)
        machine.sync()

    machine.ctl("stop")
    bound("  transcripts opened by a restart", transcripts_opened(home, start), 0)


def size(bench):
    megabytes = bench.options.mb
    (small, _, seen_small), (large, key, seen) = bench.imported(megabytes / 10), bench.imported(megabytes)
    print(f"From {megabytes / 10:,g} MB to {megabytes:,g} MB")
    growth([small, large], [seen_small.seconds, seen.seconds])
    for amount, each in ((megabytes / 10, seen_small), (megabytes, seen)):
        bound(f"  importing {amount:,g} MB: newest searchable, s", each.newest_s, 2)
        bound("    search p95, ms", each.search_p95_ms, 50)
        bound("    all processes, MB", each.peak_mb, 500)
        bound("    less mapped files, MB", each.unmapped_peak_mb, 500)
    shim = large.shim(MMW_SCOPE="all")
    missed = sum(each["session"] not in shim.call("search", query=each["word"]) for each in key["needles"])
    bound("  needles not found", missed, 0)
    restart(large, Path(large.env["MMW_SESSIONS_HOME"]), key["needles"][0]["word"])


def files(bench):
    counts = bench.options.files // 10, bench.options.files
    print(f"From {counts[0]:,} small files to {counts[1]:,}")
    machines = [bench.machine(f"f{count}") for count in counts]
    for machine, count in zip(machines, counts, strict=True):
        for number in range(count):
            session = Claude(machine, f"/home/dev/project{number % 200}", days_ago=number / 200)
            session.user(f"file{number}x {bench.prose(3)}").assistant(bench.prose(10))
    growth(machines, [seconds(each.sync) for each in machines])
    bound("  sessions not listed", counts[1] - machines[1].status()["sessions"], 0)
    for command in (["status"], ["search", "close the file"], ["sessions", "--limit", "20"]):
        bound(f"  mmwctl {command[0]}, ms", median_ms(lambda each: machines[1].ctl(*each), [command] * 7), 100)
    restart(machines[1], machines[1].home, "file0x")


def shims(bench):
    machine, key, _ = bench.imported(bench.options.mb)
    machine.ctl("stop")

    def ask(shim):
        needles, times = bench.chance.choices(key["needles"], k=10), []
        for _ in needles:
            times.append(seconds(lambda: shim.call("search", query=bench.prose(1))))
        return times, sum(each["session"] not in shim.call("search", query=each["word"]) for each in needles)

    print("Fifty shims at once, starting with no daemon")
    clients, start = [], time.perf_counter()
    with ThreadPoolExecutor(50) as pool:
        clients += [machine.shim(MMW_SCOPE="all") for _ in range(50)]
        list(pool.map(lambda each: each.initialize().tools(), clients))
        print(f"  all have their tools after {time.perf_counter() - start:.2f} s")
        start = time.perf_counter()
        answers = list(pool.map(ask, clients))
        rate = 20 * len(clients) / (time.perf_counter() - start)
    times = [1000 * each for asked, _ in answers for each in asked]
    print(f"  {rate:.0f} searches a second; median {percentile(times, 50):.0f} ms, p95 {percentile(times, 95):.0f} ms")
    bound("  needles not found", sum(missed for _, missed in answers), 0)
    own = sum(psutil.Process(each.process.pid).memory_full_info().pss for each in clients)
    print(f"  the shims hold {own / 1e6:.0f} MB together, the daemon {machine.daemon().memory_info().rss / 1e6:.0f}")


def day(bench):
    """Each append is followed by a question, and so by a frame and a commit of its own."""
    machine, appends = bench.machine("day"), bench.options.appends
    print(f"A day of {appends:,} appends to four sessions, with no pause between them")
    sessions, shim, times = [Claude(machine) for _ in range(4)], machine.shim().initialize(), []
    for number in range(appends):
        session = bench.chance.choice(sessions).assistant(f"append{number}x {bench.prose(8)}")
        start = time.perf_counter()
        assert session.id in shim.call("search", query=f"append{number}x")
        times.append(time.perf_counter() - start)
    first, last = (1000 * statistics.median(part) for part in (times[: appends // 10], times[-appends // 10 :]))
    bound(f"  append to searchable: {first:.1f} to {last:.1f} ms, times", last / first, 1.5)
    bound("  index segments", len(list(machine.state.rglob("*.idx"))), 20)
    bound("  write-ahead logs, MB", sum(each.stat().st_size for each in machine.state.rglob("*-wal")) / 1e6, 10)
    bound("  the daemon's log, KB", sum(each.stat().st_size for each in machine.state.rglob("*.log*")) / 1e3, 10)
    print(f"  the daemon holds {machine.daemon().memory_info().rss / 1e6:.0f} MB")
    machine.ctl("stop")
    machine.set_clock(600)
    machine.sync()
    with contextlib.closing(sqlite3.connect(machine.state / "archive.db")) as db:
        frames, held = db.execute("SELECT count(*), sum(size) FROM frames").fetchone()
    bound("  frames, once the sessions are quiet", frames, 2 * held // BLOCK_BYTES + len(sessions))
    print(f"  {megabytes_on_disk(machine.state):.1f} MB on disk for {held / 1e6:.1f} MB of transcripts")


def _tool_times(machine, hit):
    shim = machine.shim(MMW_SCOPE="all").initialize()
    calls = {
        "search": {"query": "why is the file not closed"},
        "read": {"id": hit["id"]},
        "outline": {"id": hit["session"]},
        "blame": {"path": "main.py"},
        "recent": {"project": hit["project"]},
        "remember": {"content": "We deploy on Fridays", "source_id": "plan.md", "source_hash": "1"},
        "validate_memory": {"source_id": "plan.md", "current_source_hash": "2"},
        "forget": {"source_id": "plan.md"},
        "mmw_sync_status": {},
    }
    for tool in shim.tools():
        yield f"tool {tool}", median_ms(lambda name: shim.call(name, **calls[name]), [tool] * 9)


def _command_times(machine, hit, secret, hub):
    """`ui` is timed by tests.bench.page."""
    elsewhere = {"MMW_SESSIONS_HOME": str(machine.home / "elsewhere")}  # The generated home stays as it is.

    def ctl(line, **options):
        names = {"SESSION": hit["session"], "HIT": hit["id"]}
        return line, partial(machine.ctl, *(names.get(word, word) for word in line.split()), **options)

    repeated = (
        "--help, status, sync, search close the file, sessions, sessions --limit 20, show SESSION, show HIT, "
        "export SESSION, remember We deploy on Mondays, notes, validate plan.md 1, brief, exclude, logs, "
        "outline SESSION, blame main.py, stats, projects, completion bash, semantic off, "
        "install --dry-run --no-service, uninstall --dry-run"
    )
    for name, run in map(ctl, repeated.split(", ")):
        yield f"mmwctl {name}", 1000 * statistics.median(seconds(run) for _ in range(5))
    for name, run in (
        ctl("doctor", code=None),
        ctl("verify"),
        ctl("restore SESSION --cwd .", **elsewhere),
        ctl("hook on", **elsewhere),
        ctl("redact", stdin=secret.encode()),
        ctl("forget --yes SESSION"),
        ("login", partial(machine.login, hub)),
        ctl("devices"),
        ("consent", machine.consent),
        *map(ctl, ("revoke", "logout", "stop")),
    ):
        yield f"mmwctl {name}", 1000 * seconds(run)


def commands(bench):
    def times(megabytes):
        machine, key, _ = bench.imported(megabytes)
        word, secret = (needle["word"] for needle in key["needles"][:2])
        hit = machine.hits(word)[0]
        with Hub(machine.home / "hub") as hub:
            return dict([*_tool_times(machine, hit), *_command_times(machine, hit, secret, hub.start())])

    small, large = times(_SMALL_MB), times(bench.options.mb)
    print(f"{'Whole calls, ms':<46}{_SMALL_MB:>7} MB{bench.options.mb:>9,g} MB")
    for name in small:
        print(f"  {name:<44}{small[name]:>10.1f}{large[name]:>12.1f}")


def main():
    parts = {each.__name__: each for each in (size, files, shims, day, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--mb", type=float, default=1000, help="the large home; `size` needs twice that on disk")
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--appends", type=int, default=8640, help="by default, one every ten seconds")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--homes", type=Path, help="keep the generated homes here, as h<MB>; they are only read")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    with contextlib.ExitStack() as stack:
        bench = Bench(options, Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
        for name, part in parts.items():  # In this order, as `commands` forgets a session.
            if name in (options.parts or parts):
                part(bench)


if __name__ == "__main__":
    main()
