"""No bad input stops other files or loses a good record, and status counts what could not be read."""

import os
import random
import shutil
import subprocess
import sys
import threading
import time

import pytest

from tests.rig import needs
from tests.rig.machine import eventually, fill_disk, traces
from tests.rig.transcripts import Claude, Codex, github_token, noise

DAMAGE = {
    "cut": (lambda good: good[:60] + b"\n", 1),
    "cut_and_run_on": (lambda good: good[:60], 1),
    "nul_line": (lambda good: b"\0" * 5000 + b"\n", 1),
    "nuls_before_a_record": (lambda good: b"\0" * 5000, 1),
    "deep_nesting": (lambda good: b'{"type":"user","x":' + b"[" * 100_000 + b"]" * 100_000 + b"}\n", 1),
    "not_an_object": (lambda good: b"[1]\n", 1),
    "binary": (lambda good: bytes(range(128, 256)) + b"\n", 1),
    "blank_lines": (lambda good: b"\n  \r\n", 0),
}


@pytest.mark.parametrize("client", [Claude, Codex])
def test_good_records_survive_damage_between_them(machine, client):
    sessions = {}
    for name, (damage, _) in DAMAGE.items():
        session = sessions[name] = client(machine).user(f"before{len(sessions)}")
        session.write(damage(session.said("user", "lost"))).user(f"after{len(sessions) - 1}")
    assert machine.sync()["unread"]["damaged_records"] == sum(count for _, count in DAMAGE.values())
    shim = machine.shim()
    for number, (name, session) in enumerate(sessions.items()):
        reply = shim.call("search", query=f"before{number} after{number}")
        assert all(part in reply for part in (session.id, f": before{number}", f": after{number}")), name
        assert machine.export(session.id) == session.bytes(), name


@pytest.mark.parametrize("client", [Claude, Codex])
def test_files_as_editors_save_them_read_like_clean_ones(machine, client):
    forms = [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b"  \n\n "),
        lambda data: data.replace(b"odd", rb"\ud83d \u0000"),
        lambda data: data.replace(b"odd", b"\xff\xfe"),
    ]
    for form in forms:
        session = client(machine).user("question odd").assistant("answer")
        session.path.write_bytes(form(session.bytes()))
    report = machine.sync()
    assert not any(report["unread"].values())
    assert len(machine.hits("question answer", "--limit", 50)) == 2 * len(forms)
    assert {each["project"] for each in machine.sessions().values()} == {str(machine.project())}


def test_a_torn_line_waits_for_its_end_and_its_secret_is_never_stored(machine):
    token, session = github_token(), Claude(machine).user("whole")
    second = session.said("user", f"halfway {token}")
    cut = second.index(token.encode()) + 20
    session.write(second[:cut])
    assert machine.sync()["unread"]["unfinished_lines"] == 1
    assert not machine.hits("halfway")
    session.write(second[cut:])
    assert machine.sync()["unread"]["unfinished_lines"] == 0
    assert machine.found_in("halfway") == [session.id]
    assert traces(machine.state, token[4:20]) == []


def test_a_rollout_whose_first_line_never_ends_is_counted(machine):
    session = Codex(machine).user("hello")
    whole = session.bytes()
    session.path.write_bytes(whole.replace(b"\n", b"\r"))
    assert machine.sync()["unread"]["unfinished_lines"] == 1
    session.path.write_bytes(whole)
    assert machine.sync()["unread"]["unfinished_lines"] == 0
    assert [each["text"] for each in machine.json("export", session.id)["messages"]] == ["hello"]


def test_a_200_mb_line_is_masked_and_kept_in_bounded_memory(machine):
    token, session = github_token(), Claude(machine).user("earlier")
    start, end = session.said("user", "@").split(b"@")
    piece = f"{noise(100_000) * 10} {token} ".encode()
    session.write(start)
    for _ in range(200):
        session.write(piece)
    session.write(end).user("afterwards")
    syncing = threading.Thread(target=machine.sync)
    syncing.start()
    daemon, peak = eventually(machine.daemon), 0
    while syncing.is_alive():
        for process in [daemon, *daemon.children()]:
            peak = max(peak, process.as_dict(["memory_info"])["memory_info"].rss if process.is_running() else 0)
        time.sleep(0.05)
    assert peak < session.path.stat().st_size
    assert machine.status()["unread"]["oversized_records"] == 1
    assert machine.found_in("earlier afterwards") == [session.id] * 2
    assert machine.export(session.id) == session.bytes().replace(token.encode(), b"*" * len(token))


