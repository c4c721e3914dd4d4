"""Search quality through the shim and mmwctl: LoCoMo, questions over real transcripts, and reversed decisions.

python -m tests.bench.quality [--semantic] [--peer AGENTSVIEW] [--mb 1000]
"""

import argparse
import json
import os
import re
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.bench.measuring import make_home
from tests.bench.peer import Peer
from tests.bench.reversals import report_reversals
from tests.rig.machine import Machine, copy_tree
from tests.rig.needs import SHARED_DATA
from tests.tools import locomo_home

TUNED_ON, HELD_OUT = ("26", "41", "42"), ("30", "43")
_HIT = re.compile(r"^(m\d+\.\d+) ", re.MULTILINE)
_SESSION = re.compile(r"^# .* session (\S+)", re.MULTILINE)


def prepare(machine, semantic):
    machine.sync()
    if semantic:
        machine.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_CERT_"))}
        machine.ctl("semantic", "on", *([semantic] if isinstance(semantic, str) else []))
        machine.ctl("semantic", "wait")
    return machine.shim(MMW_SCOPE="all").initialize()


def first_sessions(sessions, count):
    return set(list(dict.fromkeys(sessions))[:count])


def locomo(name, folder, semantic):
    """For each question: turn recall at 10, and session recall at 5 and at 10."""
    locomo_home.write_home(SHARED_DATA / f"locomo/{name}.json", folder)
    with Machine(folder) as machine:
        shim = prepare(machine, semantic)
        records = {m["id"]: m["record"] for each in machine.sessions() for m in machine.json("show", each)["messages"]}
        for question in json.loads((folder / "questions.json").read_text()):
            hits = _HIT.findall(shim.call("search", query=question["question"]))
            found = _SESSION.findall(shim.call("search", query=question["question"], limit=50))
            turns, sessions = set(question["records"]), set(question["sessions"])
            yield (
                len(turns & {records[hit] for hit in hits}) / len(turns),
                *(len(sessions & first_sessions(found, count)) / len(sessions) for count in (5, 10)),
            )


def report_locomo(scratch, semantic, names):
    results = {name: list(locomo(name, scratch / name, semantic)) for name in names}
    print(f"{'LoCoMo':<12}{'questions':>10}{'turns@10':>10}{'sessions@5':>12}{'sessions@10':>13}")
    for label, group in (("tuned on", TUNED_ON), ("held out", HELD_OUT), ("all", TUNED_ON + HELD_OUT)):
        if set(group) <= results.keys():
            rows = [row for name in group for row in results[name]]
            turns, five, ten = map(statistics.fmean, zip(*rows, strict=True))
            print(f"{label:<12}{len(rows):>10}{turns:>10.3f}{five:>12.3f}{ten:>13.3f}")


def report_real_home(scratch, semantic, peer_program, show_misses):
    questions = json.loads(Path(__file__).with_name("real_home_questions.json").read_text())["questions"]
    copy_tree(SHARED_DATA / "real-home", scratch / "real")
    right = defaultdict(lambda: defaultdict(list))

    def mark(who, question, sessions):
        is_right = bool(set(question["sessions"]) & first_sessions(sessions, 5))
        for kind in (question["kind"], "all"):
            right[kind][who].append(is_right)
        right["all, as the first hit"][who].append(bool(set(question["sessions"]) & set(sessions[:1])))
        return is_right

    with Machine(scratch / "real") as machine:
        shim = prepare(machine, semantic)
        for question in questions:
            # The default answer: ten hits, and of their sessions the first five.
            if (
                not mark("mmwd", question, _SESSION.findall(shim.call("search", query=question["query"])))
                and show_misses
            ):
                print("missed:", question)
        if peer_program:
            with Peer(peer_program, machine) as peer:
                peer.import_all()
                peer.serve()
                for question in questions:
                    for mode, sessions in peer.every_way(question["query"]).items():
                        mark(f"agentsview {mode}", question, sessions)
    print(f"\n{'Right session in the first five':<32}" + "".join(f"{who:>22}" for who in right["all"]))
    for kind in sorted(right, key=lambda kind: kind.startswith("all")):
        print(f"{kind:<32}" + "".join(f"{f'{sum(each)}/{len(each)}':>22}" for each in right[kind].values()))


def _plain(text):
    return re.sub(r"[\W_]+", " ", text.lower()).strip()


def report_answers(scratch, semantic, other_mb, show_misses):
    """Whether the first 4,000 characters of one reply hold the answer, alone and among generated sessions."""
    questions = json.loads((SHARED_DATA / "answer-questions.json").read_text())["questions"]
    for megabytes in dict.fromkeys([0, other_mb]):
        home = scratch / f"answers{megabytes}"
        if megabytes:
            make_home(home, megabytes, 11)
        copy_tree(SHARED_DATA / "real-home", home)
        with Machine(home) as machine:
            shim, answered = prepare(machine, semantic), 0
            for question in questions:
                reply = _plain(shim.call("search", query=question["query"])[:4000])
                answered += (is_right := any(_plain(answer) in reply for answer in question["answers"]))
                if show_misses and not is_right:
                    print("missed:", question["query"])
        print(f"\nAnswered in the reply, among {megabytes} MB of other sessions: {answered}/{len(questions)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--semantic", nargs="?", const=True, help="turn it on, with the default model or a folder")
    parser.add_argument("--peer", help="the agentsview program")
    parser.add_argument("--tuning", action="store_true", help="leave out what is held out; list misses")
    parser.add_argument("--mb", type=int, default=1000, help="of generated sessions, to hide the answers among")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report_locomo(Path(scratch), options.semantic, TUNED_ON if options.tuning else TUNED_ON + HELD_OUT)
        report_real_home(Path(scratch), options.semantic, options.peer, options.tuning)
        report_answers(Path(scratch), options.semantic, options.mb, options.tuning)
        if not options.semantic:
            report_reversals(Path(scratch), options.tuning)


if __name__ == "__main__":
    main()
