"""The built-in reader on LoCoMo's dated questions (category 2), through a real hub.

    python -m tests.bench.dated_facts ../shared/data/locomo/*.json

Each turn is added as a message. A date is right if it overlaps the labelled answer and is not vaguer than it
(a week always passes). Answers that name no date, such as "4 years", cannot be judged and are counted apart.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from datetime import date, datetime, timedelta
from pathlib import Path

from dateparser.date import DateDataParser

from tests.rig.hub import Hub

WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
DAYS_BEFORE = {"weekend": (7, 1), "two weeks": (20, 7), "week": (13, 1), "few days": (6, 1), "month": (60, 1)}
PARSER = DateDataParser(["en"], settings={"PREFER_DAY_OF_MONTH": "first", "PREFER_MONTH_OF_YEAR": "first"})


def labelled_span(answer):
    text = str(answer).lower().strip(" .")
    relation, anchor = re.fullmatch(r"(?:(.*) (?:before|of) )?(?:in |on |since |around )?(.*)", text, re.S).groups()
    found = PARSER.get_date_data(anchor) if re.search(r"\b(19|20)\d\d\b", anchor) else None
    if not found or not found.date_obj:
        return None
    day = found.date_obj.date()
    if not relation or found.period != "day":
        return day, day + timedelta({"year": 364, "month": 30}.get(found.period, 0))
    if " before " not in text:
        return day - timedelta(6), day + timedelta(6)
    for number, name in enumerate(WEEKDAYS):
        if name in relation:
            return (day - timedelta((day.weekday() - number) % 7 or 7),) * 2
    return next(((day - timedelta(a), day - timedelta(b)) for w, (a, b) in DAYS_BEFORE.items() if w in relation), None)


def is_right(since, until, label):
    first, last = date.fromisoformat(since), date.fromisoformat(until)
    return first <= label[1] and last >= label[0] and (last - first).days <= max(6, (label[1] - label[0]).days + 1)


def measure(app, conversation):
    for name in filter(re.compile(r"session_\d+").fullmatch, conversation):
        at = datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        turns = conversation[name]
        items = [
            {"id": t["dia_id"], "text": t["text"], "author": t["speaker"], "at": at, "session": name} for t in turns
        ]
        app.ask("add", items=items)
    app.add(items[-1])  # Items are read in the order in which they came.
    counts = Counter()
    for question in (each for each in conversation["qa"] if each["category"] == 2):
        counts["questions"] += 1
        if not (label := labelled_span(question["answer"])):
            continue
        found = app.ask("search", query=question["question"])
        drawn = [fact for turn in question["evidence"] for fact in app.ask("lineage", id=turn)["records"]]
        said_on = re.search(r"\d{4}-\d\d-\d\d", found["hits"][0]["text"])[0]
        counts["with a date as answer"] += 1
        counts["right: the first hit's own date"] += is_right(said_on, said_on, label)
        for name, facts in {"evidence": drawn, "first": found["facts"][:1], "first five": found["facts"]}.items():
            counts[f"right: {name}"] += any(is_right(fact["since"], fact["until"], label) for fact in facts)
    return counts


def main():
    total = Counter()
    with tempfile.TemporaryDirectory() as scratch, Hub(Path(scratch)) as hub:
        key = hub.start("--user-rate", "0").add_key("bench", "--service")
        for file in map(Path, sys.argv[1:]):
            counts = measure(hub.client(key, file.stem), json.loads(file.read_text("utf-8")))
            print(file.name, dict(counts), flush=True)
            total.update(counts)
    print("all", dict(total))


if __name__ == "__main__":
    main()
