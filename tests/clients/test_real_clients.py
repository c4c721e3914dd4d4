"""The real clients, against a scripted model."""

import shlex

import pytest

from tests.rig.machine import traces
from tests.rig.real_client import register_shim, run_client, run_subcommand
from tests.rig.transcripts import Claude, Gemini, github_token

DONE = {"text": "Done."}


def search(query):
    return [{"mcp": "search", "server": "mmwd", "args": {"query": query}}, DONE]


def resume(machine, restored, prompt):
    """Run the printed command, in its headless form."""
    words = shlex.split(restored["command"])
    if (client := restored["client"]) != "codex":
        assert words[:4] == ["cd", restored["folder"], "&&", client]
        if words[4] == "import":
            run_subcommand(machine, client, words[1], *words[4:6])
        return run_client(machine, client, words[1], [DONE], prompt, *words[-2:])
    assert words[:3] == ["codex", "resume", "-C"]
    return run_client(machine, "codex", machine.home, [DONE], prompt, *words[2:4], "resume", words[4])


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("gemini", "opencode")])
def test_each_client_finds_what_the_other_just_said(machine, first, second):
    register_shim(machine)
    machine.sync()
    project = machine.project(remote="https://git.example.com/dev/shop.git")
    run_client(machine, first, project, [{"text": "The walrus cache expires after 93 seconds."}], "Look at caching")
    turns = [search("when does the walrus cache expire")[0], {"text": "The pelican queue holds 417 jobs."}]
    assert "93 seconds" in run_client(machine, second, project, turns, "What was said of caches?")
    assert "417 jobs" in run_client(machine, first, project, search("pelican queue size"), "And of queues?")
    report = machine.sync()
    assert not any(report["unread"].values())
    assert [len(machine.hits(f'"{words}"')) for words in ("93 seconds", "417 jobs")] == [1, 1]
    assert machine.hits('"pelican queue size"') == machine.hits('"when does the walrus"') == []
    [asker] = [key for key, each in machine.sessions().items() if each["client"] == second]
    assert b"93 seconds" not in machine.export(asker)


@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "opencode"])
def test_a_session_goes_to_another_machine_and_comes_back(machines, hub, client):
    laptop, desktop, token = machines("laptop"), machines("desktop"), github_token()
    turns = [{"shell": f"echo TOKEN={token}"}, {"text": "The heron is blue."}]
    run_client(laptop, client, laptop.project(), turns, "Which colour is the heron?")
    laptop.join(hub)
    [session] = laptop.sessions()
    desktop.login(hub)
    desktop.sync()

    restored = desktop.json("restore", session[:13], "--cwd", desktop.project("another checkout"))
    assert restored["device"] == "laptop"
    sent = resume(desktop, restored, "And the flamingo?")
    assert "The heron is blue." in sent
    assert token not in sent
    assert "*" * len(token) in sent
    desktop.consent()
    desktop.sync()

    laptop.sync()
    restored = laptop.json("restore", session)
    assert (restored["device"], restored["folder"]) == ("desktop", str(laptop.project()))
    assert "And the flamingo?" in resume(laptop, restored, "Back home")
    laptop.sync()
    desktop.sync()
    assert len(desktop.versions(session)) == 1
    assert laptop.versions(session) == desktop.versions(session)
    assert traces(hub.data, token[4:]) == []
    said = [each["text"].strip('"') for each in laptop.json("show", session)["messages"] if each["role"] == "user"]
    assert said == ["Which colour is the heron?", "And the flamingo?", "Back home"]


def test_gemini_cleans_up_an_old_session_but_not_a_restored_one(machine):
    restored, untouched = (Gemini(machine, days_ago=90).user("Which colour?").assistant("Blue.") for _ in range(2))
    machine.sync()
    restored.path.unlink()
    command = machine.json("restore", restored.id)
    run_client(machine, "gemini", machine.project(), [{"shell": "true"}, DONE], "Something else")
    assert not untouched.path.exists()
    assert "Blue." in resume(machine, command, "Go on")


