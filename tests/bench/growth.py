"""Work whose cost must stay flat, or grow in step with its size.

python -m tests.bench.growth --homes DIR --mb 1000 10000
"""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

from tests.bench.measuring import bound, make_home, seconds
from tests.rig.hub import Hub
from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, noise

_SLACK = 1.3


def cpu_s(machine, action):
    """Of the daemon and its workers."""
    machine.sync()
    daemon = machine.daemon()
    before = sum(daemon.cpu_times()[:4])
    action()
    return sum(daemon.cpu_times()[:4]) - before


def report(name, sizes, costs, *, is_flat):
    print(f"{name}: " + ", ".join(f"{size:,} in {cost:.2f} s" for size, cost in zip(sizes, costs, strict=True)))
    bound("  the last, times the first", costs[-1] / costs[0], _SLACK * (1 if is_flat else sizes[-1] / sizes[0]))


def rewrites(new_machine):
    machine = new_machine()
    session, body = Claude(machine), [noise(3000) for _ in range(100)]

    def twenty():
        for _ in range(20):
            session.path.write_bytes(b"".join(session.said("user", text) for text in body))
            machine.sync()

    session.user("first")
    report(
        "Rewrites of 300 kB, by twenties", range(20, 120, 20), [cpu_s(machine, twenty) for _ in range(5)], is_flat=True
    )


def side_files(new_machine):
    def cost(count):
        machine = new_machine()
        session = Claude(machine).user("hello")

        def write():
            (session.side / "tool-results").mkdir(parents=True)
            for number in range(count):
                (session.side / f"tool-results/{number}.txt").write_text(noise(200))
            machine.sync()

        return cpu_s(machine, write)

    report("Side files in a session", sizes := (1000, 4000, 10_000), list(map(cost, sizes)), is_flat=False)


def note_versions(new_machine):
    def cost(count):
        machine = new_machine()
        shim = machine.shim()
        for number in range(count):
            shim.call("remember", content=f"The limit is {number}", fact_key="limit")
        return cpu_s(machine, lambda: [machine.ctl("notes") for _ in range(10)]) / 10

    report("`notes`, with versions of a fact", sizes := (100, 400, 1000), list(map(cost, sizes)), is_flat=False)


def redactions(new_machine):
    def cost(count):
        machine = new_machine()
        for _ in range(count):
            machine.ctl("redact", stdin=noise(40).replace(" ", "").encode())
        home = machine.home / "other"
        make_home(home, 20, 11)
        return cpu_s(machine, lambda: machine.ctl("import", home))

    report("A 20 MB import, after redactions", sizes := (0, 50, 500), list(map(cost, sizes)), is_flat=True)


def hub_appends(new_machine):
    def cost(forgets):
        machine = new_machine()
        session, doomed = Claude(machine).user("hello"), Claude(machine).user("regrettable")
        with Hub(machine.home / "hub") as hub:
            machine.join(hub.start())
            if forgets:
                machine.ctl("forget", "--yes", doomed.id)
            before = sum(hub.cpu_times()[:2])
            for _ in range(100):
                session.user(noise(2000))
                machine.sync()
            return sum(hub.cpu_times()[:2]) - before

    report("The hub, for 100 appends after forgets", (0, 1), [cost(False), cost(True)], is_flat=True)


def forgetting(new_machine, homes, sizes):
    costs = []
    for megabytes in sizes:
        key = make_home(home := homes / f"h{megabytes:g}", megabytes, 11)
        machine = new_machine(MMW_SESSIONS_HOME=str(home))
        imported = seconds(machine.sync)

        def forget(name, machine=machine):
            return seconds(lambda: machine.ctl("forget", "--yes", name))

        def recent(machine=machine, home=home):
            session = Claude(machine, root=home / ".claude").user(noise(50_000))
            machine.sync()
            session.path.unlink()
            return session.id

        note = statistics.median(forget(machine.json("remember", noise(100))["id"]) for _ in range(5))
        session = statistics.median(forget(recent()) for _ in range(5))
        print(f"Forgetting in {megabytes:,g} MB, imported in {imported:.1f} s")
        bound("  a note, s", note, 1)
        bound("  a recent session, s", session, 1)
        others = [forget(name) for name in list(dict.fromkeys(each["session"] for each in key["needles"]))[:5]]
        bound("  the worst of five others, times the import", max(others) / imported, 1 / 3)
        costs.append(note + session)
        machine.ctl("stop")
    report("A note and a recent session, by MB", sizes, costs, is_flat=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="by default all")
    parser.add_argument("--mb", type=int, nargs="+", default=[100, 1000], help="the homes in which to forget")
    parser.add_argument("--homes", type=Path, help="keep the generated homes here, as h<MB>")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def new_machine(**variables):
            return stack.enter_context(Machine(tempfile.mkdtemp(dir=scratch), **variables))

        for part in (rewrites, side_files, note_versions, redactions, hub_appends):
            if part.__name__ in (options.parts or [part.__name__]):
                part(new_machine)
        if "forgetting" in (options.parts or ["forgetting"]):
            forgetting(new_machine, options.homes or scratch, options.mb)


if __name__ == "__main__":
    main()
