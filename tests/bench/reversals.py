"""Whether a decision's reversal comes first, and a mere later mention does not. Half of the cases were tuned on."""

import json
from collections import defaultdict
from pathlib import Path

from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, Codex

_REPEATS = (1, 12)  # In how many sessions the earlier decision stands.


def _outcomes(folder, cases, repeats):
    """For each case, whether the right message is the first hit, and whether it is among the first two and ten."""
    with Machine(folder) as machine:
        right = []
        for number, case in enumerate(cases):
            project = machine.project(f"case{number}")
            earlier = {Claude(machine, project, days_ago=60 - n).user(case["earlier"]).id for n in range(repeats)}
            later = {Codex(machine, project, days_ago=5).user(case["later"]).id}
            right.append(later if case["reverses"] else earlier)
        machine.sync()
        for number, case in enumerate(cases):
            found = machine.found_in(case["query"], "--project", f"case{number}")
            yield [bool(right[number] & set(found[:count])) for count in (1, 2, 10)]


def report_reversals(scratch, is_tuning):
    cases = json.loads(Path(__file__).with_name("reversal_cases.json").read_text())["cases"]
    half = len(cases) // 2
    cases = cases[:half] if is_tuning else cases
    print(f"\n{'Decisions':<48}{'first':>8}{'in two':>8}{'in ten':>8}")
    for repeats in _REPEATS:
        rows = defaultdict(list)
        for number, outcome in enumerate(_outcomes(scratch / f"reversals{repeats}", cases, repeats)):
            kind = "reversed" if cases[number]["reverses"] else "left standing"
            rows[f"{'tuned on' if number < half else 'held out'}, said in {repeats}, {kind}"].append(outcome)
            if is_tuning and not outcome[0]:
                print("missed:", cases[number])
        for label, outcomes in sorted(rows.items()):
            print(f"{label:<48}" + "".join(f"{f'{sum(each)}/{len(each)}':>8}" for each in zip(*outcomes, strict=True)))
