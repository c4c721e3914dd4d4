"""Recall and speed of masking: `python -m tests.bench.masking HOME [--show]`.

HOME holds JSONL transcripts. If it has a key.json, as a generated home does, its secrets are looked for.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from mmwd.masking import Masker
from tests.masking.planted import ENCODERS, FRAMINGS, expected_output, nest, planted
from tests.masking.support import mask, mask_counting

CHUNK = 4 * 1024 * 1024
HOSTILE = [
    b"password=", b"password=a1 ", b'password="', b"password='a", b"\\", b"token: \\\\\\\\", b"a://b:c@",
    b"-eyJaaaaaaaaaaaa", b"curl ", b"Cookie: a=", b"-----BEGIN PRIVATE KEY-----",
    b"-----END PRIVATE KEY-----", b"[mmwd-recall:0123abcd]", b'[mmwd-recall:0123abcd]\\\\n\\"', b"key a1",
    b"Bearer ", b"secret.a1.", b"ghp_",
]  # fmt: skip
FIRST_MASK = """
import pathlib, sys, time
started = time.process_time()
from mmwd.masking import mask_text, use_cache
imported = time.process_time()
use_cache(pathlib.Path(sys.argv[1]))
mask_text("hello")
masked = time.process_time()
print(f"import {(imported - started) * 1e3:.0f} ms, first mask {(masked - imported) * 1e3:.0f} ms")
"""


def report_generated(seeds: int = 10) -> None:
    total: Counter[str] = Counter()
    exact: Counter[str] = Counter()
    for case in (case for seed in range(1000, 1000 + seeds) for case in planted(seed)):
        for depth, name in FRAMINGS:
            masked = mask(nest(case.text, depth, ENCODERS[name]).encode(), is_json=depth > 0)
            total[case.group] += 1
            exact[case.group] += masked == expected_output(case, depth, ENCODERS[name])
    for group, count in total.items():
        print(f"{group}: {exact[group]} of {count} masked exactly")


def report_home(home: Path, *, show: bool) -> None:
    key = home / "key.json"
    secrets = json.loads(key.read_text())["secrets"] if key.exists() else []
    size, seconds, hidden, others = 0, 0.0, 0, Counter[bytes]()
    for path in sorted(home.rglob("*.jsonl")):
        raw = path.read_bytes()
        started = time.process_time()
        masker = Masker(is_json=True)
        parts = [masker.feed(raw[at : at + CHUNK]) for at in range(0, len(raw), CHUNK)] + [masker.finish()]
        seconds += time.process_time() - started
        size, masked = size + len(raw), b"".join(parts)
        values = [secret["value"].encode() for secret in secrets if secret["session"] in path.name]
        hidden += sum(value in raw and value not in masked for value in values)
        for run in re.finditer(rb"\*\*\*+", masked) if masker.counts else ():
            if (was := raw[run.start() : run.end()]) != run[0] and was not in values:
                others[raw[max(0, run.start() - 30) : run.start()] + b">>>" + was] += 1
    print(f"{size / 1e6:.0f} MB at {seconds / size * 1e9:.2f} CPU s/GB")
    print(f"{hidden} of {len(secrets)} listed secrets gone from every copy; {others.total()} other masks")
    for context, count in others.items() if show else ():
        print(count, context)


def report_hostile() -> None:
    costs = {}
    for unit in HOSTILE:
        started = time.process_time()
        mask_counting(unit * (1_000_000 // len(unit)))
        costs[unit] = time.process_time() - started
    worst = sorted(costs, key=costs.__getitem__, reverse=True)[:5]
    print("Slowest hostile megabytes:", ", ".join(f"{unit!r} {costs[unit]:.2f} s" for unit in worst))


def report_start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for state in ("Empty cache", "Filled cache"):
            command = [sys.executable, "-c", FIRST_MASK, folder]
            print(f"{state}: {subprocess.check_output(command, text=True, env={'HOME': folder}).strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--show", action="store_true", help="print, in clear, what else was masked")
    arguments = parser.parse_args()
    report_generated()
    report_home(arguments.home, show=arguments.show)
    report_hostile()
    report_start_up()


if __name__ == "__main__":
    main()
