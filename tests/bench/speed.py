"""mmwd beside agentsview, on a generated home, with masking on.

python -m tests.bench.speed --peer agentsview --mb 1000 --seed 11
"""

import argparse
import random
import re
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import psutil

from tests.bench.measuring import bound, compare, make_home, median_ms, megabytes_on_disk, seconds
from tests.bench.peer import Peer
from tests.rig.machine import Machine, indexed_terms, stored_bytes
from tests.rig.mcp_client import McpClient
from tests.rig.transcripts import Claude
from tests.tools.make_home import Texts


def leaked(secrets, folder):
    """The planted secrets that stand in a folder's files, unpacked frames or terms."""
    import hyperscan

    values, found = [each["value"] for each in secrets], set()
    patterns = hyperscan.Database()
    patterns.compile(expressions=[re.escape(value).encode() for value in values])
    for _, data in stored_bytes(folder):
        patterns.scan(data, match_event_handler=lambda number, *_: found.add(values[number]))
    return found | {value for value in values if indexed_terms(folder, max(re.split(r"[\W_]", value), key=len))}


def at_rest(*processes, seconds=60):
    """Megabytes, and percent of a core, for each process."""
    time.sleep(65)  # mmwd puts things away once a minute.

    def nanoseconds(process):
        return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))

    before = [nanoseconds(process) for process in processes]
    time.sleep(seconds)
    return [
        (process.memory_info().rss / 1e6, max(0, nanoseconds(process) - used) / seconds / 1e7)
        for process, used in zip(processes, before, strict=True)
    ]


def append_to_searchable(session, search):
    def once(word):
        session.user(f"now {word}")
        while session.id not in search(word):
            time.sleep(0.002)

    times = []
    for _ in range(7):
        times.append(seconds(lambda: once("".join(random.choices("bdfgklmnprstvz", k=16)))))
        time.sleep(max(0, 1 - times[-1]))
    return 1000 * statistics.median(times)


def start_to_tool_list(start):
    times = []
    for _ in range(15):
        begun = time.perf_counter()
        with start() as client:
            client.initialize().tools()
            times.append(time.perf_counter() - begun)
            memory = psutil.Process(client.process.pid).memory_info().rss
    return 1000 * statistics.median(times), memory / 1e6


@cache
def queries(seed):
    """Pairs of words, and questions of ten."""
    chance = random.Random(seed)
    sentences = [words for each in Texts().sentences if len(words := re.findall(r"[a-z]+", each.lower())) >= 10]
    pairs = [
        " ".join(chance.sample([w for w in words if len(w) > 3] or words * 2, 2))
        for words in chance.sample(sentences, 100)
        if sum(len(w) > 3 for w in words) > 1
    ]
    return pairs, [" ".join(words[:10]) for words in chance.sample(sentences, 100)]


def run(machine, peer, key, seed, is_large):
    pairs, questions = queries(seed)
    needles = [each["word"] for each in key["needles"]]

    print(f"{key['bytes'] / 1e6:,.0f} MB, {key['sessions']:,} sessions{'mmwd':>33}{'agentsview':>12}")
    theirs = seconds(peer.import_all)
    compare("Import until all is searchable, s", seconds(machine.sync), theirs, 15 if is_large else 4)
    compare("On disk, MB", megabytes_on_disk(machine.state), megabytes_on_disk(peer.data), 2)

    peer.serve()
    shim = machine.shim(MMW_SCOPE="all").initialize()
    (memory, cpu), (their_memory, their_cpu) = at_rest(machine.daemon(), peer.server)
    compare("Daemon at rest, MB", memory, their_memory, 2)
    compare("Daemon at rest, % of a core", cpu, their_cpu, 1)

    def search(query):
        return shim.call("search", query=query)

    # No query is asked twice, and the two take turns, so that a slow moment of the machine falls on both.
    rounds = [
        (median_ms(search, each), median_ms(peer.ranked, each)) for each, _ in map(queries, range(seed, seed + 6))
    ]
    compare("Ranked search, two words, ms", *map(statistics.median, zip(*rounds, strict=True)), 20 if is_large else 3)
    compare("  the first hundred, after that rest", *rounds[0], 20 if is_large else 3)
    compare("A rare word anywhere, ms", median_ms(search, needles[:200]), median_ms(peer.anywhere, needles[:30]), 100)
    bound("A question of ten words, ms", median_ms(search, questions), 10)
    scoped = machine.shim(MMW_SCOPE="all").initialize()
    bound("  in one project, ms", median_ms(lambda q: scoped.call("search", query=q, project="shop"), questions), 10)
    bound("Needles not found", sum(each["session"] not in search(each["word"]) for each in key["needles"]), 0)
    bound("Planted secrets in the state folder", len(leaked(key["secrets"], machine.state)), 0)

    starts = (lambda: McpClient(["mmw-agent"], machine.env, machine.home), peer.start_client)
    (start, memory), (their_start, their_memory) = map(start_to_tool_list, starts)
    compare("Shim start to tool list, ms", start, their_start, 5)
    compare("Shim memory, MB", memory, their_memory, 6)

    session = Claude(machine, "/home/dev/shop").user("hello").assistant("hi").user("again")
    try:
        ours, theirs = (append_to_searchable(session, each) for each in (search, peer.ranked))
    finally:
        session.path.unlink()
    compare("Append to searchable, ms", ours, theirs, 100)
    bound("mmwctl status, ms", median_ms(lambda _: machine.ctl("status"), range(15)), 100)
    bound("mmwctl search, ms", median_ms(lambda query: machine.ctl("search", query), pairs[:15]), 100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer", default="agentsview", help="the agentsview program, version 0.46.1")
    parser.add_argument("--mb", type=float, default=1000)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--home", type=Path, help="keep the generated home here, for the next run")
    options = parser.parse_args()
    with ExitStack() as stack:
        home = options.home or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        key = make_home(home, options.mb, options.seed)
        for data in (".mmw", ".agentsview"):
            shutil.rmtree(home / data, ignore_errors=True)
        machine = stack.enter_context(Machine(home))
        run(machine, stack.enter_context(Peer(options.peer, machine)), key, options.seed, options.mb >= 500)


if __name__ == "__main__":
    main()
