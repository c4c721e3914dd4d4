"""Other shapes of what was once misread, read straight from the lines into turns."""

import json
from types import SimpleNamespace

import pytest

from mmwd.clients import Stream
from mmwd.memory.browse.sessions import describe
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.browse.work.outline import outline
from mmwd.memory.memory import Memory
from mmwd.memory.store.frames import cut
from mmwd.memory.store.model import Position, Session, Writer
from mmwd.memory.store.projects.paths import unseen_folder
from mmwd.memory.store.sql.schema import ARCHIVE
from mmwd.memory.store.sql.sqlite import Sqlite
from mmwd.memory.store.store import Store
from tests.rig.transcripts import Claude, Codex, Gemini, line, new_id


def read(client, data, id="one", name=""):
    """Line by line, as a live session is."""
    memory, at = Memory(Store(Sqlite(None, {"archive": ARCHIVE}), "test"), None), Position()
    session = Session(client, id, (unseen_folder("/shop", "device"),), "device", 1)
    for each in data.splitlines(keepends=True):
        at = memory.store.add_bytes(session, Stream(client, id, name), at, cut(each), Writer("device", "/", 1, 1))
        memory.catch_up()
    memory.rest()
    conversation = Conversation.of(viewer := Viewer(memory), session)
    steps = conversation.steps(conversation.walk())
    return SimpleNamespace(
        said=[(step.message.role, step.message.text) for step in steps],
        steps=steps,
        about=describe(viewer, session),
        outline=(made := outline(conversation)),
        turns=[(each.prompt, "undone" if each.undone else each.ending) for each in made.turns],
    )


def of(session):
    return read(type(session).__name__.lower(), session.bytes(), session.id)


def queue(session, operation, text=None):
    return session.write(
        {"type": "queue-operation", "operation": operation, "content": text, "timestamp": session.stamp()}
    )


def attach(session, prompt):
    return session.write(session.record("attachment", attachment={"type": "queued_command", "prompt": prompt}))


REMINDER = """<system-reminder>
The user sent a new message while you were working:
Use tabs

IMPORTANT: After completing it, go on.
</system-reminder>"""


@pytest.mark.parametrize(
    "deliver",
    [
        lambda session: session,
        lambda session: queue(session, "remove"),
        lambda session: attach(queue(session, "remove"), "Use tabs"),
        lambda session: attach(session, [{"type": "text", "text": "Use tabs"}]),
        lambda session: queue(session, "dequeue").user("Use tabs"),
        lambda session: session.write(session.said("user", REMINDER, isMeta=True)),
    ],
)
def test_a_prompt_that_is_typed_during_a_turn_is_there_once(machine, deliver):
    work = of(
        deliver(queue(Claude(machine).user("Format it").tool("ls", "a.py"), "enqueue", "Use tabs")).assistant("Done.")
    )
    assert [text for role, text in work.said if role == "user"] == ["Format it", "Use tabs"]
    assert [text for turn in work.outline.turns for text in (turn.prompt, *turn.waiting)] == ["Format it", "Use tabs"]
    assert work.about.messages == 5


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Wake up", {"origin": {"kind": "scheduler"}}),
        ("<tick>12:00</tick>", {}),
        ("<user-prompt-submit-hook>Mind the style</user-prompt-submit-hook>", {}),
        ('<cross-session-message from="other">Rebase now</cross-session-message>', {}),
        ("<ide_diagnostics>An error</ide_diagnostics>", {}),
        ("<command-name>/model</command-name><command-args>opus</command-args>", {}),
    ],
)
def test_what_claude_code_sends_under_the_users_role_is_no_prompt(machine, text, fields):
    session = Claude(machine)
    work = of(session.write(session.said("user", text, **fields)).user("<div>Centre this</div> please"))
    assert ([text for role, text in work.said if role == "user"], work.about.title) == (
        ["<div>Centre this</div> please"],
        "Centre this please",
    )


