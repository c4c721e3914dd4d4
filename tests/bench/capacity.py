"""What a hub spends on many cold memories, and on a gigabyte of sessions.

python -m tests.bench.capacity --memories 10000 --mb 200 --replicas 2
"""

import argparse
import asyncio
import random
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from tests.bench.cluster import Cluster, cpu_seconds, megabytes
from tests.bench.crowd import Connection, Device, Front
from tests.bench.measuring import make_home, median_ms, megabytes_on_disk, seconds
from tests.rig.machine import Machine, eventually
from tests.tools.make_home import Texts

_AT_ONCE = 4
_SEARCHES = 200


def cpu_during(cluster, action):
    """The hub's and PostgreSQL's, in seconds."""
    kinds = cluster.hub_processes, cluster.database_processes
    before = [cpu_seconds(kind()) for kind in kinds]
    action()
    return [cpu_seconds(kind()) - old for kind, old in zip(kinds, before, strict=True)]


async def use_once(front, keys, sentences):
    async def use_next():
        while keys:
            device = Device(front, keys.pop(), sentences)
            device.append()
            await device.cycle()
            searcher = Connection(front, device.key)
            assert device.last_word in await searcher.tool("search", query=device.last_word)
            searcher.close()
            device.close()

    await asyncio.gather(*(use_next() for _ in range(_AT_ONCE)))


def many_memories(cluster, count, sentences):
    keys, front = cluster.add_keys(count), Front(cluster.ports)
    for start, end in ((0, count // 10), (count // 10, count)):
        uvloop.run(use_once(front, keys[start:end], sentences))
        hubs = cluster.hub_processes()
        files, threads = sum(each.num_fds() for each in hubs), sum(each.num_threads() for each in hubs)
        print(f"After {end:,} memories, each written and searched: {megabytes(hubs):.0f} MB", end=", ")
        print(f"{files} open files, {threads} threads", flush=True)
    hub = cluster.hubs[0]
    hub.kill()
    ready_s = seconds(lambda: hub.start().client().get("/readyz").raise_for_status())
    print(f"Restart: ready in {ready_s:.1f} s with {megabytes(cluster.hub_processes()[:1]):.0f} MB")


def stored_megabytes(cluster):
    hub = cluster.hubs[0]
    if not cluster.server:
        return sum(path.stat().st_size for path in hub.data.glob("hub.db*")) / 1e6
    with hub.open_database() as db:
        return db.value("SELECT pg_database_size(current_database())") / 1e6


def one_large_memory(cluster, machine, sentences):
    hub = cluster.hubs[0]
    machine.sync()
    before = stored_megabytes(cluster), megabytes_on_disk(hub.data / "index")
    taking = cpu_during(cluster, lambda: machine.join(hub))
    client, gigabytes = hub.client(), machine.status()["archived_bytes"] / 1e9
    machine.kill()
    indexing = cpu_during(
        cluster, lambda: eventually(lambda: "incomplete:" not in client.text("search", query="x"), 600)
    )
    stored, index = stored_megabytes(cluster) - before[0], megabytes_on_disk(hub.data / "index") - before[1]
    print(f"Per GB of sessions: {stored / gigabytes:.0f} MB of database, {index / gigabytes:.0f} MB of index")
    for name, (own, database) in (("to take it in", taking), ("to index it", indexing)):
        print(f"  CPU {name}: hub {own / gigabytes:.1f} s, PostgreSQL {database / gigabytes:.1f} s")
    times, queries = [], random.choices(sentences, k=_SEARCHES)
    own, database = cpu_during(
        cluster, lambda: times.append(median_ms(lambda q: client.text("search", query=q), queries))
    )
    print(f"A sentence searched in {1000 * gigabytes:.0f} MB: {times[0]:.1f} ms", end="; ")
    print(f"CPU: hub {1000 * own / _SEARCHES:.1f} ms, PostgreSQL {1000 * database / _SEARCHES:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--mb", type=float, default=200)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--replicas", type=int, default=0, help="on PostgreSQL; 0 for one hub on SQLite")
    options, sentences = parser.parse_args(), Texts().sentences
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(stack, scratch, options.replicas)
        print(cluster.name)
        make_home(scratch / "home", options.mb, options.seed)
        one_large_memory(cluster, stack.enter_context(Machine(scratch / "home")), sentences)
        many_memories(cluster, options.memories, sentences)


if __name__ == "__main__":
    main()
