"""Sessions that can go on only as a copy: a colleague's, and an editor's."""

from pathlib import Path

from tests.clients.test_editors import in_vscode
from tests.hub.team.test_colleagues import FIX, office  # noqa: F401


def test_a_colleagues_session_is_taken_over_as_a_copy_that_names_her(office):  # noqa: F811
    bob, his = office.bob, office.his
    for words in ([], ["basket", "deadlock"]):
        offered = bob.json("resume", *words, cwd=his)["sessions"]
        assert [(each["author"], each["session"]) for each in offered if each["author"]] == [("ann", office.fixed.id)]
    made = bob.json("resume", office.fixed.id[:13], cwd=his)
    assert (made["client"], made["copy_of"], made["folder"], made["remarks"][1:]) == (
        "claude",
        office.fixed.id,
        str(his),
        [],
    )
    text = Path(made["files"][0]).read_text()
    for words in (
        "[ann, a colleague,",
        "| Why does the checkout deadlock?",
        FIX,
        f"ann's Claude Code session {office.fixed.id}",
    ):
        assert words in text
    assert {(hit["author"], hit["session"]) for hit in bob.json("search", "opposite", cwd=his)["hits"]} == {
        ("ann", office.fixed.id)
    }
    assert "no session" in bob.ctl("restore", office.held.id, cwd=his, code=1).stderr


def test_an_editors_chat_goes_on_in_a_client_that_has_a_writer(machine):
    chat = in_vscode(machine, machine.project())
    assert "--in" in machine.ctl("restore", chat.id, code=2).stderr
    text = Path(machine.json("restore", chat.id, "--in", "codex")["files"][0]).read_text()
    assert all(words in text for words in ("exit code 2] make test", "93 seconds", "- cache.ini (edited)"))
