"""What Copilot CLI, Cline, Qwen Code, pi and OpenCode 2 record of the work, read straight from the lines into turns."""

import json
from itertools import count

import pytest

from mmwd.clients import CLIENTS, Stream
from mmwd.clients.numbered import spans_in_numbered
from mmwd.clients.opencode.importing import Session
from mmwd.clients.rows import to_line
from mmwd.memory.index.parsing import Parser, split_lines
from tests.clients.test_shapes import read


def at(second):
    return f"2026-05-04T10:00:{second:02}.000Z"


def copilot(*events):
    numbered = enumerate([("session.start", {"context": {"cwd": "/shop"}}), *events])
    return b"".join(
        to_line({"type": kind, "id": f"e{n}", "timestamp": at(n), "data": data}) for n, (kind, data) in numbered
    )


def pi(*entries, **header):
    """Each is an id, its parent's, and a message or an entry."""
    lines = [{"type": "session", "id": "one", "timestamp": at(10), "cwd": "/shop", **header}]
    for n, (id, parent, body) in enumerate(entries, 10):
        rest = {"type": "message", "message": body} if "role" in body else body
        lines.append({"id": id, "parentId": parent, "timestamp": at(n), **rest})
    return b"".join(map(to_line, lines))


def qwen(*records):
    return b"".join(
        to_line({"uuid": id, "parentUuid": parent, "timestamp": at(1), **rest}) for id, parent, rest in records
    )


def rows(*records):
    numbers = count(1)
    return b"".join(
        to_line({"id": f"m{(n := next(numbers))}", "created": n, "timestamp": at(n), **each}) for each in records
    )


def text(words):
    return [{"type": "text", "text": words}]


def said(role, words, **more):
    return {"role": role, "content": text(words), **more}


def parts(kind, *listed, **more):
    return {
        "type": kind,
        "message": {"parts": [{"text": each} if isinstance(each, str) else each for each in listed]},
        **more,
    }


def cline(role, content, **more):
    return {"type": "message", "data": {"role": role, "content": content, **more}}


def entry(role, **data):
    return {"type": "entry", "role": role, "data": data}


def parsed(client, data):
    parser = Parser(Stream(client, "one"))
    return [record for each in parser.parse(split_lines([data], 0)) for record in each.records], parser.overview


def results(client, data):
    messages = (message for record in parsed(client, data)[0] for message in record.messages)
    return [(each.text, each.outcome, each.exit_code) for each in messages if each.role == "tool_output"]


def test_copilot_tells_failure_refusal_and_interruption_apart():
    def ran(id, **ending):
        return ("tool.execution_start", {"toolCallId": id, "toolName": "bash", "arguments": {"command": "make"}}), (
            "tool.execution_complete",
            {"toolCallId": id, **ending},
        )

    data = copilot(
        ("user.message", {"content": "Build it"}),
        *ran("a", success=True, result={"content": "no\n<shellId: 0 completed with exit code 2>"}),
        *ran("b", success=False, error={"message": "The user said no", "code": "rejected"}),
        ("user.message", {"content": "Again"}),
        ("user.message", {"content": "With tabs", "delivery": "steering"}),
        ("abort", {}),
    )
    assert results("copilot", data) == [("no", "failed", 2), ("The user said no", "refused", None)]
    assert read("copilot", data).turns == [
        ("Build it", "refused"),
        ("Again", "continued"),
        ("With tabs", "interrupted"),
    ]


def test_copilots_sub_agents_and_autopilot_open_no_turn_and_its_last_word_is_the_answer():
    seen = read(
        "copilot",
        copilot(
            ("user.message", {"content": "Build it"}),
            ("user.message", {"content": "Look around", "parentToolCallId": "t"}),
            ("user.message", {"content": "", "isAutopilotContinuation": True}),
            (
                "tool.execution_start",
                {"toolCallId": "z", "toolName": "task_complete", "arguments": {"summary": "Built."}},
            ),
            ("tool.execution_complete", {"toolCallId": "z", "result": {"content": "Built."}}),
        ),
    )
    assert seen.turns == [("Build it", "answered")]
    assert seen.said == [("user", "Build it"), ("agent", "Look around"), ("assistant", "Built.")]


@pytest.mark.parametrize("has_records", [True, False])
def test_copilots_tokens_count_once_however_often_its_totals_are_repeated(has_records):
    used = {"inputTokens": 100, "cacheReadTokens": 40, "outputTokens": 7}
    turn = [
        *[("session.usage_record", {"usage": used})] * has_records,
        ("assistant.message", {"content": "a", "outputTokens": 7}),
    ]
    totals = [
        ("session.shutdown", {"modelMetrics": {"m": {"usage": {k: v * n for k, v in used.items()}}}}) for n in (1, 2)
    ]
    records, _ = parsed("copilot", copilot(*turn, totals[0], *turn, totals[1], totals[1]))
    assert list(map(sum, zip(*(each.usage.tokens for each in records if each.usage), strict=True))) == [120, 80, 0, 14]


def test_a_branch_that_pi_has_left_is_undone_even_with_a_summary_between():
    seen = read(
        "pi",
        pi(
            ("a", None, said("user", "One")),
            ("b", "a", said("assistant", "1")),
            ("c", "b", said("user", "Two")),
            ("d", "c", said("assistant", "2")),
            ("e", "b", {"type": "branch_summary", "summary": "Tried two."}),
            ("f", "e", said("user", '<skill name="tidy" location="x">\nLong rules\n</skill>\n\nthe cart')),
            ("g", "f", said("assistant", "", stopReason="aborted")),
            ("h", "g", {"type": "session_info", "name": "Cart work"}),
        ),
    )
    assert seen.turns == [("One", "answered"), ("Two", "undone"), ("/skill:tidy the cart", "interrupted")]
    assert seen.about.title == "Cart work"


