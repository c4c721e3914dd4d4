"""Damage a device or its hub at random, repair it, and check what is left.

python -m tests.sync.damages --count 1000 --seed 1
"""

import argparse
import json
import os
import random
import shutil
import tempfile
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from mmwd.memory.store.entries import Note
from mmwd.memory.store.store import Store
from tests.rig import damage
from tests.rig.hub import Hub
from tests.rig.machine import Machine, traces
from tests.rig.transcripts import Claude, Codex, OpenCode, noise

SECRET = "correcthorsebattery"
ERASED = (SECRET, "regrettable", "unmentionable", "bygones", "salaries")
KINDS = ("flip", "flip", "flip in text", "zero", "zero", "cut", "delete")


def differences(held, expected):
    """The lengths of the versions of each session that is not as expected."""
    changed = (name for name in held.keys() | expected.keys() if held.get(name) != expected.get(name))
    return {name: [list(map(len, each.get(name, ()))) for each in (held, expected)] for name in changed}


class Scene:
    """Sessions with every mix of copies: the client's file, the device and the hub."""

    def __init__(self, folder, stack):
        self.folder, self.hub = folder, stack.enter_context(Hub(folder / "hub")).start()
        self.device = device = stack.enter_context(Machine(folder / "laptop"))
        diary, payroll = device.project("diary"), device.project("payroll")
        device.ctl("exclude", "--local", diary)
        device.ctl("exclude", payroll)
        Claude(device, payroll).user("salaries")
        Claude(device, days_ago=90).user("bygones")
        doomed = Claude(device).user("regrettable")
        synced = [Claude(device).user(f"use {SECRET}").assistant(noise(300_000)).user("end"), Codex(device).user("hi")]
        rewritten, unfiled = Claude(device).user("same start").user("one way"), Claude(device).user(noise(30_000))
        local, sole = Claude(device, diary).user(noise(20_000)), Claude(device, diary).user(noise(300_000)).user("end")
        OpenCode(device).user("rows").assistant("more rows")
        device.join(self.hub)
        rewritten.path.write_bytes(
            rewritten.bytes().splitlines(True)[0] + rewritten.said("user", "another, longer way")
        )
        synced[1].assistant("appended")
        device.ctl("remember", "We deploy on Fridays")
        device.ctl("remember", "Dear diary", cwd=diary)
        device.ctl("forget", "--yes", doomed.id, device.json("remember", "unmentionable")["id"])
        device.ctl("forget", "--yes", "--before", "30d")
        device.ctl("redact", stdin=SECRET.encode())
        device.sync()
        for each in (unfiled, sole):
            each.path.unlink()
        self.sole, self.private = sole.id, {local.id, sole.id}
        self.stop()
        for path in (*device.state.glob("archive*.db"), *self.hub.data.glob("hub*.db")):
            damage.settle(path)
        self.sound = {side: self.held(side) for side in ("device", "hub")}
        for side, data in self.folders().items():
            shutil.copytree(data, folder / side, ignore=shutil.ignore_patterns("*.sock"), dirs_exist_ok=True)

    def folders(self):
        return {"saved device": self.device.state, "saved hub": self.hub.data}

    def stop(self):
        self.device.kill()
        self.hub.kill()

    def held(self, side):
        """Each session's versions, and the notes."""
        with self.device.open_database() if side == "device" else self.hub.open_database() as db:
            store = Store(db, db.value("SELECT memory FROM branches"))
            archive, held = store.archive, {"notes": sorted(each.text for each in store.ledger.of_kind(Note))}
            for stream in {each.stream for each in archive.branches()}:
                paths = map(archive.path, archive.tree(stream).leaves())
                held[stream.session] = sorted(b"".join(archive.chunks(path)) for path in paths)
        return held

    def spoil(self, chance):
        for side, data in self.folders().items():
            shutil.rmtree(data)
            shutil.copytree(self.folder / side, data)
        side, kind = chance.choice(("device", "hub")), chance.choice(KINDS)
        data = self.device.state if side == "device" else self.hub.data
        main = data / ("archive.db" if side == "device" else "hub.db")
        spare = main.with_name(f"{main.stem}-spare.db")
        others = [*data.glob("exclusions*.json"), *(each for each in data.glob("index/**/*") if each.is_file())]
        path = chance.choice(
            [main] * 6 + [spare] + [chance.choice([each for each in [*others, spare] if each.stat().st_size])]
        )
        content = path.read_bytes()
        if kind == "flip in text":  # Most of a file is frames or empty, and its rows matter most.
            filled = [at for at in range(0, len(content) - 8, 7) if content[at : at + 6].isalnum()]
            offset = chance.choice(filled or [0]) + chance.randrange(-20, 20) % len(content)
        else:
            offset = chance.randrange(len(content))
        offset %= len(content)
        if kind.startswith("flip"):
            damage.flip(path, offset, chance.randrange(8))
        elif kind == "zero":
            damage.zero(path, offset // damage.PAGE * damage.PAGE)
        elif kind == "cut":
            os.truncate(path, offset)
        else:
            path.unlink()
        return side, f"{kind}, {side}", f"{path.name} at {offset}"

    def repair_and_check(self, side):
        """Gives whether something that had no other copy was lost."""
        self.hub.start()
        lost = self.device.json("verify", "--repair")["lost"] if side == "device" else []
        if side == "hub":
            self.hub.admin("verify", "--repair", "--wait", "0")
            self.device.sync()
            assert not (still := json.loads(self.hub.admin("verify", "--json"))["lost"]), still
        assert self.device.sync()["health"] == "ok"
        assert (answer := self.device.json("search", "appended"))["hits"], answer
        assert "appended" in self.hub.client().text("search", query="appended")
        self.stop()
        assert not (changed := differences(self.held("hub"), self.sound["hub"])), changed
        held, expected = self.held("device"), dict(self.sound["device"])
        assert {each["session"] for each in lost} <= {self.sole}, lost
        for each in lost:
            [whole], start, end = expected[self.sole], each["start"], each["start"] + each["size"]
            expected[self.sole] = [whole[:start] + held[self.sole][0][start:end] + whole[end:]]
        assert not (changed := differences(held, expected)), changed
        assert [text for text in ERASED for data in self.folders().values() if traces(data, text)] == []
        assert self.private.isdisjoint(self.held("hub"))
        return bool(lost)


def run(count, seed, first=0):
    tally = Counter()
    with ExitStack() as stack:
        scene = Scene(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mmwd-damages-"))), stack)
        for number in range(first, first + count):
            side, kind, place = scene.spoil(random.Random(f"{seed} {number}"))
            try:
                tally[f"{kind}, {'loss named' if scene.repair_and_check(side) else 'all back'}"] += 1
            except Exception as error:
                tally["failed"] += 1
                print(f"Damage {number} ({kind}; {place}):", *traceback.format_exception(error)[-2:])
                log = scene.hub.log() if side == "hub" else scene.device.ctl("logs").stdout
                print(*log.splitlines()[-12:], sep="\n", flush=True)
                scene.stop()
            if tally.total() % 50 == 0:
                print(f"{tally.total()} of {count}", flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    tally = run(options.count, options.seed, options.first)
    for outcome, count in sorted(tally.items()):
        print(f"{count:>5}  {outcome}")
    raise SystemExit(bool(tally["failed"]))


if __name__ == "__main__":
    main()
