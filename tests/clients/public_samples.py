"""Read other people's real sessions of Copilot CLI and pi, and compare with a count that shares no code with mmwd.

    git clone https://github.com/ingo-eichhorst/Irrlicht DIR
    python -m tests.clients.public_samples DIR

They hold their authors' names and paths, and are never committed.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.rig.machine import Machine


def sessions_in(recording):
    """A recording may join several files, or one file as it was at several times. Gives the longest of each."""
    found, lines = {}, []
    for line in recording.read_bytes().splitlines(keepends=True):
        record = json.loads(line)
        if record["type"] in ("session.start", "session"):
            lines = found[record.get("data", {}).get("sessionId") or record["id"]] = []
        lines.append(line)
    return found


def copilot_counts(records):
    counts = Counter()
    for kind, data, is_aside in ((each["type"], each["data"], "agentId" in each) for each in records):
        if kind == "user.message" and data["content"]:
            counts["agent" if is_aside else "user"] += 1
        counts["assistant"] += kind == "session.task_complete" or (
            kind == "assistant.message" and bool(data["content"])
        )
        counts["tool_input"] += (
            kind in ("tool.execution_start", "tool.user_requested") and data["toolName"] != "task_complete"
        )
        counts["tool_output"] += (kind == "tool.execution_complete") - (kind == "session.task_complete")
    return counts


def pi_counts(records):
    counts = Counter()
    for message in (each["message"] for each in records if each["type"] == "message"):
        blocks = message["content"] if message["role"] == "assistant" else []
        counts["user"] += message["role"] == "user"
        counts["assistant"] += sum(bool(block.get("text")) for block in blocks)
        counts["tool_input"] += sum(block["type"] == "toolCall" for block in blocks) + (
            message["role"] == "bashExecution"
        )
        counts["tool_output"] += message["role"] in ("toolResult", "bashExecution")
    return counts


PLACES = {
    "copilot": ".copilot/session-state/{}/events.jsonl",
    "pi": ".pi/agent/sessions/--x--/2026-01-01T00-00-00-000Z_{}.jsonl",
}
COUNTS = {"copilot": copilot_counts, "pi": pi_counts}


def main():
    with tempfile.TemporaryDirectory() as home, Machine(home) as machine:
        expected = {}
        for client, place in PLACES.items():
            for recording in Path(sys.argv[1], "replaydata/agents", client).rglob("transcript.jsonl"):
                for id, lines in sessions_in(recording).items():
                    (path := machine.home / place.format(id)).parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(b"".join(lines))
                    expected[client, id] = +COUNTS[client](map(json.loads, lines))
        unread, wrong = machine.sync()["unread"], 0
        for (client, id), counts in expected.items():
            if counts:
                shown = Counter(each["role"] for each in machine.json("export", id)["messages"])
                if {role: shown[role] for role in counts} != counts:
                    wrong += 1
                    print(f"{client} {id}: expected {dict(counts)}, read {dict(shown)}")
        print(
            f"Sessions: {dict(Counter(client for client, _ in expected))}. Read otherwise: {wrong}. Not read: {unread}"
        )
    return bool(wrong or not expected or any(unread.values()))


if __name__ == "__main__":
    sys.exit(main())