def test_an_opencode_fork_is_one_hit_and_resumes_after_its_parent_is_forgotten(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    turns = [{"shell": "echo ocelotword"}, {"text": "Saw ocelotword."}]
    run_client(laptop, "opencode", laptop.project(), turns, "Say ocelotword")
    laptop.sync()
    [parent] = laptop.sessions()
    run_client(laptop, "opencode", laptop.project(), [{"text": "Forked."}], "Again", "--session", parent, "--fork")
    laptop.join(hub)
    [fork] = laptop.sessions().keys() - {parent}
    assert laptop.found_in('"Saw ocelotword"') == [parent]
    laptop.ctl("forget", parent, "--yes")
    laptop.sync()
    assert traces(laptop.state, "ocelotword") == []
    desktop.login(hub)
    desktop.sync()
    sent = resume(desktop, desktop.json("restore", fork, "--cwd", desktop.project()), "Continue")
    assert ("Forked." in sent, "ocelotword" in sent) == (True, False)


def test_a_codex_fork_brings_its_parent(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    run_client(laptop, "codex", laptop.project(), [{"text": "The heron is blue."}], f"Use {github_token()}")
    laptop.sync()
    [parent] = laptop.sessions()
    run_client(laptop, "codex", laptop.project(), [{"text": "Forked."}], "Try another way", "fork", parent)
    run_client(laptop, "codex", laptop.project(), [{"text": "Only in the parent."}], "Go on", "resume", parent)
    laptop.join(hub)
    [fork] = laptop.sessions().keys() - {parent}
    desktop.login(hub)
    desktop.sync()
    sent = resume(desktop, desktop.json("restore", fork, "--cwd", desktop.project()), "Continue")
    assert ("The heron is blue." in sent, "Forked." in sent, "Only in the parent." in sent) == (True, True, False)


def test_a_codex_session_whose_prompts_were_edited_resumes_under_another_home(machines, hub):
    laptop, desktop = machines("laptop"), machines("desktop")
    run_client(laptop, "codex", laptop.project(), [{"text": "The heron is blue."}], f"Use {github_token()}")
    laptop.sync()
    [session] = laptop.sessions()
    run_client(laptop, "codex", laptop.project(), [DONE], "Sort by date", "resume", session)
    for prompt in ("Sort by size", "Sort by name"):
        run_client(laptop, "codex", laptop.project(), [DONE], prompt, CODEX_ORDER=f"edit:{session}")
    laptop.join(hub)
    desktop.login(hub)
    desktop.sync()
    sent = resume(desktop, desktop.json("restore", session, "--cwd", desktop.project()), "Continue")
    assert [each in sent for each in ("heron is blue", "by date", "by size", "by name")] == [True, False, False, True]
    turns = desktop.json("outline", session)["turns"]
    assert [each["prompt"] for each in turns[1:] if not each["undone"]] == ["Sort by name", "Continue"]


def test_a_claude_fork_still_resumes_after_its_parent_is_forgotten(machine):
    project = machine.project()
    run_client(
        machine, "claude", project, [{"shell": "echo ocelotword"}, {"text": "Saw ocelotword."}], "Say ocelotword"
    )
    machine.sync()
    [parent] = machine.sessions()
    run_client(machine, "claude", project, [{"text": "Forked."}], "Try again", "--resume", parent, "--fork-session")
    machine.sync()
    [fork] = machine.sessions().keys() - {parent}
    machine.ctl("forget", parent, "--yes")
    assert traces(machine.state, "ocelotword") == []
    Claude(machine, session=fork).path.unlink()
    sent = resume(machine, machine.json("restore", fork), "Continue")
    assert ("Forked." in sent, "ocelotword" in sent) == (True, False)


def test_codex_saves_a_note_with_its_approvals_on(machine):
    register_shim(machine)
    machine.sync()
    saving = {"mcp": "remember", "server": "mmwd", "args": {"content": "Deploys go out on Tuesdays"}}
    run_client(machine, "codex", machine.project(), [saving, DONE], "Note it")
    assert len(machine.hits("Tuesdays", "--role", "note")) == 1
