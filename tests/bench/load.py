"""A hub under a crowd of devices: at rest, at work, through faults, and when all come back at once.

python -m tests.bench.load --devices 1000 --replicas 0    on SQLite
python -m tests.bench.load --devices 1000 --replicas 2    on PostgreSQL
"""

import argparse
import asyncio
import gc
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import uvloop

from tests.bench.cluster import Cluster, cpu_seconds, megabytes
from tests.bench.crowd import Connection, Device, Front, RefusedError, Tally
from tests.bench.measuring import bound
from tests.tools.make_home import Texts

_LONGEST_S = 120


class Run:
    def __init__(self, cluster, options):
        self.cluster, self.options, self.front = cluster, options, Front(cluster.ports)
        self.sentences = Texts().sentences
        pairs = options.devices // 10  # Of devices on one account, each of which pulls what the other writes.
        self.keys = cluster.add_keys(options.devices - pairs)
        self.devices = [Device(self.front, key, self.sentences) for key in self.keys + self.keys[:pairs]]
        self.faults = 0

    def require_none(self, what, count):
        self.faults += count
        bound(what, count, 0)

    async def search(self, delay_s):
        """In any memory, so mostly a cold one, for a sentence or for the last line that the hub acknowledged."""
        await asyncio.sleep(delay_s)
        device = random.choice(self.devices)
        word, connection = random.choice([device.sent_word, ""]), Connection(self.front, device.key)
        try:
            found = await connection.tool("search", query=word or random.choice(self.sentences))
            self.front.tally.statuses["stale"] += word not in found
        except RefusedError as error:
            self.front.tally.statuses[503] += "reach its database" in str(error)
        connection.close()

    async def work(self, seconds, *meanwhile):
        """Searches begin on time however slow the earlier ones are, so that a stall is not hidden."""
        self.front.tally = Tally()
        writers = [asyncio.create_task(each.keep_writing(self.options.every)) for each in self.devices]
        searches = [self.search(random.uniform(0, seconds)) for _ in range(int(seconds * self.options.searches))]
        await asyncio.gather(asyncio.sleep(seconds), *searches, *meanwhile)
        for task in writers:
            task.cancel()
        return self.front.tally

    async def settle(self):
        started = time.monotonic()
        async with asyncio.timeout(_LONGEST_S):
            while not all(each.is_done for each in self.devices):
                await asyncio.sleep(0.1)
        return time.monotonic() - started

    def report_errors(self, tally, allowed):
        print(f"Answers: {dict(+tally.statuses)}")
        self.require_none(
            "Answers that should not be", sum(n for key, n in tally.statuses.items() if key not in allowed)
        )

    async def steady(self):
        hubs, database = self.cluster.hub_processes, self.cluster.database_processes
        before = sum(each.sent_lines for each in self.devices), cpu_seconds(hubs()), cpu_seconds(database())
        started = time.monotonic()
        tally = await self.work(self.options.seconds)
        after = sum(each.sent_lines for each in self.devices), cpu_seconds(hubs()), cpu_seconds(database())
        seconds = time.monotonic() - started
        appends, hub_cpu, database_cpu = ((new - old) / seconds for old, new in zip(before, after, strict=True))
        print(f"At work: {appends:.0f} appends and {tally.statuses.total() / seconds:.0f} calls a second")
        for name in ("push", "changes", "fetch", "mcp"):
            times = (f"p{share} {tally.percentile_ms(name, share / 100):.1f} ms" for share in (50, 99))
            print(f"  {'search' if name == 'mcp' else name:<8}", *times, sep="  ")
        print(f"  hub: {hub_cpu:.2f} cores, {megabytes(hubs()):.0f} MB", end="")
        print(f"; PostgreSQL: {database_cpu:.2f} cores, {megabytes(database()):.0f} MB" if database() else "")
        bound("Search p99, ms", tally.percentile_ms("mcp", 0.99), 100)
        self.report_errors(tally, (200, 429, 503))

    async def make_faults(self):
        victim, server = self.cluster.hubs[0], self.cluster.server
        for action in (victim.kill, victim.start, *((server.crash, server.start) if server else ())):
            await asyncio.sleep(3)
            await asyncio.to_thread(action)

    async def come_back(self):
        """Each has written while the hub was away, and none waits its turn."""
        for hub in self.cluster.hubs:
            hub.kill()
        for hub in self.cluster.hubs:
            hub.start()
        self.front.tally = Tally()
        for device in self.devices:
            device.close()
            for _ in range(5):
                device.append()
        async with self.online():
            searches = asyncio.gather(*(self.search(n / 10) for n in range(20)))
            print(f"Back together after a restart: all in sync after {await self.settle():.1f} s", end="")
            await searches
        slowest = self.front.tally.percentile_ms("mcp", 1)
        print(f"; slowest search {slowest:.0f} ms; hub {megabytes(self.cluster.hub_processes()):.0f} MB")
        self.report_errors(self.front.tally, (200, 429, 503))

    async def verify(self):
        """A new device of each account downloads everything."""
        wrong = 0
        for key in self.keys:
            own, newcomer = [each for each in self.devices if each.key == key], Device(self.front, key, [])
            await newcomer.cycle()
            newcomer.close()
            wrong += newcomer.pulled != {each.session.session: each.source for each in own}
            wrong += Counter(newcomer.pulled_notes) != Counter(note.id for each in own for note in each.notes)
        written = sum(len(each.source) for each in self.devices)
        print(f"Written: {written:,} bytes and {sum(len(each.notes) for each in self.devices):,} notes")
        self.require_none("Accounts with anything lost or doubled", wrong)
        self.require_none("Bytes held beyond those", abs(self.cluster.hubs[0].used_bytes() - written))

    @asynccontextmanager
    async def online(self):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for d in self.devices for job in (d.keep_syncing(), d.keep_listening())]
            yield
            for task in tasks:
                task.cancel()
        for device in self.devices:
            device.close()

    async def all(self):
        print(f"{self.cluster.name}, {len(self.devices):,} devices, an append every {self.options.every} s each")
        for device in self.devices:
            for _ in range(self.options.history):
                device.append()
        empty = megabytes(self.cluster.hub_processes())
        async with self.online():
            await self.settle()
            await asyncio.sleep(3)
            each_kb = 1000 * (megabytes(self.cluster.hub_processes()) - empty) / len(self.devices)
            print(f"At rest: {empty:.0f} MB, and {each_kb:.0f} kB for each connected device")
            await self.steady()
            if self.options.faults:
                tally = await self.work(15, self.make_faults())
                print(f"Through a kill of the hub{' and a crash of PostgreSQL' * bool(self.cluster.server)}:", end=" ")
                print(f"all in sync {await self.settle():.1f} s after the last append")
                self.report_errors(tally, (200, 429, 503, "broken"))
            await self.settle()
        await self.come_back()
        await self.verify()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--replicas", type=int, default=0, help="on PostgreSQL; 0 for one hub on SQLite")
    parser.add_argument("--every", type=float, default=5, help="seconds between a device's appends")
    parser.add_argument("--searches", type=float, default=10, help="a second")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--history", type=int, default=50, help="lines of 1 kB that each device begins with")
    parser.add_argument("--on-disk", action="store_true", help="keep every index on disk, as for large memories")
    parser.add_argument("--no-faults", dest="faults", action="store_false")
    options = parser.parse_args()
    variables = {"MMW_HUB_RAM_INDEX_BYTES": "0"} if options.on_disk else {}
    gc.disable()  # Its pauses here would count as the hub's.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        run = Run(Cluster(stack, scratch, options.replicas, **variables), options)
        uvloop.run(run.all())
    sys.exit(bool(run.faults))


if __name__ == "__main__":
    main()
