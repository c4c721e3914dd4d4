"""Recall and speed of masking: `python -m tests.bench.masking HOME`.

HOME holds JSONL transcripts. If it has a key.json, as a generated home does, its secrets are looked for.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from mmwd.masking import Masker, fingerprint
from tests.bench.masking_patterns import prefixed_samples, read_rules
from tests.masking.hostile import HOSTILE
from tests.masking.leaks import is_caught, share_caught
from tests.masking.planted import ENCODERS, FRAMINGS, common_keys, draw, expected_output, nest, planted
from tests.masking.support import mask, mask_counting

_PIECE_BYTES = 100_000
CHUNK = 4 * 1024 * 1024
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


def report_leaks(seeds: int = 20) -> None:
    for name in ("tuning", "more_tuning", "held_out"):
        print(f"Model-written leaks, {name}: {share_caught(name, seeds):.1%} caught")
    keys = [common_keys(random.Random(seed)) for seed in range(seeds)]
    caught = [is_caught("see § here", key) for each in keys for key in each.values()]
    print(f"{len(keys[0])} common vendors' keys with no label: {sum(caught) / len(caught):.1%} caught")


def report_prefixed(path: Path) -> None:
    rules = {rule["regex"] for rule in read_rules(path)}
    kinds = [samples for regex in rules if (samples := prefixed_samples(regex, random.Random(1), 10))]
    caught = [is_caught("see § here", key) for samples in kinds for key in samples]
    print(f"{len(kinds)} prefixed kinds in {path.name} with no label: {sum(caught) / len(caught):.1%} caught")


def report_code(folders: list[Path], *, show: bool) -> None:
    """Each distinct text file is masked as a tool's output would be: inside one JSON line."""
    seen, size, masks = set(), 0, {}
    for path in (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()):
        data = b"\0" if path.suffix == ".map" else path.read_bytes()
        if b"\0" in data[:4096] or hash(data) in seen:
            continue
        seen.add(hash(data))
        raw = nest(data.decode(errors="replace"), 1).encode() + b"\n"
        masker, size = Masker(is_json=True), size + len(data)
        masker.feed(raw)
        masks |= {raw[start:end]: (path.name, raw[max(0, start - 40) : start]) for start, end, _, _ in masker.found}
    print(f"{len(masks)} distinct masks in {size / 1e6:.0f} MB of code and docs")
    for text, (name, before) in masks.items() if show else ():
        print(name, before + b">>>" + text[:80])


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


def _speed(action, files: list[bytes]) -> str:
    """The best of three runs, since other work on the machine only adds."""
    costs = []
    for _ in range(3):
        started = time.process_time()
        for raw in files:
            action(raw)
        costs.append(time.process_time() - started)
    return f"{min(costs) / sum(map(len, files)) * 1e9:.2f} CPU s/GB"


def report_speeds(home: Path, peers: list[str]) -> None:
    files = [path.read_bytes() for path in sorted(home.rglob("*.jsonl"))]
    rng = random.Random(1)
    for count in (0, 50, 500):
        known = [fingerprint(draw(rng, 24).encode()) for _ in range(count)]
        print(f"After {count} redactions: {_speed(partial(mask, fingerprints=known), files)}")
    if "kingfisher" in peers:
        from kingfisher_sdk import Rules, Scanner

        print(f"Kingfisher: {_speed(Scanner(Rules(cache=False)).scan, files)}")
    if "betterleaks" in peers:
        from pybetterleaks import betterleaks_version, scan_text

        # It is too slow for a whole home. Each call loads its rules, which is about a tenth of a piece's cost.
        text = b"".join(files[:: max(1, len(files) // 200)])
        pieces = [text[at : at + _PIECE_BYTES] for at in range(0, len(text), max(_PIECE_BYTES, len(text) // 20))]
        theirs = _speed(lambda raw: scan_text(raw.decode(errors="replace")), pieces)
        print(f"On {len(pieces)} pieces, Betterleaks {betterleaks_version()}: {theirs}; mmwd: {_speed(mask, pieces)}")


def report_hostile() -> None:
    costs = {}
    for unit in HOSTILE:
        started = time.process_time()
        mask_counting(unit * (200_000 // len(unit)))
        costs[unit] = 5 * (time.process_time() - started)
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
    parser.add_argument("--rules", type=Path, action="append", default=[], help="another scanner's rules to sample")
    parser.add_argument("--code", type=Path, nargs="+", help="folders of code in which to count masks")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        choices=["kingfisher", "betterleaks"],
        help="time it too; they are on PyPI as kingfisher-secret-scanner and pybetterleaks",
    )
    arguments = parser.parse_args()
    report_generated()
    report_leaks()
    for path in arguments.rules:
        report_prefixed(path)
    if arguments.code:
        report_code(arguments.code, show=arguments.show)
    report_home(arguments.home, show=arguments.show)
    report_speeds(arguments.home, arguments.peer)
    report_hostile()
    report_start_up()


if __name__ == "__main__":
    main()
