"""The installed commands, run as the clients run them."""

import json
import signal

import pytest

from mmwd.hooks.answers import MAX_BYTES
from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, Gemini, github_token, noise

FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
ERROR = f"fatal: cannot reach the registry with {github_token()}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("hooks")) as machine:
        for name in FILES:
            (machine.home / f".{name}").mkdir()
        machine.ctl("install", "--yes", "--no-service")
        machine.earlier = Claude(machine).user("Publish the package")
        machine.earlier.call("Bash", {"command": "make release"}, f"Exit code 2\n{ERROR}", is_error=True)
        machine.earlier.edit("mirror.ini", "old.example", "new.example").tool("make release", "Released.")
        machine.sync()
        yield machine


def run(machine, client, event, stdin=None, **given):
    [group] = json.loads((machine.home / FILES[client]).read_text())["hooks"][event]
    given = {"hook_event_name": event, "session_id": noise(20), "cwd": str(machine.project())} | given
    done = machine.run("sh", "-c", group["hooks"][0]["command"], stdin=stdin or json.dumps(given).encode())
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}")


def said(machine, client, event, **given):
    answer = run(machine, client, event, **given).get("hookSpecificOutput", {"hookEventName": event})
    assert answer["hookEventName"] == event
    return answer.get("additionalContext", "")


@pytest.mark.parametrize(
    ("client", "event", "output"),
    [
        ("claude", "PostToolUseFailure", {"error": f"Exit code 2\n{ERROR}\n\ud83d"}),
        ("codex", "PostToolUse", {"tool_response": ERROR}),
        ("gemini", "AfterTool", {"tool_response": {"llmContent": f"Output: {ERROR}\nExit Code: 2"}}),
    ],
)
def test_a_known_error_is_answered_once_and_only_in_scope(home, client, event, output):
    failure = output | {"tool_input": {"command": "make release"}, "session_id": client}
    text = said(home, client, event, **failure, tool_use_id="1")
    assert ("edited mirror.ini" in text, "| +new.example" in text, "ghp_" in text) == (True, True, False)
    assert said(home, client, event, **failure, tool_use_id="2") == ""
    assert said(home, client, event, **failure | {"session_id": "far", "cwd": str(home.project("other"))}) == ""


def test_after_a_compaction_instructions_decisions_and_open_work_come_back(home):
    long = Claude(home).user("Port billing to the new ledger").assistant("I chose SQLite rather than a queue. Hello.")
    long.user(f"{noise(3000)}. Never touch the vendor folder. {noise(3000)}")
    long.call("AskUserQuestion", {"questions": [{"question": "Which currency?"}]}, "The user answered: euros")
    long.call("TodoWrite", {"todos": [{"content": "Migrate refunds", "status": "pending"}]})
    for number in range(200):
        long.user(f"Теперь перенеси модуль номер {number}").edit(f"module{number}.py", "a", "b").assistant("Готово.")
    text = said(home, "claude", "SessionStart", source="compact", session_id=long.id)
    for words in ("Port billing", "Never touch the vendor", "номер 199", "chose SQLite", "euros", "Migrate refunds"):
        assert words in text
    assert ("Hello" in text, len(text.encode()) <= MAX_BYTES) == (False, True)
    elsewhere = str(home.project("other"))
    assert said(home, "claude", "SessionStart", source="compact", session_id=long.id, cwd=elsewhere) == ""


def test_gemini_is_briefed_with_its_first_prompt_and_reminded_after_a_summary(home):
    session = Gemini(home)
    assert "From mmwd's memory" in said(home, "gemini", "BeforeAgent", session_id=session.id)
    session.user("Always sign the commits").assistant("I will.")
    assert said(home, "gemini", "BeforeAgent", session_id=session.id) == ""
    session.user("<state_snapshot>Things</state_snapshot>").user("Go on with the rest").assistant("Done.")
    assert "Always sign the commits" in said(home, "gemini", "BeforeAgent", session_id=session.id)
    assert said(home, "gemini", "BeforeAgent", session_id=session.id) == ""


def test_the_hook_of_the_first_release_still_briefs_but_not_gemini(home):
    def old(path):
        event = json.dumps({"cwd": str(home.project()), "transcript_path": path})
        return home.ctl("brief", "--hook", stdin=event.encode()).stdout

    assert ("additionalContext" in old("/a/b.jsonl"), old("/a/chats/session-b.jsonl")) == (True, "")


def test_cursor_and_vs_code_are_answered_in_their_own_forms_and_once(home):
    cursor = {"conversation_id": "c", "hook_event_name": "sessionStart", "workspace_roots": [str(home.project())]}
    code = {"sessionId": "v", "hookEventName": "SessionStart", "source": "new", "cwd": str(home.project())}
    events = (cursor, cursor, code, code, cursor | {"conversation_id": "d", "workspace_roots": []})
    answers = [run(home, "claude", "SessionStart", json.dumps(each).encode()) for each in events]
    assert list(map(list, answers)) == [["additional_context"], [], ["hookSpecificOutput"], [], []]


@pytest.mark.parametrize(
    "event", [b"\xff", b"[]", b'{"cwd": 7, "tool_input": [], "hook_event_name": "AfterTool"}', b"[" * 5000]
)
def test_an_odd_event_gets_silence(home, event):
    assert run(home, "claude", "PostToolUseFailure", event) == {}


def test_a_daemon_that_hangs_or_is_gone_holds_up_no_command(home):
    failure = {"error": ERROR, "tool_input": {"command": "make release"}}
    home.daemon().send_signal(signal.SIGSTOP)
    assert run(home, "claude", "PostToolUseFailure", **failure) == {}
    home.kill()
    assert (run(home, "claude", "PostToolUseFailure", **failure), home.daemon()) == ({}, None)
    assert "From mmwd's memory" in said(home, "claude", "SessionStart")
