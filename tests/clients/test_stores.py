"""OpenCode across its upgrade, and Cline's documents, captured by one daemon."""

import json
from pathlib import Path

import pytest

from tests.clients.sample import SAMPLES, SECRET, install_sample
from tests.rig.machine import Machine, traces
from tests.rig.transcripts import OpenCode

VERSION_2 = """
CREATE TABLE IF NOT EXISTS session_v2 (id TEXT PRIMARY KEY, directory, title, share_url, time_created, time_updated);
CREATE TABLE IF NOT EXISTS session_message (id PRIMARY KEY, session_id, type, seq, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS session_part (message_id, ordinal, time_updated, data);
"""


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("stores")) as machine:
        yield machine


def add(session, kind, id=None, when=None, **data):
    id, when = id or f"msg_{session.now()}_{session.db.total_changes}", when or session.now() + 1
    values = id, session.id, kind, session.db.total_changes, when, when, json.dumps(data)
    session.run("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?, ?)", *values)
    return id


def upgrade(session):
    """As OpenCode 2 does it: the old rows stay."""
    session.db.executescript(VERSION_2)
    copy = "SELECT id, directory, title, 'signinword', time_created, time_updated FROM session WHERE id = ?"
    session.run(f"INSERT INTO session_v2 {copy}", session.id)
    sql = "SELECT m.id, time_created, m.data, p.data FROM message m JOIN part p ON message_id = m.id"
    sql += " WHERE m.session_id = ?"
    for id, when, message, part in session.db.execute(sql, [session.id]).fetchall():
        add(session, json.loads(message)["role"], id, when, text=json.loads(part)["text"], content=[json.loads(part)])
    return session


def shown(machine, id):
    return [each["text"] for each in machine.json("show", id)["messages"]]


def restored(machine, id):
    done = machine.json("restore", id, "--cwd", machine.project())
    return [json.loads(Path(each).read_text()) for each in done["files"]], done["command"]


def test_an_upgraded_session_is_kept_once_goes_on_and_is_restored_for_either_version(laptop):
    session = OpenCode(laptop).user("heron").assistant("ibis")
    laptop.sync()
    before = laptop.export(session.id)
    add(upgrade(session), "user", text=f"narwhal {SECRET}")
    answer = add(session, "assistant", content=[], time={"created": 1})
    session.run("INSERT INTO session_part VALUES (?, 0, 1, ?)", answer, json.dumps({"type": "text", "text": "otter"}))
    laptop.sync()
    assert b"otter" not in laptop.export(session.id)  # It is still being written.
    sql = "UPDATE session_message SET data = json_set(data, '$.time.completed', 2), time_updated = 2 WHERE id = ?"
    session.run("UPDATE session_part SET time_updated = ?", session.now() + 5).run(sql, answer)
    laptop.sync()
    said = ["heron", "ibis", f"narwhal {'*' * len(SECRET)}", "otter"]
    assert (shown(laptop, session.id), laptop.export(session.id).count(b"heron")) == (said, before.count(b"heron"))
    assert traces(laptop.state, "signinword") == []

    for table, column in (("session_message", "session_id"), ("session_v2", "id"), ("event_sequence", "aggregate_id")):
        session.db.execute(f"DELETE FROM {table} WHERE {column} = ?", [session.id])
    (second, first), command = restored(laptop, session.id)
    assert [each.get("text") or each["content"][0]["text"] for each in second["messages"]] == said
    assert [each["parts"][0]["text"] for each in first["messages"]] == said
    assert command.index("opencode session import") < command.index("|| opencode import")


def test_the_upgrades_own_notes_add_nothing_to_a_session(laptop):
    session = OpenCode(laptop).user("Before the upgrade")
    laptop.sync()
    before, [(when,)] = laptop.export(session.id), session.db.execute("SELECT max(time_created) FROM message")
    add(upgrade(session), "system", when=when, text="The available tools have changed.")
    laptop.sync()
    assert laptop.export(session.id) == before


def test_a_turn_from_before_the_upgrade_that_is_reverted_after_it_is_undone(laptop):
    session = upgrade(OpenCode(laptop).user("Keep this one").assistant("Kept").user("Drop this one"))
    session.run("DELETE FROM session_message WHERE data LIKE '%Drop this%'")
    add(session, "user", text="Another way")
    laptop.sync()
    assert [each["undone"] for each in laptop.json("outline", session.id)["turns"]] == [False, True, False]


def test_a_later_versions_table_is_reported_and_the_rest_is_read(laptop):
    session = OpenCode(laptop, path=laptop.home / ".local/share/opencode/opencode-beta.db").user("quokka")
    session.run("CREATE TABLE session_v3 (id)")
    [(path, reason)] = laptop.sync(code=None)["unread"]["files"].items()
    assert (Path(path).name, "Upgrade mmwd" in reason, laptop.found_in("quokka")) == ("session_v3", True, [session.id])
    assert path in laptop.ctl("doctor", code=1).stdout
    session.run("DROP TABLE session_v3")
    assert laptop.sync()["unread"]["files"] == {}


def test_cline_gets_back_its_own_form_and_keeps_the_secrets_that_it_still_has(laptop):
    install_sample("cline", laptop.home / ".cline/data/sessions", laptop.project())
    [id] = (each.name for each in (SAMPLES / "cline").iterdir())
    path = laptop.home / f".cline/data/sessions/{id}/{id}.messages.json"
    document, typed = json.loads(path.read_text()), '<user_input mode="act">The password is {}</user_input>'
    document["messages"].append(
        {"id": "m9", "role": "user", "content": [{"type": "text", "text": typed.format("Hunter2xyz9")}]}
    )
    path.write_text(json.dumps(document, indent=2))
    laptop.sync()
    assert (shown(laptop, id)[-1], traces(laptop.state, "Hunter2xyz9")) == ("The password is ***********", [])
    assert restored(laptop, id)[0][0]["messages"] == document["messages"]
    path.unlink()
    (messages, manifest), _ = restored(laptop, id)
    assert (messages["messages"][-1]["content"][0]["text"], manifest["messages_path"]) == (
        typed.format("*" * 11),
        str(path),
    )


def test_claude_desktops_and_xcodes_sessions_are_found_without_a_setting(laptop):
    desktop = laptop.home / ".config/Claude/local-agent-mode-sessions/account/team"
    xcode = laptop.home / "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"
    places = {"cowork": desktop / "local_1/.claude", "xcode": xcode, "output": desktop / "local_1/outputs"}
    for id, folder in places.items():
        (folder / "projects/-shop").mkdir(parents=True)
        record = {"type": "user", "uuid": id, "cwd": "/shop", "message": {"content": f"tern {id}"}}
        (folder / f"projects/-shop/{id}.jsonl").write_text(json.dumps(record) + "\n")
    laptop.sync()
    assert sorted(laptop.found_in("tern")) == ["cowork", "xcode"]
