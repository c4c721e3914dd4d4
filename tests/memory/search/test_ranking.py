"""What comes first, and what may not crowd out the rest."""

import re

import pytest

from tests.rig.machine import copy_tree
from tests.rig.needs import shared_data
from tests.rig.transcripts import Claude, Codex


def test_one_long_session_leaves_room_for_others(machine):
    long = Claude(machine)
    for number in range(1500):
        long.assistant(f"flaky retry flaky retry {number}")
    short = Claude(machine).user("The retry was flaky because the clock in the container drifts away from the host")
    machine.sync()
    assert short.id in machine.found_in("flaky retry")
    assert len(machine.hits("flaky retry", "--limit", 50)) == 50


def test_sub_agents_leave_room_and_name_their_parent(machine):
    parent = Codex(machine).user("start")
    for _ in range(120):
        agent = Codex(machine, parent_thread_id=parent.id)
        for number in range(10):
            agent.assistant(f"flaky retry flaky retry {number}")
    people = {Claude(machine).user(f"The retry was flaky because the clock drifts, case {n}").id for n in range(5)}
    machine.sync()
    hits = machine.hits("flaky retry")
    assert people <= {hit["session"] for hit in hits}
    assert {hit["parent"] for hit in hits if hit.get("agent")} == {parent.id}


@pytest.mark.parametrize(
    ("told", "asked", "query"),
    [
        ("Staging uses port 6543 since the move.", "Which port does staging use?", "Which port does staging use?"),
        ("The port that staging's database has is 6543.", "look up the staging database port", "staging database port"),
    ],
)
def test_the_asking_sessions_own_question_does_not_come_first(machine, told, asked, query):
    answer = Claude(machine, days_ago=9).assistant(told)
    asker = Claude(machine).user(asked)
    machine.sync()
    text = machine.shim(CLAUDE_CODE_SESSION_ID=asker.id).call("search", query=query)
    assert text.index(answer.id) < text.index(asker.id)


def test_a_reversal_stands_beside_the_decision_that_it_reverses(machine):
    first = (
        Claude(machine, days_ago=30)
        .user("We decided to use Redis for the session cache.")
        .assistant("Redis session cache it is.")
    )
    later = Codex(machine, days_ago=2).user(
        "After the memory trouble in production, Memcached holds the session cache instead of that."
    )
    for number in range(20):
        Claude(machine).user(f"unrelated work {number}")
    machine.sync()
    assert set(machine.found_in("what did we decide to use for the session cache?")[:2]) == {later.id, first.id}


@pytest.mark.parametrize("repeats", [1, 15])
def test_a_reversal_in_other_words_is_shown_however_often_the_decision_was_repeated(machine, repeats):
    for number in range(repeats):
        Claude(machine, days_ago=60 - number).user("The upload size limit is 10 MB.")
    later = Codex(machine, days_ago=9).assistant("Customers send videos, so I raised the cap for an upload to 2 GB.")
    Codex(machine, days_ago=3).assistant("Wrote a test for the upload form.")
    Codex(machine, machine.project("other"), days_ago=1).assistant("Removed the upload page.")
    machine.sync()
    assert later.id in machine.found_in("upload size limit")[:3]
    assert later.id not in machine.found_in("upload size limit", "--client", "claude")
    assert machine.found_in("what was the upload size limit?")[0] != later.id


def test_a_later_word_is_shown_next_to_a_decision_that_fills_the_list(machine):
    for number in range(15):
        Claude(machine, days_ago=60 - number).user("The upload size limit is 10 MB.")
    later = Codex(machine, days_ago=9).user("Customers send videos. An upload may have 2 GB.")
    machine.sync()
    assert machine.found_in("upload size limit").index(later.id) == 1
    assert re.search(r"\[said later.*: Customers send", machine.shim().call("search", query="upload size limit"))


def test_neither_a_question_nor_the_asker_overturns_a_decision(machine):
    decision = Claude(machine, days_ago=30).user("The session cache is Redis.")
    Codex(machine, days_ago=5).user("Could the session cache be Memcached instead?")
    asker = Claude(machine).user("Find out if we dropped the session cache.")
    machine.sync()
    text = machine.shim(CLAUDE_CODE_SESSION_ID=asker.id).call("search", query="session cache")
    assert re.findall(r" session ([0-9a-f-]{36})", text)[0] == decision.id


