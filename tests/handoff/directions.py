"""Hand a session of each real client to each of the others, against the scripted model.

    CLIENTS_BIN=… python -m tests.handoff.directions

The default test run takes two of these directions, in test_story.py.
"""

import json
import shlex
import sys
import tempfile
from itertools import permutations
from pathlib import Path

from tests.handoff import vendors
from tests.rig.machine import Machine
from tests.rig.real_client import drive_codex, requests_made, run_client, run_subcommand

OUTPUT = "7 walruses"


def go_on(machine, restored, turns, prompt):
    """Run the command that a restore gave, in its headless form. Gives the conversation that the model was sent."""
    client, session, folder = restored["client"], restored["session"], restored["folder"]
    assert session in shlex.split(restored["command"])
    if client == "opencode":
        run_subcommand(machine, client, folder, "import", restored["files"][0])
    if client != "claude":  # Its list is only on the screen.
        listing = {"gemini": ["--list-sessions"], "opencode": ["session", "list"]}.get(client)
        assert session in (
            run_subcommand(machine, client, folder, *listing) if listing else drive_codex(machine, folder, "list")
        )
    option = {"codex": "resume", "opencode": "--session"}.get(client, "--resume")
    run_client(machine, client, folder, turns, prompt, option, session)
    return [vendors.checked(body) for body in requests_made(machine)][-1]


def assert_in_order(said, *expected):
    """Each is a role and some words."""
    text = "".join(f"\0{each.role}\0{each.text}" for each in said)
    places = [text.index(words) for _, words in expected]
    assert places == sorted(places)
    assert [text[:at].split("\0")[-2] for at in places] == [role for role, _ in expected]


def begin(machine, client):
    """Two turns in a project of their own, with a command that fails. Gives the session."""
    project = machine.project(client)
    (project / "count").write_text(OUTPUT)
    turns = [{"shell": "cat count; exit 3", "thinking": "Hmm."}, {"text": f"The {client} heron is blue."}]
    run_client(machine, client, project, turns, "Which colour is the heron?")
    [session] = (each["session"] for each in machine.json("sessions", "--project", project)["sessions"])
    resuming = {"codex": "resume", "opencode": "--session"}.get(client, "--resume")
    run_client(machine, client, project, [{"text": "Фламинго розовый."}], "And the flamingo?", resuming, session)
    return session


def hand_over(machine, source, session, target):
    def tokens():
        return machine.json("stats")["total"]["tokens"]

    spent, restored = tokens(), machine.json("restore", session, "--in", target)
    assert tokens() == spent
    said = go_on(machine, restored, [{"text": f"The ibis went from {source} to {target}."}], "And the ibis?")
    assert_in_order(
        said,
        ("user", "Which colour is the heron?"),
        ("assistant", "cat count; exit 3"),
        ("assistant", OUTPUT),
        ("assistant", f"The {source} heron is blue."),
        ("user", "And the flamingo?"),
        ("assistant", "Фламинго розовый."),
        ("assistant", "The last failure"),
        ("user", "And the ibis?"),
    )
    assert not any(OUTPUT in each.text for each in said if each.role == "user")
    assert "mmwdCopy" not in json.dumps(requests_made(machine))
    assert not any(machine.sync()["unread"].values())
    assert set(machine.found_in(f'"ibis went from {source} to {target}"')) == {restored["session"]}
    assert set(machine.found_in(f'"{source} heron is blue"')) == {session}
    about = machine.sessions()[restored["session"]]
    assert (about["client"], about["parent"], about["turns"], about["branches"]) == (target, session, 1, 1)
    assert tokens() - spent == about["tokens"] > 0
    return restored["session"]


def main():
    with tempfile.TemporaryDirectory() as scratch, Machine(Path(scratch).resolve()) as machine:
        sessions = {
            client: begin(machine, client) for client in sys.argv[1:] or ("claude", "codex", "gemini", "opencode")
        }
        for source, target in permutations(sessions, 2):
            hand_over(machine, source, sessions[source], target)
            print(f"{source} → {target}: ok", flush=True)


if __name__ == "__main__":
    main()