def test_unreadable_files_are_named_and_read_once_they_can_be(machine):
    if os.geteuid() == 0:
        machine.prefix = [needs.program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    closed, good = Claude(machine).user("locked"), Claude(machine).user("fine")
    closed.path.chmod(0)
    broken = Codex(machine).path.with_name("rollout-broken.jsonl.zst")
    broken.write_bytes(b"not zstd at all")
    os.mkfifo(good.path.with_name("pipe.jsonl"))
    good.path.with_name(os.fsdecode(b"\xff.jsonl")).write_bytes(good.bytes())
    unread = machine.sync()["unread"]
    assert unread["unreadable_files"] == 3
    assert unread["files"][str(closed.path)] == "Permission denied"
    assert machine.found_in("fine") == [good.id]
    closed.path.chmod(0o600)
    assert eventually(lambda: machine.found_in("locked")) == [closed.id]
    assert machine.status()["unread"]["unreadable_files"] == 2


@pytest.mark.parametrize("size", [300_000, 6_000_000])
def test_a_full_disk_is_reported_and_nothing_is_lost(small_disk, machines, tmp_path, size):
    disk = small_disk(tmp_path / "disk", 64)
    machine = machines("laptop", MMW_AGENT_HOME=str(disk / "state"))
    session = Claude(machine).user("early")
    machine.sync()
    filler = fill_disk(disk)
    session.user(noise(size)).user("late")
    assert "disk is full" in machine.ctl("sync", code=1).stderr
    assert machine.status()["health"] == "failing"
    answer = machine.json("search", "early")
    assert (len(answer["hits"]), "disk is full" in answer["incomplete"]) == (1, True)
    filler.unlink()
    assert machine.sync()["health"] == "ok"
    assert machine.export(session.id) == session.bytes()
    assert len(machine.hits("early late")) == 2


@pytest.mark.parametrize("victim", ["terms/meta.json", "catalog.db", "terms/*.term", "terms/*.pos"])
def test_a_damaged_index_is_rebuilt_from_the_archive(machine, victim):
    session = Claude(machine).user("survivor")
    machine.sync()
    machine.ctl("stop")
    session.path.unlink()
    for path in machine.state.glob(f"index/*/{victim}"):
        path.write_bytes(b"garbage" * 1000)
    machine.sync()
    assert machine.found_in("survivor") == [session.id]


def test_an_index_that_is_newer_than_the_archive_is_rebuilt(machine, tmp_path):
    Claude(machine).user("first")
    machine.sync()
    machine.ctl("stop")
    shutil.copy(machine.state / "archive.db", tmp_path)
    lost = Claude(machine).user("second")
    machine.sync()
    machine.ctl("stop")
    lost.path.unlink()
    shutil.copy(tmp_path / "archive.db", machine.state)
    third = Claude(machine).user("third")
    machine.sync()
    assert (machine.found_in("second"), machine.found_in("third")) == ([], [third.id])


def test_kill_9_at_any_moment_loses_and_repeats_nothing(machine):
    subprocess.run(
        [sys.executable, "-m", "tests.tools.make_home", machine.home, "--mb", "25"], check=True, capture_output=True
    )
    chance, live = random.Random(1), Claude(machine)
    for number in range(12):
        daemon = subprocess.Popen(["mmwd"], env=machine.env)
        shim = eventually(machine.daemon) and machine.shim()
        for step in range(3):
            live.user(f"counted line{number}x{step}")
            shim.send(
                {
                    "jsonrpc": "2.0",
                    "id": step,
                    "method": "tools/call",
                    "params": {"name": "search", "arguments": {"query": "x"}},
                }
            )
            time.sleep(chance.uniform(0, 0.4))
        shim.process.kill()
        for process in machine.daemon().children() if number % 2 else ():
            process.kill()
        daemon.kill()
        daemon.wait()
    sources = list(machine.home.glob(".c*/**/*.jsonl"))
    assert machine.sync()["archived_bytes"] == sum(path.stat().st_size for path in sources)
    assert len(machine.hits("counted", "--limit", 100, "--project", live.cwd)) == 36
    assert machine.json("verify")["faults"] == []
    assert_terms_match_catalog(machine)


def assert_terms_match_catalog(machine):
    from mmwd.memory.index.index import Index

    machine.ctl("stop")
    index = Index(machine.state / "index")
    assert index.searcher.num_docs == index.catalog.db.value("SELECT count(*) FROM messages")


def test_health_fails_while_a_clients_latest_sessions_cannot_be_read(machine):
    Claude(machine).user("readable").write(b'{"type":"novelty"}\n' * 30)
    assert machine.sync()["health"] == "ok"
    Claude(machine).write(b'{"type":"turn-v2","text":"hello"}\n' * 30)
    status = machine.sync()
    assert (status["health"], "Claude Code" in status["problems"][0]) == ("failing", True)
    Claude(machine).user("readable again")
    assert machine.sync()["health"] == "ok"


def test_records_are_searched_and_read_up_to_900_levels_of_nesting(machine):
    sessions = [Claude(machine) for _ in range(4)]
    for number, (opening, closing, depth) in enumerate(
        [("[", "]", 520), ('{"a":', "}", 520), ("[", "]", 900), ('{"a":', "}", 900)]
    ):
        session = sessions[number].user("go").call("mcp__x", {"v": "NESTED"}, [{"v": "NESTED"}])
        nested = f'{opening * depth}"walrus{number}"{closing * depth}'
        session.path.write_bytes(session.bytes().replace(b'"NESTED"', nested.encode()))
    assert machine.sync()["unread"]["damaged_records"] == 0
    for number, session in enumerate(sessions):
        assert set(machine.found_in(f"walrus{number}")) == {session.id}
        assert machine.ctl("show", session.id, "--json").stdout.count(f"walrus{number}") >= 2