def test_a_rewind_to_the_first_prompt_and_back_again(machine):
    session, ids = Claude(machine), {}

    def turn(prompt, after):
        for role, name in (("user", prompt), ("assistant", f"{prompt}!")):
            record = json.loads(session.said(role, name)) | {"parentUuid": ids.get(after)}
            ids[after := name] = record["uuid"]
            session.write(record)

    for prompt, after in (("Plan a cart", None), ("Add tax", "Plan a cart!"), ("Plan a till", None)):
        turn(prompt, after)
    assert ([ending for _, ending in of(session).turns], of(session).about.title) == (
        ["undone", "undone", "answered"],
        "Plan a till",
    )
    turn("Add tips", "Add tax!")
    assert [ending for _, ending in of(session).turns] == ["answered", "answered", "undone", "answered"]


def test_an_api_error_is_no_answer_and_a_thin_prompt_no_title(machine):
    session = Claude(machine).user("ok").assistant("The tests pass now.").user("go on")
    work = of(session.write(session.said("assistant", "API Error: 529 Overloaded", isApiErrorMessage=True)))
    assert (work.turns[-1], work.outline.turns[-1].answer, work.outline.turns[-1].trouble) == (
        ("go on", "failed"),
        "",
        "API Error: 529 Overloaded",
    )
    assert (work.about.title, work.about.is_stub) == ("ok → The tests pass now.", True)


def test_open_todos_are_those_of_the_whole_list_or_of_single_tasks(machine):
    session = Claude(machine).user("Do both")
    for number, subject in enumerate(("Round", "Test", "Ship"), 1):
        session.call("TaskCreate", {"subject": subject}, f"Task #{number} created successfully")
    session.call("TaskUpdate", {"taskId": "1", "status": "completed"}).call(
        "TaskUpdate", {"taskId": "2", "status": "in_progress"}
    )
    session.call("TaskUpdate", {"taskId": "2", "owner": "me"}).call(
        "TaskUpdate", {"taskId": "3", "status": "completed"}, is_error=True
    )
    assert [(each.text, each.status) for each in of(session).outline.todos] == [
        ("Test", "in_progress"),
        ("Ship", "pending"),
    ]


def script(session, source, output, *items):
    call = f"call_{new_id()}"
    session.write(session.record("response_item", type="custom_tool_call", name="exec", call_id=call, input=source))
    for item in items:
        session.write(session.record("event_msg", type="item_completed", item={"id": f"exec-{new_id()}", **item}))
    return session.write(session.record("response_item", type="custom_tool_call_output", call_id=call, output=output))


def test_a_codex_script_gives_way_to_its_calls_and_stays_if_it_made_none(machine):
    session = Codex(machine).user("Fix it")
    ran = {
        "type": "CommandExecution",
        "command": ["bash", "-lc", "make"],
        "exit_code": 2,
        "aggregated_output": "No rule",
    }
    script(session, 'await tools.exec_command({cmd: "make"})', "Script completed\nOutput:\nNo rule", ran)
    script(session, 'await tools.apply_patch("…")', "Script failed\nOutput:\nNo such file")
    script(session, 'tools.update_plan({plan: [{step: "Ship", status: "pending"}]})', "Script completed\nOutput:\n")
    work = of(session)
    assert [(step.message.tool, step.result.outcome) for step in work.steps[1:]] == [
        ("shell", "failed"),
        ("exec", "failed"),
        ("exec", "ok"),
    ]
    assert ([(each.calls, each.failures) for each in work.outline.turns], work.outline.todos[0].text) == (
        [(3, 2)],
        "Ship",
    )


def test_a_codex_command_that_ends_in_a_later_poll_still_made_its_commit(machine):
    session = (
        Codex(machine)
        .user("Commit it")
        .call("exec_command", {"cmd": "git commit -am One"}, "Process running with session ID 7\nOutput:\nhooks")
    )
    session.call(
        "write_stdin", {"session_id": 7, "chars": ""}, "Process exited with code 0\nOutput:\n[main 9f2c41d] One"
    )
    assert [(each.commit, each.git_branch) for each in of(session).outline.commits] == [("9f2c41d", "main")]


