"""Three devices work on while requests fail and processes are killed. Then all must agree.

python -m tests.sync.soak --faults 1000
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.rig.hub import Hub
from tests.rig.machine import Machine, traces
from tests.rig.proxy import FAULTS, FaultProxy
from tests.rig.transcripts import Claude, Codex, noise


def soak(folder, wanted, seed):
    chance, proxy_chance, kills = random.Random(seed), random.Random(seed), Counter()
    with ExitStack() as stack:
        hub = stack.enter_context(Hub(folder / "hub")).start()
        proxy = stack.enter_context(FaultProxy(hub.port))
        devices = [stack.enter_context(Machine(folder / name)) for name in ("a", "b", "c")]
        sessions = [client(each).user("start") for each in devices for client in (Claude, Codex)]
        for device in devices:
            device.join(hub, url=proxy.url)
        notes, forgotten, step = [], [], 0
        proxy.choose = lambda call: proxy_chance.choice(FAULTS) if proxy_chance.random() < 0.3 else None
        while (proxy.fired + kills).total() < wanted:
            step, device = step + 1, chance.choice(devices)
            for session in chance.sample(sessions, 3):
                session.user(f"step{step} {noise(chance.choice([100, 100, 5000, 200_000]))}")
            if step % 3 == 0:
                notes.append(device.json("remember", f"note {step}")["id"])
            if step % 10 == 0:
                forgotten.append(f"regret{step}x")
                device.ctl("forget", Claude(device).user(forgotten[-1]).id, "--yes")
            syncing = [
                subprocess.Popen(["mmwctl", "sync"], env=each.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                for each in devices
            ]
            time.sleep(chance.uniform(0.1, 0.6))
            if step % 4 == 1:
                hub.kill()
                hub.start()
                kills["kill_hub"] += 1
            elif step % 2 == 0:
                device.kill()
                kills["kill_device"] += 1
            for process in syncing:
                process.wait(120)
        proxy.choose = lambda call: None
        for device in devices * 3:
            device.sync(code=None)
        for device in devices:
            assert device.sync()["archived_bytes"] == hub.used_bytes() == sum(len(each.bytes()) for each in sessions)
            assert device.sessions().keys() == {each.id for each in sessions}
            assert all(device.versions(each.id) == [each.bytes()] for each in sessions)
            assert sorted(note["id"] for note in device.json("notes")["notes"]) == sorted(notes)
            assert all(
                len(device.hits(f"step{n}", "--role", "user")) == 3 for n in chance.sample(range(1, step + 1), 3)
            )
            assert device.json("verify")["faults"] == []
        assert not any(traces(place, "regret") for place in (hub.data, *(each.state for each in devices)))
        return proxy.fired + kills


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        faults = soak(Path(scratch), options.faults, options.seed)
    print(f"{faults.total()} faults, nothing lost, doubled or back: {json.dumps(faults)}")
