"""Public transcripts of many versions, and sessions of today's clients."""

import json
import re
import shutil

import pytest
import zstandard

from tests.rig import needs
from tests.rig.machine import Machine, copy_tree, traces

SECRETS = ("MMWD_FAKE_SECRET_0123456789abcdef", "FAKEpassw0rdFAKE")
CLAUDE, CLAUDE_FORK = "9855c958-4220-4baf-83b9-67059e1a4c08", "fdf5050f-47b5-4240-9795-04b2adcafff5"
CODEX, CODEX_AGENT = "01a2d4b4-b9eb-7e12-abef-bf7208430175", "01a2d4b5-6c00-7ba0-a5f6-6e4c4f65755a"


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """The sources are deleted, and the index rebuilt from the archive, before any test looks."""
    with Machine(tmp_path_factory.mktemp("real")) as machine:
        for name in ("real-home", "client-homes/claude", "client-homes/codex"):
            copy_tree(needs.shared_data(name), machine.home)
        shutil.rmtree(machine.home / ".gemini")
        paths = [*machine.home.glob(".claude/projects/*/*-*-*.jsonl"), *machine.home.glob(".codex/**/rollout-*")]
        machine.sources = {
            path.name.partition(".")[0][-36:]: zstandard.open(path).read()
            if path.suffix == ".zst"
            else path.read_bytes()
            for path in paths
        }
        machine.sync()
        machine.ctl("stop")
        for folder in (machine.home / ".claude", machine.home / ".codex", machine.state / "index"):
            shutil.rmtree(folder)
        machine.report = machine.sync()
        yield machine


def conversations(machine):
    said = re.compile(rb'"role": ?"assistant"|"role": ?"user", ?"content": ?"(?!<|Caveat)|"user_message"')
    return [session for session, data in machine.sources.items() if said.search(data)]


def test_every_session_is_listed_and_found_by_its_own_words(imported):
    listed, shim = imported.sessions(), imported.shim(MMW_SCOPE="all")
    assert len(conversations(imported)) > 100
    assert set(conversations(imported)) <= listed.keys()
    assert imported.report["sessions"] == len(listed)
    for session, about in listed.items():
        page = shim.call("read", id=session, before=0, after=50)
        texts = [text for text in re.findall(r"Z\n  (.+)", page) if re.search(r"\w", text)]
        queries = (" ".join(text.replace('"', " ").split()[:30]) for text in sorted(texts, key=len, reverse=True))
        day = {"since": about["started"][:10], "until": about["updated"][:10], "project": about["project"]}
        assert any(session in shim.call("search", query=query, limit=50, **day) for query in queries), session


def test_exports_equal_their_deleted_sources_but_for_masks(imported):
    for session, source in imported.sources.items():
        for secret in SECRETS:
            source = source.replace(secret.encode(), b"*" * len(secret))
        assert not source or imported.export(session) == source, session


def test_nothing_is_unread_and_no_planted_secret_is_kept(imported):
    assert not any(imported.report["unread"].values())
    assert [traces(imported.state, secret) for secret in SECRETS] == [[], []]


def test_each_message_is_one_hit_though_forks_and_events_repeat_it(imported):
    hits = imported.hits('"Почему сумма заказа неверна"', "--role", "user")
    assert sorted(hit["session"] for hit in hits) == [CODEX, CLAUDE]
    assert imported.found_in(
        '"Reply with exactly the word: two"', "--since", "2026-05-23T18:24Z", "--until", "2026-05-23T18:26Z"
    ) == ["019e5615-1ef8-7270-b988-4f52f86449a4"]


def test_forks_and_sub_agents_know_their_parents(imported):
    listed = imported.sessions()
    assert (listed[CODEX_AGENT]["parent"], listed[CODEX_AGENT]["is_agent"]) == (CODEX, True)
    assert listed["019e5615-9632-7740-b2cf-3061e4ff06e2"]["title"] == "Reply with exactly the word: three"
    assert listed[CLAUDE_FORK]["messages"] < listed[CLAUDE]["messages"]
    [hit] = imported.hits('"Only cart.py mentions total"', "--role", "assistant", "--client", "claude")
    assert (hit["agent"], hit["parent"]) == ("agent-a6082c71178dd32c6", CLAUDE)


def test_large_output_is_searched_whole_and_not_by_its_preview(imported):
    assert set(imported.found_in('"9000 9001"')) == {CLAUDE, CODEX}
    side = imported.export(CLAUDE, "--file", "tool-results/b3s101d2v.txt")
    assert side.splitlines()[-1] == b"12000"


def test_injected_text_and_own_tool_calls_are_not_indexed(imported):
    assert not imported.hits('"rounding was fixed in cart.py"', "--role", "tool")
    assert not imported.hits('"environment_context"', "--role", "user")
    assert not [each for each in imported.sessions().values() if each["title"].startswith(("<", "# AGENTS"))]


def test_the_early_codex_format_has_a_project_and_a_title(imported):
    early = imported.sessions()["031d3ab5-1e7f-4e55-8e54-10ebd73d1a8d"]
    assert early["title"].startswith("checkout 90")
    assert early["project"]


def test_real_gemini_and_opencode_sessions_are_read_whole(machine):
    for name in ("client-homes/gemini", "client-homes/opencode"):
        copy_tree(needs.shared_data(name), machine.home)
    copy_tree(needs.shared_data("real-home/.gemini"), machine.home / ".gemini")
    assert not any(machine.sync()["unread"].values())
    clients = [about["client"] for about in machine.sessions().values()]
    assert (clients.count("gemini"), clients.count("opencode")) == (len(list(machine.home.glob("**/chats/*"))), 2)
    for query in ('"Почему сумма заказа неверна"', '"9000 9001"', '"I will check the config"'):
        assert sorted(hit["client"] for hit in machine.hits(query)) == ["gemini", "opencode"]
    assert machine.hits('"rounding was fixed in cart.py"') == machine.hits('"setting up the context"') == []
    assert [traces(machine.state, secret) for secret in SECRETS] == [[], []]


def test_show_and_markdown_give_the_conversation_in_order(imported):
    shown = json.loads(imported.ctl("show", CODEX[:13], "--json").stdout)
    assert [message["role"] for message in shown["messages"][:5]] == [
        "user",
        "thinking",
        "assistant",
        "tool_input",
        "tool_output",
    ]
    assert "## Tool input shell" in imported.ctl("export", CODEX).stdout
