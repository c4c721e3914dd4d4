"""Sync over loopback, beside the import of the same home.

python -m tests.bench.sync --mb 1000 --seed 11
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.bench.measuring import bound, make_home, seconds
from tests.bench.speed import leaked
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually
from tests.rig.proxy import FaultProxy
from tests.rig.transcripts import Claude, noise


def idle_cycle_cost(machine, proxy):
    """Bytes on the wire, and the daemon's CPU in ms, from one cycle that its timer starts to the next.

    It is the least of three, since a session that has gone quiet is checked and merged once.
    """
    tasks = Path(f"/proc/{machine.daemon().pid}/task")

    def used():
        return {path: int(path.read_text().split()[0]) for path in tasks.glob("*/schedstat")}

    def cycle():
        calls, wire, before = proxy.calls["changes"], proxy.sent + proxy.received, used()
        eventually(lambda: proxy.calls["changes"] > calls, 90)
        time.sleep(1)
        return proxy.sent + proxy.received - wire, sum(now - before.get(path, 0) for path, now in used().items()) / 1e6

    machine.sync()
    return tuple(map(min, zip(cycle(), cycle(), cycle(), strict=True)))


def run(scratch, home, key, stack):
    hub = stack.enter_context(Hub(scratch / "hub")).start()
    up, down, small = (stack.enter_context(FaultProxy(hub.port)) for _ in range(3))
    laptop = stack.enter_context(Machine(scratch / "laptop", MMW_SESSIONS_HOME=str(home)))
    desktop, tiny = (stack.enter_context(Machine(scratch / name)) for name in ("desktop", "tiny"))
    imported = seconds(laptop.sync)
    print(f"Import of {key['bytes'] / 1e6:,.0f} MB: {imported:.1f} s")
    laptop.login(hub, url=up.url)
    bound("First upload, times the import", seconds(lambda: (laptop.consent(), laptop.sync())) / imported, 1.5)
    bound("  wire bytes per source byte", (up.sent + up.received) / key["bytes"], 0.3)
    bound("  bytes that the hub lacks", key["bytes"] - hub.used_bytes(), 0)
    desktop.login(hub, url=down.url)
    bound("First download and index, times the import", seconds(desktop.sync) / imported, 1.5)
    bound("  wire bytes per source byte", (down.sent + down.received) / key["bytes"], 0.3)
    shim = desktop.shim(MMW_SCOPE="all")
    bound(
        "  needles not found there",
        sum(n["session"] not in shim.call("search", query=n["word"]) for n in key["needles"]),
        0,
    )
    bound(
        "Planted secrets on the hub",
        len(leaked(key["secrets"], hub.machine.home) | leaked(key["secrets"], hub.data)),
        0,
    )

    session = Claude(laptop, root=home / ".claude")
    stack.callback(session.path.unlink)
    block = noise(100_000)
    for _ in range(1000):
        session.assistant(block)
    laptop.sync()
    desktop.sync()
    delays, overheads = [], []
    for number in range(7):
        time.sleep(1.5)
        line, wire = session.said("user", f"appended{number}x"), up.sent + up.received
        session.write(line)
        delays.append(
            seconds(lambda n=number: eventually(lambda: session.id in shim.call("search", query=f"appended{n}x")))
        )
        time.sleep(1)
        overheads.append(up.sent + up.received - wire - len(line))
    bound("Append to searchable elsewhere, worst, s", max(delays), 2)
    bound("  to a 100 MB session: extra bytes, both ways", statistics.median(overheads), 4000)

    Claude(tiny).user("hello")
    tiny.join(hub, url=small.url, key=hub.add_key("tiny"))
    with ThreadPoolExecutor(2) as pool:
        (few_bytes, few_ms), (many_bytes, many_ms) = pool.map(idle_cycle_cost, (tiny, laptop), (small, up))
    print(
        f"Idle minute with 1 session: {few_bytes} bytes, {few_ms:.1f} ms of CPU; "
        f"with {key['sessions']:,}: {many_bytes} bytes, {many_ms:.1f} ms"
    )
    bound("  bytes, times the small memory's", many_bytes / few_bytes, 1.2)
    bound("  CPU, times the small memory's", many_ms / few_ms, 1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mb", type=float, default=1000)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--home", type=Path, help="keep the generated home here, for the next run")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home = options.home or scratch / "home"
        run(scratch, home, make_home(home, options.mb, options.seed), stack)


if __name__ == "__main__":
    main()
