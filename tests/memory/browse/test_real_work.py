"""The model of the work, on public transcripts of many versions and on sessions of today's clients."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from mmwd.clients.work.messages import Call, Prompt
from mmwd.daemon.storage import open_store
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work import usage
from mmwd.memory.browse.work.blame import Target, blame
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.browse.work.versions import versions_of
from mmwd.memory.index import extraction
from mmwd.memory.memory import Memory
from mmwd.memory.store.device.cursors import Cursors
from mmwd.paths import StateFolder
from tests.memory.browse import naive
from tests.rig import needs
from tests.rig.machine import Machine, copy_tree

COUNTED_ONCE = {"claude": 53_009_156, "codex": 3_892_867, "gemini": 616_258}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """`memory` has an index of its own, in this process. `public` has each public transcript with its stream."""
    with Machine(tmp_path_factory.mktemp("work")) as machine:
        copy_tree(needs.shared_data("real-home"), machine.home)
        paths = [path for path in machine.home.rglob("*.json*") if not path.name.endswith(".meta.json")]
        for client in ("claude", "codex", "gemini", "opencode"):
            copy_tree(needs.shared_data(f"client-homes/{client}"), machine.home)
        machine.sync()
        machine.memory = Memory(open_store(StateFolder(machine.state)), None)
        machine.memory.catch_up()
        cursors = Cursors(machine.memory.store.db)
        machine.public = {path: cursors.get(str(path)).stream for path in paths if path.stat().st_size}
        machine.listed, machine.tools = machine.sessions(), machine.shim(MMW_SCOPE="all")
        yield machine


def about(real, start):
    [found] = [each for id, each in real.listed.items() if id.startswith(start)]
    return found


def shown(real, start):
    return real.json("show", start)["messages"]


def as_naive(message):
    if isinstance(message, Call):
        return "call", message.tool
    if isinstance(message, Prompt):
        return message.timing != "waiting" and ("prompt", naive.start(message.text))
    return message.role == "assistant" and ("answer", naive.start(message.text))


def test_the_turns_hold_every_prompt_answer_and_call_once_and_in_order(real):
    viewer, counts = Viewer(real.memory), Counter()
    for path, stream in real.public.items():
        session = viewer.session(stream.client, stream.session)
        conversation = Conversation(viewer, session, versions_of(*viewer.files_of(session), stream.name))
        steps = [step for turn in conversation.turns for step in conversation.steps_of(turn)]
        expected, _ = naive.READERS[stream.client](path)
        assert list(filter(None, (as_naive(step.message) for step in steps))) == expected, path
        counts.update(what for what, _ in expected)
    assert (len(real.public), counts) == (163, {"prompt": 317, "answer": 776, "call": 1280})


def test_reading_line_by_line_gives_what_reading_at_once_does(real, monkeypatch):
    monkeypatch.setattr(extraction, "EXTRACT_BYTES", 1)
    stepwise = Memory(real.memory.store, None)
    stepwise.catch_up()
    for table in set(stepwise.index.catalog.db.tables()) - {"progress", "states", "spent"}:
        ours, theirs = (set(each.index.catalog.db.rows(f"SELECT * FROM {table}")) for each in (stepwise, real.memory))
        assert ours == theirs, table
    assert usage.cells(stepwise, Filters()) == usage.cells(real.memory, Filters())


def test_tokens_are_counted_once(real):
    rows = real.json("stats", "--by", "client", "--until", "2026-12-31")["rows"]
    assert {row["key"]: row["tokens"] for row in rows} == pytest.approx(COUNTED_ONCE, rel=0.005)
    totals = {by: real.json("stats", "--by", by) for by in ("day", "project", "model", "device")}
    [total] = {sum(row["tokens"] for row in each["rows"]) for each in totals.values()}
    assert total == totals["day"]["total"]["tokens"] > sum(COUNTED_ONCE.values())
    scripted = {
        row["key"]: row["tokens"] for row in real.json("stats", "--by", "client", "--since", "2027-01-01")["rows"]
    }
    assert scripted == {"claude": 110 * 13, "codex": 110 * 17 + 255_010, "gemini": 110 * 6, "opencode": 110 * 9}


def test_blame_names_the_sessions_that_changed_each_file(real):
    expected, viewer = defaultdict(set), Viewer(real.memory)
    for path, stream in real.public.items():
        for file in naive.READERS[stream.client](path)[1]:
            expected[file].add(stream.session)
    found = {file: {each.session for each in blame(viewer, Target(file)).changes} for file in expected}
    assert len(expected) == 79
    for file, sessions in found.items():  # A relative path is the end of any.
        assert sessions == {
            each for other in expected if f"/{other}".endswith(f"/{file}") for each in expected[other]
        }, file


def test_every_outline_is_one_call_with_all_its_turns(real):
    for session, listed in real.listed.items():
        answer = real.tools.call("outline", id=session)
        assert (len(answer) <= 8000, "start=" in answer) == (True, False), session
        assert len(re.findall(r"^\d+\. m", answer, re.MULTILINE)) >= listed["turns"]
    answer = real.tools.call("outline", id="031d3ab5")
    for part in ("checkout 90", "core/pkg/transcript/cwd.go x2", "456cd45 fix: support wrapped", "Irrlicht/pull/92"):
        assert part in answer


def test_commits_and_lines_lead_to_what_was_asked(real):
    [commit] = real.json("blame", "afc3203")["changes"]
    assert (commit["session"][:8], commit["prompt"][:15]) == ("031d3ab5", "fix Code Review")
    [by_agent] = real.json("blame", "5ea305f")["changes"]
    assert (by_agent["session"][:8], bool(by_agent["agent"]), by_agent["prompt"][:9]) == ("ef958aa1", True, "OK, we're")
    clients = [each["client"] for each in real.json("blame", "/home/dev/shop/cart.py:2")["changes"]]
    assert len(clients) == 4


@pytest.mark.parametrize(
    ("session", "endings"),
    [
        ("03eb5929", ["answered", "undone", "undone", "undone", "answered", "answered", "answered"]),
        ("ca28c1ad", ["answered", "undone", "answered"]),
        ("2fd1dc28", ["refused"]),
        ("68667871", ["failed"]),
        ("bc147b0a", ["answered", "failed"]),
        ("019e3293", ["interrupted", "answered"]),
        ("09f1417b", ["interrupted", "answered"]),
        ("fe5e1c67", ["answered", "answered"]),
    ],
)
def test_each_turn_says_how_it_ended(real, session, endings):
    assert [
        "undone" if each["undone"] else each["ending"] for each in real.json("outline", session)["turns"]
    ] == endings


def test_only_a_persons_words_have_their_role(real):
    assert [each["text"] for each in shown(real, "8a525d27") if each["role"] == "user"][:1] == ["/ir:test-sub-fg"]
    assert Counter(each["role"] for each in shown(real, "fe5e1c67") if each["role"] in ("user", "agent")) == {
        "user": 2,
        "agent": 5,
    }
    assert real.json("outline", "bc147b0a")["turns"][1]["waiting"] == ["Reply with exactly the word: again"]
    assert [each["text"] for each in shown(real, "2f7a33aa") if each["role"] == "user"].count("how to test") == 1
    assert sum(each.get("images", 0) for each in shown(real, "0d3a8e6f")) == 1
    assert any("was stopped" in each["text"] for each in shown(real, "79322395") if each.get("kind") == "notice")


def test_calls_keep_their_meaning_and_their_results(real):
    early = [each for each in shown(real, "031d3ab5") if each["role"] == "tool_input"]
    assert {each["kind"] for each in early} == {"shell", "edit", "todos"}
    assert any(each["text"].startswith("git push") for each in early)
    assert "EnterPlanMode" in [each.get("tool") for each in shown(real, "218673fa")]
    for session in ("2f7a33aa", "019d6f34"):
        roles = " ".join(each["role"] for each in shown(real, session))
        assert roles.count("tool_output") == roles.count("tool_input tool_output") > 40
    assert len(real.hits('"Create a new Python file named"', "--session", "019e568a")) == 1


def test_forks_and_sub_agents_are_linked_both_ways(real):
    parent, fork, codex = about(real, "9855c958"), about(real, "fdf5050f"), about(real, "01a2d4b4")
    assert (fork["parent"], parent["forked_as"]) == (parent["session"], [fork["session"]])
    assert fork["messages"] + fork["copied"] == len(shown(real, "fdf5050f"))
    assert [each[:13] for each in (*codex["forked_as"], *codex["agent_sessions"])] == ["01a2d4b5-8c92", "01a2d4b5-6c00"]
    for session, count in (("9855c958", 1), ("01a2d4b4", 1), ("ses_d2b4b", 1), ("fe5e1c67", 5), ("ef958aa1", 6)):
        begun = {each["leads_to"] for each in shown(real, session) if "leads_to" in each}
        assert len(begun) == count, session
        assert re.search(r">> m\S+ agent", real.tools.call("read", id=min(begun), before=0, after=0))


def test_the_list_is_in_order_with_titles_and_ids_that_differ(real):
    listed = list(real.listed.values())
    assert [each["updated"] for each in listed] == sorted((each["updated"] for each in listed), reverse=True)
    assert not {"", "ls", "1", "ok", "Warmup", "/model", "/clear"} & {each["title"] for each in listed}
    assert all(sum(id.startswith(each["short_id"]) for id in real.listed) == 1 for each in listed)
    assert [each["session"][:8] for each in listed if Path(each["project"]).name == "JSSoundRecorder"] == ["7acd37a8"]
    table = real.ctl("sessions").stdout
    assert ("[headless]" in table, "--all" in table, "[headless]" in real.ctl("sessions", "--all").stdout) == (
        False,
        True,
        True,
    )


def test_dates_go_by_the_message(real):
    def on(day):
        return {each["session"][:8] for each in real.json("sessions", "--since", day, "--until", day)["sessions"]}

    assert (on("2025-07-18"), on("2025-07-17")) == (set(), {"937c6e6b"})
