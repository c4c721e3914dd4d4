"""A reply holds the answer, and not only the places where the question's words stand."""

import re

import pytest

from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, Codex, noise

FILLER = "The report lists each folder that was looked at, in the order of the visit. " * 12
ERROR = "ImportError: cannot import name 'Ledger' from partially initialized module"
SENTENCE = "When the InvoiceBatcher wakes it drains the outbox?"


def busy(session, words):
    """Output that has a question's words more often than its answer does."""
    for number in range(12):
        session.tool(f"rg {words}", f"{words} {number}\n" * 3)
    return session


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("answers")) as machine:
        shop, infra = machine.project("shop"), machine.project("infra")
        machine.fixed = Claude(machine, shop, days_ago=9).user("Get the suite to pass")
        machine.fixed.call("Bash", {"command": "pytest -x"}, f"Exit code 2\n{noise(900)}\n{ERROR}", is_error=True)
        machine.fixed.assistant("Two files need each other. I moved the shared class to `models.py`.")
        machine.fixed.tool("cd shop\npytest -x", "8 passed").assistant("All green.")
        machine.decided = busy(Claude(machine, shop, days_ago=8).user("Look at the queue broker"), "queue broker")
        machine.decided.assistant(
            f"## Findings\n{FILLER}\n\n**Drop the broker**, because Postgres is enough.\n\n{FILLER}"
        )
        told = Claude(machine, shop, days_ago=7).user("For the thumbnails, never exceed 40 kB a picture.")
        busy(told, "thumbnails limit").assistant("The thumbnails limit is in place.")
        ran = Claude(machine, shop, days_ago=6).user("Bring the branches together")
        ran.assistant("I will merge the three research branches.").tool("git merge --no-ff ann bo cy", "Done")
        for text in ("Port it to C++ first", "Port it to C# first", "Port it to C first", "The .env has the port"):
            Codex(machine, infra, days_ago=30).user(text)
        for number in range(30):
            Codex(machine, infra, days_ago=5).user(f"env env c c {number}").assistant(
                "outbox drains InvoiceBatcher wakes"
            )
        machine.worded = Claude(machine, shop, days_ago=40).user("start")
        machine.worded.agent(machine).assistant(f"{FILLER}{SENTENCE} {FILLER}{SENTENCE[:-1]}, or not?")
        machine.twins = {each: Codex(machine, each).user("rotate the signing certificate").id for each in (shop, infra)}
        machine.sync()
        machine.client = machine.shim(machine.home, MMW_SCOPE="all").initialize()
        yield machine


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        (ERROR, "moved the shared class"),
        ("ImportError", "moved the shared class"),
        ("Why did we give up the queue broker?", "Drop the broker, because Postgres is enough."),
        ("What limit did I set for thumbnails?", "never exceed 40 kB"),
        ("How were the research branches merged?", "git merge --no-ff ann bo cy"),
    ],
)
def test_the_reply_holds_the_answer(home, query, answer):
    reply = home.client.call("search", query=query)
    assert (answer in reply, len(reply) <= 4000) == (True, True), reply
    assert any(answer in hit["text"] for hit in home.hits(query))


def test_passages_stand_under_their_sessions_title_and_date_with_ids_to_read(home):
    head, error, *rest = home.client.call("search", query=ERROR).splitlines()[2:]
    assert re.fullmatch(rf"# Get the suite to pass \| \d{{4}}-\d\d-\d\d shop claude@\S+ session {home.fixed.id}", head)
    assert re.match(r"m\d+\.\d+ tool_output failed \(exit 2\): .*ImportError", error)
    assert "pytest -x" in home.client.call("read", id=error.split()[0])
    assert re.search(r": cd shop\n pytest -x$.*Bash failed \(exit 2\): pytest -x$", "\n".join(rest), re.DOTALL | re.M)
    printed = home.ctl("search", ERROR).stdout
    assert printed.startswith("Get the suite to pass\n")
    assert (printed.count(home.fixed.id), "moved the shared class" in printed) == (1, True)


def test_keywords_find_only_the_messages_that_have_them(home):
    assert [hit["text"] for hit in home.hits("green")] == ["All green."]


def test_what_stands_around_a_match_obeys_the_filters(home):
    assert {hit["role"] for hit in home.hits(ERROR, "--role", "tool_output")} == {"tool_output"}


@pytest.mark.parametrize(("query", "text"), [("C++", "C++"), ("c#", "C#"), (".env", ".env"), ('"C++"', "C++")])
def test_a_name_with_a_sign_in_it_is_found(home, query, text):
    assert text in home.hits(query)[0]["text"]


@pytest.mark.parametrize("query", [SENTENCE, SENTENCE[5:-1]])
def test_an_exact_sentence_comes_first_wherever_it_stands(home, query):
    first = home.hits(query)[0]
    assert (first["session"], SENTENCE[:-1] in first["text"]) == (home.worded.id, True)


def test_the_command_and_the_tool_favour_the_project_that_they_run_in(home):
    for folder, session in home.twins.items():
        assert home.json("search", "signing certificate", cwd=folder)["hits"][0]["session"] == session
        reply = home.shim(folder, MMW_SCOPE="all").call("search", query="signing certificate")
        assert re.findall(r" session (\S+)", reply)[0] == session


def test_recent_and_the_brief_say_where_the_work_stands(machine):
    todos = [{"content": "Round the totals", "status": "pending"}, {"content": "Read it", "status": "completed"}]
    Claude(machine, days_ago=2).user("Tidy the imports").call(
        "Bash", {"command": "ruff check ."}, "E401", is_error=True
    ).tool("ruff check --fix .", "Fixed").assistant("Tidied.").user("thanks").assistant("You are welcome.")
    session = Claude(machine, days_ago=1).user("Move the cart to integer cents").edit("cart.py", "1.0", "100")
    session.call("TodoWrite", {"todos": todos}).assistant("Done.").user("Now run the tests")
    session.call("Bash", {"command": "pytest tests"}, "Exit code 1\nFAILED test_total\nin 2s", is_error=True)
    session.assistant("Perfect! The cart uses **cents**. Shall I round up or down?")
    machine.sync()
    for told in (machine.shim().call("recent"), machine.json("brief", cwd=machine.project())["text"]):
        assert re.findall(r"^ (\w+)[^:]*: (.*)", told, re.MULTILINE) == [
            ("goal", "Move the cart to integer cents"),
            ("last", "Now run the tests"),
            ("done", "The cart uses cents. Shall I round up or down?"),
            ("changed", "cart.py"),
            ("failed", "pytest tests (exit 1): FAILED test_total"),
            ("open", "todos (1): Round the totals; asked the user: Shall I round up or down?"),
            ("goal", "Tidy the imports"),
            ("done", "Tidied."),
        ]
