"""Files that grow, move, change and vanish."""

import json
import os
import shutil

import pytest
import zstandard

from tests.rig.machine import eventually, traces
from tests.rig.transcripts import Claude, Codex, github_token, line, noise


@pytest.mark.parametrize("client", [Claude, Codex])
def test_a_question_sees_every_line_written_before_it(machine, client):
    shim = machine.shim().initialize()  # No client folder exists yet.
    shim.call("search", query="nothing")
    for number in range(10):
        session = client(machine)
        with session.user("hello").path.open("ab", buffering=0) as kept_open:
            kept_open.write(session.said("user", f"marker{number}x"))
            answer = shim.call("search", query=f"marker{number}x")
        assert session.id in answer


@pytest.mark.parametrize("watcher", ["auto", "portable"])
def test_new_lines_are_taken_in_with_nobody_asking(machine, watcher):
    machine.state.mkdir()
    (machine.state / "config.toml").write_text(f'watcher = "{watcher}"')
    session = Claude(machine).user("first")
    machine.sync()
    with session.path.open("ab", buffering=0) as kept_open:
        kept_open.write(session.said("user", "unasked"))
        Claude(machine, machine.project("new")).user("newcomer")
        eventually(lambda: traces(machine.state, "unasked") and traces(machine.state, "newcomer"))


def test_an_old_session_that_is_resumed_is_seen_at_once(machine):
    sessions = [Claude(machine).user("old") for _ in range(40)]
    os.utime(sessions[0].path, (1, 1))
    machine.sync()
    assert machine.found_in("resumed") == []
    sessions[0].user("resumed")
    assert eventually(lambda: machine.found_in("resumed")) == [sessions[0].id]


def test_a_root_that_is_deleted_and_made_again_is_still_followed(machine):
    first = Claude(machine).user("before")
    machine.sync()
    shutil.rmtree(machine.home / ".claude")
    machine.status()
    second = Claude(machine).user("afterwards")
    assert eventually(lambda: machine.found_in("afterwards")) == [second.id]
    assert machine.found_in("before") == [first.id]


def test_archiving_and_compressing_make_no_new_session(machine):
    session = Codex(machine).user("wandering")
    machine.sync()
    moved = machine.home / ".codex/archived_sessions" / session.path.name
    moved.parent.mkdir()
    session.path = session.path.rename(moved)
    data = session.assistant("arrived").bytes()
    machine.sync()
    moved.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(data))
    moved.unlink()
    assert machine.sync()["archived_bytes"] == len(data)
    assert machine.found_in("wandering") == machine.found_in("arrived") == [session.id]
    assert machine.versions(session.id) == [data]


def test_a_rewrite_with_the_same_size_and_mtime_keeps_both_forms(machine):
    session = Claude(machine).user(noise(9000)).user("apples").user(noise(9000))
    machine.sync()
    old, times = session.bytes(), session.path.stat()
    with session.path.open("r+b") as file:
        file.write(old.replace(b"apples", b"quince"))
    os.utime(session.path, ns=(times.st_atime_ns, times.st_mtime_ns))
    machine.sync()
    assert machine.export(session.id) == session.bytes()
    assert machine.versions(session.id) == sorted([old, session.bytes()])
    assert machine.found_in("apples") == machine.found_in("quince") == [session.id]
    assert "another branch goes on" in machine.ctl("show", session.id).stdout


def test_a_change_in_the_middle_that_comes_with_an_append_is_found(machine):
    session = Claude(machine).user(noise(9000)).user("apples").user(noise(9000))
    machine.sync()
    machine.ctl("stop")
    session.path.write_bytes(session.bytes().replace(b"apples", b"quince") + session.said("user", "more"))
    machine.sync()
    assert machine.export(session.id) == session.bytes()
    assert len(machine.hits("more")) == 1


def test_a_shortened_file_loses_nothing(machine):
    session = Claude(machine).user("kept")
    short = session.bytes()
    whole = session.user("dropped").bytes()
    machine.sync()
    session.path.write_bytes(short)
    machine.sync()
    assert machine.versions(session.id) == [whole]
    session.user("another way")
    machine.sync()
    assert machine.versions(session.id) == sorted([whole, session.bytes()])
    assert len(machine.hits("kept")) == 1


