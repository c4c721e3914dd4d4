"""What is worked out from a session goes with it: titles, paths, commits, todos, git branches, models and tokens."""

import json

import pytest

from tests.rig.machine import traces
from tests.rig.transcripts import Claude, Gemini


def work_on(session, word):
    """The word is in all that the index keeps beside the messages."""
    session.write(session.said("user", f"Fix the {word} cart", gitBranch=f"{word}-branch"))
    session.edit(f"{word}.py", "old", "new").call("TodoWrite", {"todos": [{"content": word, "status": "pending"}]})
    session.tool(
        f"git commit -m {word} && gh pr create", f"[{word}-branch 9f2c41d] {word}\nhttps://example.com/{word}/pull/1"
    )
    session.write({"type": "ai-title", "aiTitle": f"About {word}"}).reply(f"Fixed {word}.", 1000)
    session.write({"type": "queue-operation", "operation": "enqueue", "content": f"and {word}"})
    return session.write(
        session.said(
            "assistant",
            [{"type": "tool_use", "id": "open", "name": "Bash", "input": {"command": f"git commit -m {word}"}}],
        )
    )


def tokens(machine):
    return machine.json("stats")["total"]["tokens"]


@pytest.mark.parametrize("by", ["id", "project"])
def test_forgetting_takes_it_all_here_and_at_the_hub(machine, hub, by):
    session = work_on(Claude(machine), "regrettable")
    fork = session.fork(machine)
    fork.cwd = str(machine.project("other"))
    fork.user("My own idea").reply("Fine.", 7)
    machine.join(hub)
    assert (tokens(machine), hub.client().text("blame", path="9f2c41d").count("asked")) == (1007, 1)
    machine.ctl("forget", *([session.id] if by == "id" else ["--project", "shop"]), "--yes")
    if by == "project":
        session.days_ago = -0.01
        session.user("A later question").reply("Fine.", 7)
    machine.sync()
    assert [traces(each, "regrettable") for each in (machine.state, hub.data)] == [[], []]
    assert (
        machine.json("blame", "9f2c41d")["changes"],
        "No session" in hub.client().text("blame", path="9f2c41d"),
    ) == ([], True)
    left = machine.json("outline", fork.id if by == "id" else session.id)
    assert (len(left["turns"]), left["files"], left["todos"], left["about"]["tokens"]) == (1, [], [], 7)
    assert left["about"]["title"] == left["turns"][0]["prompt"]


def test_a_redaction_takes_the_secret_out_of_it_also_on_a_later_branch(machine):
    session = work_on(Claude(machine), "batterystaple")
    trunk = session.bytes()
    for ending in ("One way", "Another way"):
        session.path.write_bytes(trunk)
        session.user(ending)
        machine.sync()
    assert "batterystaple" in json.dumps(machine.json("outline", session.id)["files"])
    machine.ctl("redact", stdin=b"batterystaple")
    assert (traces(machine.state, "batterystaple"), tokens(machine)) == ([], 1000)
    assert [each["subject"] for each in machine.json("blame", "9f2c41d")["changes"]] == ["*" * 13]


def test_a_blanked_fork_keeps_what_a_models_api_checks(machine):
    signed = [
        {"type": "thinking", "thinking": "regrettable", "signature": "c2lnbmVk"},
        {"type": "redacted_thinking", "data": "ZW5jcnlwdGVk"},
    ]
    claude = Claude(machine).user("regrettable").assistant(signed).call("Check", {"signature": "regrettable(a, b)"})
    gemini = Gemini(machine, days_ago=1).user("regrettable")
    gemini.write(gemini.record("assistant", [{"text": "regrettable", "thoughtSignature": "dGhvdWdodA=="}]))
    forks = claude.fork(machine), Gemini(machine).write(gemini.bytes().partition(b"\n")[2])
    machine.ctl("forget", claude.id, gemini.id, "--yes")
    left = b"".join(machine.export(each.id) for each in forks)
    assert [each in left for each in (b"c2lnbmVk", b"ZW5jcnlwdGVk", b"dGhvdWdodA==", b"regrettable")] == [
        True,
        True,
        True,
        False,
    ]