def test_a_fork_in_pi_names_its_parent_and_its_copies():
    copied = said("user", "One")
    data = pi(
        ("a", None, {"type": "message", "message": copied, "timestamp": at(1)}),
        ("b", "a", said("user", "Two")),
        parentSession="/x/2026-05-04T10-00-00-000Z_first.jsonl",
    )
    records, overview = parsed("pi", data)
    assert (overview.parent, [each.is_copy for record in records for each in record.messages]) == (
        "first",
        [True, False],
    )


def test_a_rewind_in_qwen_code_undoes_and_its_own_notes_are_no_prompts():
    seen = read(
        "qwen",
        qwen(
            ("a", None, parts("user", "One")),
            ("b", "a", parts("assistant", "1")),
            ("c", "b", parts("user", "Two")),
            ("d", "b", {"type": "system", "subtype": "rewind"}),
            ("e", "d", parts("user", "Three")),
            ("f", "e", parts("user", "A task has ended", subtype="notification", provenance="system")),
            (
                "g",
                "f",
                parts(
                    "assistant",
                    {"functionCall": {"id": "t", "name": "todo_write", "args": {"todos": [{"content": "Test"}]}}},
                ),
            ),
            *[
                (id, "g", {"type": "system", "subtype": "custom_title", "systemPayload": {"customTitle": "Cart"}})
                for id in "hi"
            ],
        ),
    )
    assert seen.turns == [("One", "answered"), ("Two", "undone"), ("Three", "unfinished")]
    assert ([each.text for each in seen.outline.todos], seen.said.count(("summary", "Cart"))) == (["Test"], 1)


def test_cline_reads_results_in_each_form_and_a_removed_prompt_as_undone():
    def result(content, **more):
        return cline("user", [{"type": "tool_result", "tool_use_id": "c", "content": content, **more}])

    failed = {"query": "make", "result": "no", "error": "Command exited with code 2", "success": False}
    data = rows(
        result([failed]),
        result(json.dumps({"query": "edit:a", "result": "Edited", "success": True})),
        result("plain", is_error=True),
    )
    assert results("cline", data) == [("no", "failed", 2), ("Edited", "ok", None), ("plain", "failed", None)]
    data = rows(
        cline("user", text('<user_command slash="tidy">the cart</user_command>')),
        cline("user", text("Go on"), metadata={"kind": "completion_reminder"}),
        cline("assistant", text("Done")),
        cline("user", "Two"),
        {"type": "removed", "id": "m4"},
    )
    assert read("cline", data).turns == [("/tidy the cart", "answered"), ("Two", "undone")]


def test_opencode_2_shows_an_answer_once_though_it_is_stored_as_it_grows():
    def answer(state, **more):
        content = [
            *text("Running."),
            {"type": "tool", "id": "c", "name": "shell", "state": {"input": {"command": "make"}, **state}},
        ]
        return entry("assistant", content=content, **more) | {"id": "answer", "created": 2}

    script = {"status": "completed", "input": {"code": "await tools.mmwd.search({})"}, "content": text("recalled")}
    seen = read(
        "opencode",
        rows(
            entry("user", text="Build it"),
            entry("assistant", content=[{"type": "tool", "id": "own", "name": "execute", "state": script}]),
            answer({"status": "running"}),
            answer({"status": "error", "error": {"type": "aborted", "message": "Stopped"}}, error={"type": "aborted"}),
            entry("idle", outcome="interrupted"),
        ),
    )
    assert seen.turns == [("Build it", "interrupted")]
    assert [words for _, words in seen.said] == ["Build it", "Running.", "make", ""]


@pytest.mark.parametrize(
    ("client", "record"),
    [
        ("copilot", {"type": "session.start", "data": {"version": 2}}),
        ("copilot", {"type": "user.message", "data": {"body": "moved"}}),
        ("pi", {"type": "session", "version": 4}),
        ("pi", {"type": "message", "message": {"role": "narrator"}}),
        ("qwen", {"type": "user", "message": {"blocks": []}}),
        ("cline", cline("narrator", "words")),
        ("opencode", entry("narration", text="words")),
    ],
)
def test_a_later_version_or_a_new_form_of_conversation_is_counted_as_unknown(client, record):
    assert not CLIENTS[client].decode(to_line(record)).is_known


def test_the_mark_on_a_copy_survives_the_way_to_opencode_2_and_back():
    marked = {"metadata": {"mmwdCopy": {"said": 1}}}
    session = {"type": "session", "id": "one", "data": {"title": "Copy"}}
    message = {"type": "message", "id": "msg_1", "data": {"role": "user"}}
    part = {"type": "part", "messageID": "msg_1", "data": {"type": "text", "text": "Hello", **marked}}
    [made] = Session("one", rows(session, message, part).splitlines()).for_version_2("/", has_parent=False)["messages"]
    [back] = Session("one", rows(session, entry("user", **made)).splitlines()).for_version_1("/")["messages"]
    assert made["metadata"] == back["parts"][0]["metadata"] == marked["metadata"]


def test_a_deletion_in_a_numbered_diff_is_placed_by_the_lines_added_above_it():
    diff = "- 2 old\n+ 2 new\n+ 3 more\n  3 same\n     ...\n-10 gone\n 11 same"
    assert spans_in_numbered(diff) == [(2, 2, 1), (11, 0, 1)]