def test_several_roots_and_links_are_each_read_once(machine, tmp_path):
    work, listed = tmp_path / "work-profile", tmp_path / "listed"
    machine.state.mkdir()
    (machine.state / "config.toml").write_bytes(f'\ufeff[Roots]\r\nClaude = ["{listed}"]\r\n'.encode())
    sessions = [Claude(machine, root=root).user("everywhere") for root in (work, listed, None)]
    (listed / "projects/loop").symlink_to(listed / "projects")
    (listed / "projects/twin").symlink_to(sessions[2].path.parent)
    machine.sync(CLAUDE_CONFIG_DIR=str(work))
    assert sorted(machine.found_in("everywhere")) == sorted(session.id for session in sessions)


def test_a_linked_file_is_followed(machine, tmp_path):
    machine.sync()
    session = Claude(machine).user("start")
    link = session.path
    session.path = link.rename(tmp_path / "elsewhere.jsonl")
    link.symlink_to(session.path)
    machine.sync()
    session.user("through")
    assert eventually(lambda: machine.found_in("through")) == [session.id]


def test_secrets_are_masked_in_every_copy_and_side_file(machine):
    token = github_token()
    session = Claude(machine).tool("cat .env", json.dumps({"out": json.dumps({"env": f"A=1\n{token}\n"})}))
    session.agent(machine).user(f"use {token}")
    (session.side / "tool-results").mkdir()
    (session.side / "tool-results/big.txt").write_text(f"sidefile\n{token}")
    assert machine.sync()["masked"] == {"github_token": 3}
    assert machine.export(session.id) == session.bytes().replace(token.encode(), b"*" * len(token))
    assert machine.found_in("sidefile") == [session.id]
    assert traces(machine.state, token[4:]) == []


def test_what_a_person_typed_is_told_from_what_was_injected(machine):
    session = Claude(machine)
    for mode, word in (("prompt", "typedlater"), ("task-notification", "notified")):
        session.write(
            session.record("attachment", attachment={"type": "queued_command", "commandMode": mode, "prompt": word})
        )
    session.write(session.said("user", "boilerplate", isMeta=True)).user(
        "<local-command-stdout>echoed</local-command-stdout>"
    )
    rollout = Codex(machine)
    rollout.write(rollout.item("user", "<environment_context>sandboxed</environment_context>")).user("yes").user("yes")
    Claude(machine).write({"type": "file-history-snapshot"})
    Claude(machine).write(b"")
    machine.sync()
    assert [hit["role"] for hit in machine.hits("typedlater notified boilerplate echoed sandboxed")] == [
        "user",
        "event",
    ]
    assert {key: each["messages"] for key, each in machine.sessions().items()} == {session.id: 1, rollout.id: 2}


def test_an_answer_of_mmwd_is_not_captured_again(machine):
    Claude(machine).user("the confidential zebra")
    machine.sync()
    answer = machine.shim().call("search", query="zebra")
    by_shell = machine.ctl("search", "zebra", CLAUDECODE="1").stdout
    assert "confidential" in answer
    assert "confidential" in by_shell
    asker = Claude(machine).tool("ask", answer, name="mcp__renamed__search").tool("mmwctl", by_shell)
    machine.sync()
    assert b"confidential" not in machine.export(asker.id)
    assert not machine.hits("recall")


def test_worktrees_and_clones_are_one_project(machine):
    main = machine.project("shop", remote=f"https://me:{github_token()}@Git.Example.com/team/shop.git")
    clone = machine.project("other-name", remote="git@git.example.com:team/shop")
    tree = machine.project("tree")
    (main / ".git/worktrees/tree").mkdir(parents=True)
    (main / ".git/worktrees/tree/commondir").write_text("../..\n")
    (tree / ".git").write_text(f"gitdir: {main}/.git/worktrees/tree\n")
    for folder in (main / "src", clone, tree):
        Claude(machine, folder).user("hello")
    Codex(machine, "/gone", git={"repository_url": "ssh://git@git.example.com:22/team/shop.git"}).user("hello")
    machine.sync()
    assert [each["project"] for each in machine.sessions().values()] == ["git.example.com/team/shop"] * 4


def test_a_new_kind_of_record_is_counted_and_kept(machine):
    session = Claude(machine).user("known").write(line({"type": "from-the-future", "x": 1}))
    assert machine.sync()["unread"]["unknown_records"] == 1
    assert machine.export(session.id) == session.bytes()
