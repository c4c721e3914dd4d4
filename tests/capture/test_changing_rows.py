"""Gemini CLI and OpenCode change what they have written."""

import hashlib
import json
import shutil

import pytest

from tests.rig.machine import eventually, traces
from tests.rig.transcripts import Gemini, OpenCode, github_token, line, noise


def shown(machine, session):
    return [each["text"] for each in machine.json("show", session.id)["messages"]]


def as_document(session, messages):
    """The old format, in a folder named by the project's hash."""
    shutil.rmtree(session.folder, ignore_errors=True)
    path = session.folder.with_name(hashlib.sha256(session.cwd.encode()).hexdigest()) / "chats" / session.path.stem
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {"sessionId": session.id, "projectHash": "0", "lastUpdated": session.stamp()}
    path.with_suffix(".json").write_text(json.dumps({**header, "messages": messages}, indent=2))
    return path.with_suffix(".json")


@pytest.mark.parametrize("watcher", ["auto", "portable"])
@pytest.mark.parametrize("client", [Gemini, OpenCode])
def test_a_question_sees_what_was_written_just_before_it(machine, client, watcher):
    machine.state.mkdir(mode=0o700)
    (machine.state / "config.toml").write_text(f'watcher = "{watcher}"')
    session = client(machine).user("Begin")
    machine.sync()
    shim = machine.shim()
    for number in range(10):
        session.assistant(f"word{number}x was said")
        answer = shim.call("search", query=f"word{number}x")
        assert f"word{number}x was said" in answer
    assert len(shown(machine, session)) == 11


def test_a_tool_call_is_one_hit_through_all_its_states_and_costs_only_its_own_lines(machine):
    session = OpenCode(machine).user(noise(200_000))
    part = session.part("assistant", type="tool", tool="bash", callID="c", state={"status": "pending", "input": {}})
    before = machine.sync()["archived_bytes"]
    for progress in range(3):
        session.change(part, state={"status": "running", "input": {"command": "make heron"}})
        session.change(part, state={"metadata": {"output": noise(10_000 * progress)}})
        machine.sync()
        assert len(machine.hits("heron")) == 1
    session.change(part, state={"status": "completed", "output": "built flamingo", "metadata": None})
    machine.sync()
    session.change(part, state={"time": {"compacted": 1}})
    assert machine.sync()["archived_bytes"] - before < 1500
    assert shown(machine, session)[1:] == ["make heron", "built flamingo"]
    assert machine.sessions()[session.id]["branches"] == 1


def test_text_is_taken_when_it_is_finished(machine):
    session = OpenCode(machine).user("Begin")
    part = session.part("assistant", type="text", text="The heron", time={"start": 1})
    machine.sync()
    session.change(part, text="The heron is blue.", time={"end": 2})
    machine.sync()
    assert shown(machine, session) == ["Begin", "The heron is blue."]


def test_an_undone_row_stays_searchable_but_is_not_restored(machine):
    session = OpenCode(machine).user("Begin").assistant("A wrong turn")
    machine.sync()
    session.run("DELETE FROM part WHERE data LIKE '%wrong%'")
    file, _ = machine.json("restore", session.id)["files"]
    with open(file) as document:
        assert [part["text"] for each in json.load(document)["messages"] for part in each["parts"]] == ["Begin"]
    assert machine.found_in("wrong") == [session.id]


def test_a_database_that_is_moved_or_broken_repeats_and_loses_nothing(machine):
    session = OpenCode(machine).user("Begin").assistant(f"Use {github_token()} \ud83d")
    session.run("INSERT INTO part SELECT 'prt_z', id, session_id, 1, '{\"type\": \"te' FROM message LIMIT 1")
    report = machine.sync()
    assert report["unread"]["unknown_records"] == 1
    session.db.close()
    moved = session.path.rename(session.path.with_name("opencode-dev.db"))
    session.path.write_bytes(b"not a database" * 100)
    after = machine.sync(code=None)
    assert after["archived_bytes"] == report["archived_bytes"]
    assert list(after["unread"]["files"]) == [str(session.path)]
    moved.rename(session.path)
    assert machine.sync()["unread"]["files"] == {}
    assert len(shown(machine, session)) == 2


def test_one_database_holds_excluded_and_other_sessions(machine):
    (machine.project("private") / ".mmwignore").touch()
    hidden, other = OpenCode(machine, machine.project("private")).user("ocelotword"), OpenCode(machine).user("Hello")
    machine.sync()
    hidden.assistant("More on ocelotword")
    machine.sync()
    assert machine.sessions().keys() == {other.id}
    assert traces(machine.state, "ocelotword") == []


def test_a_large_database_is_imported_unasked(machine):
    sessions = [OpenCode(machine).user(f"Task {number}") for number in range(210)]
    sessions[0].assistant(noise(5 << 20)).assistant("The last word")
    machine.hits("task")
    eventually(lambda: machine.status()["sessions"] == len(sessions))
    machine.sync()
    assert machine.found_in('"last word"') == [sessions[0].id]


