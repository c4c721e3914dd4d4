"""mmwd beside agentsview and deja-vu, on a generated home, with default settings.

python -m tests.bench.speed --agentsview PROGRAM --deja PROGRAM --mb 1000 --seed 11
"""

import argparse
import random
import re
import shutil
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import psutil

from tests.bench.measuring import bound, compare, make_home, median_ms, megabytes_on_disk, seconds
from tests.bench.peer import DejaVu, Peer
from tests.rig.machine import Machine, indexed_terms, stored_bytes
from tests.rig.mcp_client import McpClient
from tests.rig.transcripts import Claude
from tests.tools.make_home import Texts

_PAUSE_S = 1.5
_REST_S = 300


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
        while f"now {word}" not in re.sub(r"</?\w+>|\\u003c/?\w+\\u003e|\*", "", search(word)):
            time.sleep(0.002)

    times = []
    for _ in range(7):
        time.sleep(_PAUSE_S)
        times.append(seconds(lambda: once("".join(random.choices("bdfgklmnprstvz", k=16)))))
    return 1000 * statistics.median(times)


def in_turns(searches, questions):
    """Each one's median in ms. They take turns, so that a slow moment of the machine falls on all."""
    times = [[] for _ in searches]
    for question in questions:
        for search, taken in zip(searches, times, strict=True):
            time.sleep(_PAUSE_S)
            taken.append(seconds(partial(search, question)))
    return [1000 * statistics.median(each) for each in times]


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


def searcher(machine, cwd=None, **variables):
    shim = machine.shim(cwd, **variables).initialize()
    return lambda query: shim.call("search", query=query)


def run(machine, peers, key, seed):
    (pairs, questions), agentsview = queries(seed), peers[0]
    needles = [each["word"] for each in key["needles"]]

    print(f"{key['bytes'] / 1e6:,.0f} MB, {key['sessions']:,} sessions{'mmwd':>33}{'agentsview':>12}{'deja-vu':>12}")
    theirs = [seconds(each.import_all) for each in peers]
    compare("Import until all is searchable, s", seconds(machine.sync), *theirs, goal=3)
    sizes = [megabytes_on_disk(each) for each in (machine.state, *(peer.data for peer in peers))]
    compare(f"On disk, MB (deja-vu, with no copy: {sizes[2]:.0f})", *sizes[:2], goal=1.7)

    for peer in peers:
        peer.serve()
    search = searcher(machine, MMW_SCOPE="all")
    searches = [search, *(peer.ranked for peer in peers)]
    compare("Ranked search, two words, ms", *in_turns(searches, pairs[:25]), goal=5)
    scoped = [searcher(machine, shop(machine)), *(partial(peer.ranked, project="shop") for peer in peers)]
    compare("  in project scope", *in_turns(scoped, pairs[25:50]), goal=5)
    compare("A rare word anywhere, ms", *in_turns([search, *(p.anywhere for p in peers)], needles[:9]), goal=2)
    bound("A question of ten words, ms", *in_turns([search], questions[:25]), 10)

    memories, cpus = zip(*at_rest(machine.daemon(), *(p.server for p in peers), seconds=_REST_S - 65), strict=True)
    compare("Memory at rest, MB", *memories, goal=2)
    compare("CPU at rest, % of a core", *cpus[:2], goal=1)
    compare("Ranked search after five minutes' rest, ms", *in_turns(searches, pairs[50:51]), goal=5)

    session = Claude(machine, "/home/dev/shop").user("hello").assistant("hi").user("again")
    try:
        compare("Append to searchable, ms", *(append_to_searchable(session, each) for each in searches), goal=10)
    finally:
        session.path.unlink()
    bound("Needles not found", sum(each["session"] not in search(each["word"]) for each in key["needles"]), 0)
    bound("Planted secrets in the state folder", len(leaked(key["secrets"], machine.state)), 0)
    starts = (lambda: McpClient(["mmw-agent"], machine.env, machine.home), agentsview.start_client)
    (start, memory), (their_start, their_memory) = map(start_to_tool_list, starts)
    compare("Shim start to tool list, ms", start, their_start, goal=2)
    compare("Shim memory, MB", memory, their_memory, goal=2)
    bound("mmwctl status, ms", median_ms(lambda _: machine.ctl("status"), range(15)), 100)
    bound("mmwctl search, ms", median_ms(lambda query: machine.ctl("search", query), pairs[:15]), 100)


def shop(machine):
    """A checkout of the generated project of that name."""
    folder = machine.project("shop")
    machine.ctl("remember", "This is the shop", cwd=folder)
    machine.ctl("projects", "merge", "/home/dev/shop", folder)
    return folder


def run_many_files(machine, peers, count, seed):
    chance, sentences = random.Random(seed), Texts().sentences
    for number in range(count):
        session = Claude(machine, f"/home/dev/project{number % 200}", days_ago=number / 200)
        session.user(" ".join(chance.choices(sentences, k=3))).assistant(" ".join(chance.choices(sentences, k=10)))
    machine.sync()
    for peer in peers:
        peer.import_all()
        peer.serve()
    searches = [searcher(machine, MMW_SCOPE="all"), *(peer.ranked for peer in peers)]
    compare(f"Ranked search with {count:,} files, ms", *in_turns(searches, queries(seed)[0][:25]), goal=5)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--agentsview", default="agentsview", help="the program, version 0.46.1")
    parser.add_argument("--deja", default="deja", help="deja-vu's program, built from b264ec72")
    parser.add_argument("--mb", type=float, default=1000)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--home", type=Path, help="keep the generated home here, for the next run")
    options = parser.parse_args()

    def entered(stack, home):
        machine = stack.enter_context(Machine(home))
        peers = Peer(options.agentsview, machine), DejaVu(options.deja, machine)
        return machine, [stack.enter_context(each) for each in peers]

    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or Path(scratch, "home")
        key = make_home(home, options.mb, options.seed)
        for data in (".mmw", ".agentsview", ".cache"):
            shutil.rmtree(home / data, ignore_errors=True)
        with ExitStack() as stack:
            run(*entered(stack, home), key, options.seed)
        with ExitStack() as stack:
            if options.files:
                run_many_files(*entered(stack, Path(scratch, "files")), options.files, options.seed)


if __name__ == "__main__":
    main()
