"""A search across a large team, and the time from one person's Codex to another's Claude Code.

    python -m tests.bench.team --members 50 --mb 200
    python -m tests.bench.team --clients

One generated home is read and indexed once. Its rows and its index are then copied for each member, with all of its
folders merged into one shared project. So every word is in every memory, and no member can be passed over.
"""

import argparse
import json
import random
import shutil
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil

from mmwd.daemon.storage import MEMORY
from mmwd.hub.db.deletion import MEMORY_TABLES
from mmwd.hub.team.shares import Sharing
from mmwd.memory.store.entries import Regrouping
from mmwd.memory.store.projects.extent import Extent
from mmwd.memory.store.sql.spare import remove_database, spare_path
from mmwd.sync.wire import Share
from tests.bench.measuring import bound, make_home, percentile, seconds
from tests.hub.team.company import storage_of
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually
from tests.rig.real_client import register_shim, run_client
from tests.rig.transcripts import Codex
from tests.tools.make_home import Texts

REMOTE = "github.com/acme/shop"


def fill(hub, source, members):
    """Gives the key of one more member, who shares nothing."""
    with storage_of(hub) as storage:
        key = storage.accounts.add_key("reader")[1]
        names = [storage.accounts.ensure(f"member{number}").name for number in range(members)]
        accounts = [storage.change_account(name, org="acme") for name in ("reader", *names)][1:]
    remove_database(spare_path(hub.data / "hub.db"))
    with closing(sqlite3.connect(hub.data / "hub.db", isolation_level=None)) as db:
        db.execute("PRAGMA synchronous=OFF")
        db.execute("ATTACH ? AS source", [str(source.state / "archive.db")])
        held = {name for (name,) in db.execute("SELECT name FROM source.sqlite_master")}
        for account in accounts:
            for table in held.intersection(MEMORY_TABLES):
                names = [row[1] for row in db.execute(f"PRAGMA main.table_info({table})")]
                columns = ", ".join("?" if name == "memory" else name for name in names)
                db.execute(
                    f"INSERT INTO main.{table} SELECT {columns} FROM source.{table} WHERE memory = ?",
                    [account.id, MEMORY],
                )
            shutil.copytree(source.state / "index", hub.data / "index" / account.id)
    with storage_of(hub) as storage:
        for account in accounts:
            store = storage.store(account.id)
            store.add(Regrouping("all", "merge", 1, checkouts := tuple(store.projects().checkouts)))
            sharing = Sharing("acme", (Share(Extent(REMOTE, (REMOTE,), checkouts), sessions=True),))
            storage.shares.change(account.id, lambda _, sharing=sharing: sharing)
    return key


def measure(name, ask, queries, hub):
    """The hub's CPU time stands beside the time taken, which other work on the machine can make longer."""
    process, times, costs, lacking = psutil.Process(hub.process.pid), [], [], 0
    for query in queries:
        before, started = sum(process.cpu_times()[:2]), time.perf_counter()
        answer = ask(query)
        times.append(1000 * (time.perf_counter() - started))
        costs.append(1000 * (sum(process.cpu_times()[:2]) - before))
        lacking += "Colleagues' work is missing" in answer or "has not yet read" in answer
    print(f"{name}: median {statistics.median(times):.0f} ms; {lacking} of {len(times)} answers lacked some work")
    print(f"  the hub's CPU: median {statistics.median(costs):.0f} ms, 95th percentile {percentile(costs, 95):.0f} ms")
    bound("  95th percentile, ms", percentile(times, 95), 150)