def test_side_files_are_masked_searched_and_restored(machine):
    token, gemini, opencode = github_token(), Gemini(machine).user("Begin"), OpenCode(machine).user("Begin")
    files = {
        gemini.id: gemini.folder / f"tool-outputs/session-{gemini.id}/shell_1.txt",
        opencode.id: opencode.path.parent / "tool-output/tool_1",
    }
    for path in files.values():
        path.parent.mkdir(parents=True)
        path.write_text(f"heron {token}\n")
    state = {"status": "completed", "output": "cut", "metadata": {"outputPath": str(files[opencode.id])}}
    opencode.part("assistant", type="tool", tool="bash", callID="c", state=state)
    agent = gemini.folder / f"chats/{gemini.id}/a1.jsonl"
    agent.parent.mkdir()
    agent.write_bytes(line({"sessionId": "a1", "kind": "subagent"}) + gemini.said("assistant", "flamingo"))
    machine.sync()
    assert sorted(machine.found_in("heron")) == sorted(files)
    assert [(hit["agent"], hit["parent"]) for hit in machine.hits("flamingo")] == [("a1", gemini.id)]
    agent.unlink()
    for session, path in files.items():
        path.unlink()
        machine.ctl("restore", session)
        assert path.read_text() == f"heron {'*' * len(token)}\n"
    assert agent.exists()


def test_an_old_gemini_document_grows_by_lines_and_is_one_session_with_its_conversion(machine):
    session = Gemini(machine)
    messages = [session.record("user", f"Read {session.cwd}/cart.py {noise(20_000)}")]
    as_document(session, messages)
    before = machine.sync()["archived_bytes"]
    messages.append(session.record("assistant", "The heron is blue."))
    path = as_document(session, messages)
    assert machine.sync()["archived_bytes"] - before < 500
    assert machine.sessions()[session.id]["project"] == session.cwd
    path.with_suffix(".jsonl").write_bytes(line({"sessionId": session.id}) + b"".join(map(line, messages)))
    machine.sync()
    assert machine.found_in("heron") == [session.id]


def test_an_old_gemini_document_that_names_no_folder_is_still_excluded(machine):
    machine.ctl("exclude", machine.project())
    session = Gemini(machine)
    as_document(session, [session.record("user", "ocelotword")])
    assert machine.sync()["sessions"] == 0


def test_a_history_that_gemini_sets_again_is_not_repeated(machine):
    session = Gemini(machine)
    history = [session.record("user", "Which colour?"), session.record("assistant", "Blue.")]
    session.write(b"".join(map(line, history)))
    summary = session.record("user", "<state_snapshot>Of herons</state_snapshot>")
    session.write({"$set": {"messages": [summary, history[0], session.record("assistant", "Blue.")]}})
    machine.sync()
    assert shown(machine, session) == ["Which colour?", "Blue.", summary["content"]]


def test_restore_does_not_take_the_gemini_folder_of_a_namesake(machine):
    session = Gemini(machine).user("Begin")
    machine.sync()
    [file] = machine.json("restore", session.id, "--cwd", machine.project("other/shop"))["files"]
    assert "/tmp/shop-1/chats/" in file
    assert (session.folder / ".project_root").read_text() == session.cwd


def test_the_empty_files_that_gemini_writes_on_resuming_make_no_branch_and_no_backlog(machine):
    session = Gemini(machine).user("Begin")
    header = line({"sessionId": session.id, "startTime": session.stamp()})
    for number in range(250):
        stub = header + session.said("user", "<session_context>Today</session_context>")
        session.path.with_name(f"session-{number}-{session.id[:8]}.jsonl").write_bytes(stub)
    assert not any(machine.sync()["backlog"].values())
    assert machine.versions(session.id) == [session.bytes()]


def test_a_secret_in_a_row_that_changes_is_counted_once(machine):
    session = OpenCode(machine)
    part = session.part("assistant", type="tool", state={"status": "running", "input": github_token()})
    assert machine.sync()["masked"] == {"github_token": 1}
    session.change(part, state={"status": "completed", "output": github_token()})
    assert machine.sync()["masked"] == {"github_token": 2}


def test_signed_reasoning_is_not_restored_from_the_first_mask_on(machine):
    session = OpenCode(machine).user("Begin")
    for text, vendor in (("before", "anthropic"), (github_token(), ""), ("after", "anthropic"), ("unbound", "openai")):
        session.part(
            "assistant", type="reasoning" if vendor else "text", text=text, metadata={vendor: {"signature": "c2ln"}}
        )
    file, _ = machine.json("restore", session.id)["files"]
    with open(file) as document:
        parts = [part for each in json.load(document)["messages"] for part in each["parts"]]
    assert [part["text"] for part in parts if part["type"] == "reasoning"] == ["before", "unbound"]