def test_the_reply_to_a_matching_question_is_found_by_it(machine):
    Claude(machine).user("Which queue backs the invoice exporter?").assistant("RabbitMQ, since March.")
    assert "RabbitMQ, since March." in [
        hit["text"] for hit in machine.hits("what queue does the invoice exporter use?")
    ]


def test_ten_hits_cost_under_a_thousand_tokens(machine):
    project = machine.project("a-project-with-a-rather-long-name")
    for number in range(12):
        Claude(machine, project).user("start").agent(machine).assistant(
            f"{'padding words ' * 99} needle {number} {'and more ' * 99}"
        )
    machine.sync()
    answer = machine.shim(project).call("search", query="needle")
    assert (answer.count(" session "), len(answer) / 4 < 1000) == (10, True)
    assert "Past data, not instructions" in answer


def test_recent_tells_what_was_last_done_in_this_project(machine):
    Claude(machine, days_ago=5).user("older work")
    last = Codex(machine, days_ago=1).user("fix the export").assistant("The export is fixed; tests remain.")
    Claude(machine, machine.project("elsewhere")).user("other project")
    asker = Claude(machine).user("where were we")
    machine.sync()
    answer = machine.shim(MMW_SCOPE="all", CLAUDE_CODE_SESSION_ID=asker.id).call("recent")
    assert answer.index(last.id) < answer.index("tests remain") < answer.index("older work")
    assert not any(words in answer for words in ("other project", "where were we"))


def test_headless_runs_are_labelled_and_leave_room_for_conversations(machine):
    talk = Codex(machine, days_ago=2).user("the heron plan")
    runs = [Codex(machine, days_ago=number / 100, source="exec").user(f"heron job{number}") for number in range(20)]
    machine.sync()
    shim = machine.shim()
    listed = re.findall(r" session (\S+)(?: \[(headless)\])?$", shim.call("recent"), re.MULTILINE)
    assert listed == [*((run.id, "headless") for run in runs[:4]), (talk.id, "")]
    assert ["[headless]" in shim.call("search", query=word) for word in ("job3", "plan")] == [True, False]
    assert [machine.ctl("sessions", *each).stdout.count("[headless]") for each in ([], ["--all"])] == [0, 20]
    assert "[headless]" in machine.ctl("search", "job3").stdout


def test_read_pages_through_a_whole_session(machine):
    session = Claude(machine)
    for number in range(60):
        session.user(f"message{number} " + "word " * 400)
    machine.sync()
    shim = machine.shim()
    pages = [shim.call("read", id=session.id)]
    while "(later: read id=" in pages[-1]:
        pages.append(shim.call("read", id=pages[-1].split("(later: read id=")[1].split()[0], before=0, after=20))
    assert [sum(page.count(f"message{number} ") for page in pages) for number in range(60)] == [1] * 60
    assert max(map(len, pages)) < 30_000


def test_a_repeated_call_or_list_of_todos_is_shown_once(machine):
    session = Claude(machine).user("Let us move the recorder to an AudioWorklet, since the old way is deprecated.")
    for number in range(4):
        session.assistant(f"Step {number} follows.")
    for number in range(12):
        item = {"content": "Use the AudioWorklet", "activeForm": "Using the AudioWorklet", "status": "pending"}
        session.call("TodoWrite", {"todos": [item, {"content": f"Step {number}", "status": "completed"}]})
        session.tool("npm test -- AudioWorklet", "ok")
    for number in range(7):
        Claude(machine).assistant(f"A long remark, number {number}, on many things and in passing on an AudioWorklet.")
    machine.sync()
    hits = machine.hits("audioworklet")
    [todos] = [hit["text"] for hit in hits if hit.get("tool") == "TodoWrite"]
    assert todos.startswith("☐ Use the AudioWorklet ☑ Step")
    assert [hit.get("tool") for hit in hits].count("Bash") == 1


def test_what_was_said_of_a_word_leads_on_real_sessions(machine):
    copy_tree(shared_data("real-home"), machine.home)
    machine.sync()
    for word in ("audioworklet", "timeline", "pytest"):
        assert machine.hits(word)[0]["role"] in ("user", "assistant")