def large_team(stack, scratch, options):
    needles = make_home(scratch / "home", options.mb, seed=1)["needles"]
    source = stack.enter_context(Machine(scratch / "source", MMW_SESSIONS_HOME=str(scratch / "home")))
    source.sync()
    source.ctl("stop")
    hub = stack.enter_context(Hub(scratch / "hub"))
    key = fill(hub, source, options.members)
    caller = hub.start().client(key)
    print(f"The first search, with every index closed: {seconds(lambda: caller.text('search', query='file')):.2f} s")
    eventually(lambda: "not yet read" not in caller.text("search", query="file"), 600)
    reader = stack.enter_context(Machine(scratch / "reader"))
    reader.login(hub, key=key)
    shim = reader.shim(reader.project(remote=f"https://{REMOTE}")).initialize()
    eventually(lambda: "by colleague" in shim.call("search", query="file"))
    chance, sentences = random.Random(1), Texts().sentences
    queries = [each["word"] for each in chance.sample(needles, 20)] + chance.sample(sentences, 40)
    queries += [" ".join(each.split()[1:4]) for each in chance.sample(sentences, 40)]
    measure("A search at /mcp", lambda query: caller.text("search", query=query), queries, hub)
    measure("A search through the shim", lambda query: shim.call("search", query=query), queries, hub)
    measure("recent through the shim", lambda _: shim.call("recent"), range(10), hub)
    print(
        f"The hub's memory: {psutil.Process(hub.process.pid).memory_full_info().uss / 1e6:.0f} MB, with the indexes' "
        "pages"
    )


def real_clients(stack, scratch):
    """Claude Code is running before Codex writes, and waits in a shell command until the fix is in Codex's file."""
    hub = stack.enter_context(Hub(scratch / "hub")).start()
    ann, bob = (stack.enter_context(Machine(scratch / name)) for name in ("ann", "bob"))
    hers, his = (each.project(remote=f"https://{REMOTE}") for each in (ann, bob))
    run_client(ann, "codex", hers, [{"text": "Hello."}], "Say hello")
    for machine in (ann, bob):
        key = hub.add_key(machine.home.name)
        hub.admin("account", "set", machine.home.name, "--org", "acme")
        machine.login(hub, key=key)
    ann.consent()
    assert ann.in_terminal("mmwctl", "share", "shop", "--sessions", typed="yes\n")[0] == 0
    register_shim(bob)
    bob.sync()
    ready, fix = scratch / "ready", "Pin libfoo to 2.4 to cure the quokka crash."
    wait = f"touch {ready}; until grep -rqs 'libfoo to 2' {ann.home}/.codex/sessions; do sleep 0.05; done; sleep 1.5"
    turns = [{"shell": wait}, {"mcp": "search", "server": "mmwd", "args": {"query": "quokka crash"}}, {"text": "Done."}]
    with ThreadPoolExecutor() as threads:
        sent = threads.submit(run_client, bob, "claude", his, turns, "Has anyone met the quokka crash?")
        eventually(ready.exists, 120)
        run_client(ann, "codex", hers, [{"text": fix}], "Why does it crash?")
        assert fix in sent.result()
        assert "by colleague ann" in sent.result()
    written, found = _moment(ann.home / ".codex/sessions", fix), _moment(bob.home / ".claude/projects", fix)
    bound("From Codex's line to Claude Code's result, s", found - written, 3)
    shim = bob.shim(his).initialize()
    session, delays = Codex(ann, hers), []

    def finds(word):
        return f"{word} " in shim.call("search", query=word)

    for number in range(10):
        time.sleep(random.uniform(0.5, 1.5))
        session.assistant(f"The heron{number} is blue.")
        delays.append(seconds(partial(eventually, partial(finds, f"heron{number}"))))
    bound("From a line to a colleague's search, worst of 10, s", max(delays), 3)


def _moment(folder, words):
    """The time that a client gave the first line with these words."""
    lines = (line for path in folder.rglob("*.jsonl") for line in path.read_text().splitlines() if words in line)
    return min(datetime.fromisoformat(json.loads(line)["timestamp"]).timestamp() for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--members", type=int, default=50)
    parser.add_argument("--mb", type=int, default=200)
    parser.add_argument("--clients", action="store_true", help="run the real Codex and Claude Code instead")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        real_clients(stack, scratch) if options.clients else large_team(stack, scratch, options)


if __name__ == "__main__":
    main()
