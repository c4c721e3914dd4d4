"""A large Cursor database beside a running editor, and a large data export.

python -m tests.bench.editors FOLDER [--megabytes 2000] [--export-megabytes 300] [--rest-seconds 120]
"""

import argparse
import json
import random
import shutil
import statistics
import time
import zipfile
from contextlib import closing
from pathlib import Path

from tests.bench.measuring import bound, seconds
from tests.rig.editors import CursorChat, CursorStore, chatgpt
from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, new_id

BUBBLES, ROUNDS = 50, 20
_SETTLING_S = 130  # Until then the daemon holds its index open, and looks at files as if they were in use.


def sentences(chance):
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9))) for _ in range(20_000)]
    stock = " ".join(chance.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1_000_000))
    return lambda size: stock[(start := chance.randrange(len(stock) - size)) : start + size]


def fill(store, machine, megabytes):
    """In the shares of the public sample: a fifth is conversation, and the rest the editor's own state."""
    text, chats = sentences(random.Random(1)), []
    while (
        store.db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
        < megabytes * 10**6
    ):
        chat = CursorChat(
            store, machine.project(f"project{len(chats) % 20}"), name=text(30), codeBlockData=text(70_000)
        )
        store.db.execute("BEGIN")
        for number in range(BUBBLES):
            call = {"name": "read_file", "status": "completed", "rawArgs": json.dumps({"target_file": text(20)})}
            used = {"toolFormerData": call | {"result": json.dumps({"contents": text(5000)})}}
            chat.bubbles.append(new_id())
            content = used if number % 2 else {"text": text(500)}
            chat.write(chat.bubbles[-1], 2 if number % 10 else 1, context=text(6000), **content)
        store.put(f"checkpointId:{chat.id}:1", {"files": text(100_000)})
        chats.append(chat.save())
        store.db.execute("COMMIT")
    return chats


def percent_of_a_core(machines, duration, each_second=lambda second: None):
    """Of each one's daemon, over the same time."""

    def used(machine):
        tasks = Path(f"/proc/{machine.daemon().pid}/task")
        return {path: int(path.read_text().split()[0]) for path in tasks.glob("*/schedstat")}

    befores = list(map(used, machines))
    for second in range(duration):
        each_second(second)
        time.sleep(1)
    pairs = zip(befores, map(used, machines), strict=True)
    return [sum(now - before.get(path, 0) for path, now in after.items()) / 1e7 / duration for before, after in pairs]


def measure_cursor(folder, megabytes, rest_s):
    with (
        Machine(folder / "cursor") as machine,
        Machine(folder / "plain") as plain,
        closing(CursorStore(machine.home)) as store,
    ):
        chats = fill(store, machine, megabytes)
        print(f"{store.path.stat().st_size / 1e6:.0f} MB, {len(chats)} chats, {len(chats) * BUBBLES} messages")
        print(f"First import: {seconds(machine.sync):.0f} s", flush=True)
        agent = machine.shim(MMW_SCOPE="all").initialize()
        for journal in ("DELETE", "WAL"):
            store.db.execute(f"PRAGMA journal_mode={journal}")
            delays = []
            for number in range(ROUNDS):
                chat, word = chats[number * len(chats) // ROUNDS], f"needle{journal.lower()}{number}"
                chat.user(f"Find {word} here")
                begun = time.perf_counter()
                while f"Find {word} here" not in agent.call("search", query=word).replace("**", ""):
                    time.sleep(0.05)
                delays.append(time.perf_counter() - begun)
                time.sleep(0.3)
            print(f"Until searchable, journal mode {journal}: median {statistics.median(delays):.3f} s")
            bound("  the longest, s", max(delays), 3)
        Claude(plain).user("Hello")
        plain.sync()
        time.sleep(_SETTLING_S)
        beside, without = percent_of_a_core([machine, plain], rest_s)
        print(f"At rest: {beside:.3f}% of a core, and {without:.3f}% with one transcript and no Cursor", flush=True)

        def save_state(second):
            if not second % 10:
                store.db.execute("INSERT INTO ItemTable VALUES ('window', ?)", (second,))

        [busy] = percent_of_a_core([machine], rest_s, save_state)
        print(f"While the editor saves other state every 10 s: {busy:.3f}%", flush=True)


def measure_export(folder, megabytes):
    with Machine(folder / "export") as machine:
        text, size, count, path = sentences(random.Random(2)), 0, 0, machine.home / "export.zip"
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("conversations.json", "w", force_zip64=True) as file,
        ):
            while size < megabytes * 10**6:
                conversation = chatgpt(new_id(), *(text(2500 if turn % 2 else 300) for turn in range(20)))
                size, count = size + file.write((b"," if size else b"[") + json.dumps(conversation).encode()), count + 1
            file.write(b"]")
        for which in ("First", "Second"):
            took = seconds(lambda: machine.ctl("import", path))
            peak = int(Path(f"/proc/{machine.daemon().pid}/status").read_text().partition("VmHWM:")[2].split()[0])
            print(
                f"{which} import of {size / 1e6:.0f} MB, {count} conversations: {took:.0f} s, the daemon's peak "
                f"{peak >> 10} MiB"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, usual in (("--megabytes", 2000), ("--export-megabytes", 300), ("--rest-seconds", 120)):
        parser.add_argument(name, type=int, default=usual)
    given = parser.parse_args()
    given.folder.mkdir(parents=True)
    try:
        if given.megabytes:
            measure_cursor(given.folder, given.megabytes, given.rest_seconds)
        if given.export_megabytes:
            measure_export(given.folder, given.export_megabytes)
    finally:
        shutil.rmtree(given.folder)


if __name__ == "__main__":
    main()