def test_a_codex_summary_is_not_also_an_answer(machine):
    session = Codex(machine).user("Fix it").assistant("Fixed.")
    summary = "The cart was fixed, and its tests are next."
    work = of(
        session.write(
            session.item("assistant", summary) + session.record("compacted", message=f"A summary:\n{summary}")
        )
    )
    assert ([role for role, _ in work.said], work.outline.turns[0].answer) == (
        ["user", "assistant", "summary"],
        "Fixed.",
    )


def test_a_run_that_the_client_makes_for_itself_is_no_session(machine):
    review = (
        Codex(machine, source={"subagent": {"other": "guardian"}}).user("Judge this: the heron").assistant("Allow.")
    )
    compaction = Claude(machine).user("Summarise the heron").assistant("Done.")
    works = of(review), read("claude", compaction.bytes(), compaction.id, "subagents/agent-acompact-1.jsonl")
    assert [(len(work.said), work.about.messages) for work in works] == [(2, 0), (2, 0)]


def test_gemini_messages_that_grow_or_are_kept_by_a_compaction_are_there_once(machine):
    session = Gemini(machine).user("Which colour?")
    growing = session.record("assistant", "Bl", tokens={"input": 5, "output": 1})
    failed = {
        "id": "c",
        "name": "run_shell_command",
        "args": {"command": "make"},
        "status": "success",
        "result": [{"text": "Output: no\nExit Code: 2"}],
    }
    session.write(growing).write(
        growing | {"content": "Blue.", "tokens": {"input": 5, "output": 2}, "toolCalls": [failed]}
    )
    session.user("<state_snapshot>Of herons</state_snapshot>").assistant("Got it. Thanks for the additional context!")
    session.user("Which colour?").assistant("Blue.").write({"$patch": {"removeIds": []}}).user("Which colour?")
    work = of(session)
    assert [role for role, _ in work.said] == ["user", "assistant", "tool_input", "summary", "user"]
    assert (work.said[1][1], work.steps[2].result.exit_code, work.about.tokens) == ("Blue.", 2, 7)


def opencode(*rows):
    return read("opencode", b"".join(line({"timestamp": "2026-05-04T10:00:00Z", **row}) for row in rows))


def part(message, role, text):
    return {
        "type": "part",
        "id": f"prt_{message}",
        "messageID": f"msg_{message}",
        "role": role,
        "data": {"type": "text", "text": text},
    }


def reverted(message):
    return {"type": "session", "id": "one", "data": {"revert": {"messageID": f"msg_{message}"}} if message else {}}


TWO_TURNS = [
    part(1, "user", "Plan"),
    part(2, "assistant", "Planned."),
    part(3, "user", "Build"),
    part(4, "assistant", "Built."),
]


@pytest.mark.parametrize(
    ("rows", "endings"),
    [
        ([*TWO_TURNS, reverted(3)], ["answered", "undone"]),
        ([reverted(3), *TWO_TURNS], ["answered", "undone"]),
        ([*TWO_TURNS, reverted(1), reverted(3)], ["answered", "undone"]),
        ([*TWO_TURNS, reverted(3), reverted(0)], ["answered", "answered"]),
        (
            [*TWO_TURNS, reverted(3), reverted(0), part(5, "user", "Again"), {"type": "removed", "id": "msg_3"}],
            ["answered", "undone", "unfinished"],
        ),
        (
            [
                *TWO_TURNS[:3],
                {"type": "message", "id": "msg_4", "data": {"error": {"name": "MessageAbortedError"}}},
                TWO_TURNS[3],
            ],
            ["answered", "interrupted"],
        ),
    ],
)
def test_opencode_turns_that_are_reverted_or_stopped(rows, endings):
    assert [ending for _, ending in opencode(*rows).turns] == endings
