"""Cursor's and VS Code's chats, through one daemon that is linked to a hub."""

import json
import os
import threading
from contextlib import closing
from pathlib import Path

import pytest

from mmwd.clients import CLIENTS
from tests.rig.editors import PLANTED, CursorChat, CursorStore, CursorTranscript, VsCodeChat, invocation, request
from tests.rig.hub import Hub
from tests.rig.machine import Machine, eventually, traces
from tests.rig.transcripts import github_token

SECRET = github_token()
ASKED = f"Why does the walrus cache expire? Почему? The key is {SECRET}"


def in_cursor(machine, folder):
    chat = CursorChat(machine.cursor, folder, name="Cache").user(ASKED).assistant("", thinking={"text": "Ponder."})
    chat.tool("run_terminal_command_v2", {"command": "make test"}, {"output": "1 failed", "exitCodeV2": 2}, rawArgs="")
    chat.tool("search_replace", {"file_path": "cache.ini", "old_string": "9", "new_string": "93"}, {})
    chat.tool("write", {"file_path": "no.txt", "contents": "x"}, {"rejected": True})
    chat.tool("mcp-user-mmwd-search", {"query": "ownquestion"}, {"result": "ownanswer"})
    return chat.assistant("It lasts 93 seconds.", tokenCount={"inputTokens": 100, "outputTokens": 10})


def in_vscode(machine, folder):
    calls = [
        ("run_in_terminal", {"command": "make test"}, "1 failed"),
        ("replace_string_in_file", {"filePath": f"{folder}/cache.ini", "oldString": "9", "newString": "93"}, ""),
        ("create_file", {"filePath": f"{folder}/no.txt", "content": "x"}, ""),
        ("mcp_mmwd_search", {"query": "ownquestion"}, "ownanswer"),
    ]
    shown = [
        {"kind": "thinking", "value": "Ponder."},
        invocation("run_in_terminal", commandLine={"original": "make test"}, terminalCommandState={"exitCode": 2}),
        invocation("copilot_replaceString"),
        {"kind": "textEditGroup", "uri": {"path": f"{folder}/cache.ini"}, "edits": [[{"text": "93"}]]},
        invocation("copilot_createFile") | {"isConfirmed": {"type": 0}},
        invocation("mcp_mmwd_search"),
        "It lasts ",
        "93 seconds.",
    ]
    return VsCodeChat(machine.home, folder, customTitle="Cache").ask(request(ASKED, *shown, calls=calls))


WRITERS = {"cursor": in_cursor, "vscode": in_vscode}
each_editor = pytest.mark.parametrize("editor", WRITERS)


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editors")
    with (
        Hub(folder / "hub", "") as hub,
        Machine(folder / "laptop") as machine,
        closing(CursorStore(machine.home)) as store,
    ):
        machine.cursor, machine.hub = store, hub.start()
        machine.chats = {name: write(machine, machine.project(name)) for name, write in WRITERS.items()}
        machine.login(hub)
        machine.consented = machine.consent()
        machine.report = machine.sync()
        machine.agent = machine.shim(MMW_SCOPE="all").initialize()
        yield machine


def said(machine, chat, roles=("user", "assistant")):
    return [each["text"] for each in machine.json("show", chat.id)["messages"] if each["role"] in roles]


def finds(machine, word):
    return word in machine.agent.call("search", query=word).partition("\n")[2]


def test_no_credential_draft_or_secret_is_kept_here_or_at_the_hub(laptop):
    assert ("Cursor" in laptop.consented, "VS Code" in laptop.consented) == (True, True)
    assert not any(laptop.report["unread"].values())
    for folder in (laptop.state, laptop.hub.data):
        assert traces(folder, "walrus")
        assert traces(folder, PLANTED) == traces(folder, SECRET[4:]) == []
    assert laptop.hits("ownquestion ownanswer") == []


@each_editor
def test_a_chat_fills_the_model_of_the_work(laptop, editor):
    chat = laptop.chats[editor]
    spoken = said(laptop, chat, ("user", "thinking", "assistant"))
    assert spoken == [ASKED.replace(SECRET, "*" * len(SECRET)), "Ponder.", "It lasts 93 seconds."]
    assert said(laptop, chat, ("tool_input", "tool_output"))[:2] == ["make test", "1 failed"]
    outline = laptop.ctl("outline", chat.id).stdout
    assert ("Cache" in outline, "cache.ini" in outline, "no.txt" in outline) == (True, True, False)
    [used] = laptop.json("stats", "--by", "model", "--project", laptop.project(editor))["rows"]
    assert (used["key"], used["tokens"]) == ("gpt-5", 110)
    here = laptop.shim(laptop.project(editor)).initialize().call("search", query="walrus")
    assert [name for name, each in laptop.chats.items() if each.id[:8] in here] == [editor]


def test_cursor_is_followed_as_it_streams_and_goes_back(laptop):
    chat = CursorChat(laptop.cursor, laptop.project("live"), status="generating").user("First heron")
    chat.assistant(f"The ocelot is {SECRET[:20]}")
    assert (finds(laptop, "ocelot"), traces(laptop.state, SECRET[4:20])) == (True, [])
    chat.write(chat.bubbles[-1], 2, text="The ocelot is done.")
    chat.save(status="completed").user("Second lemur").assistant("Wrong way.")
    assert said(laptop, chat) == ["First heron", "The ocelot is done.", "Second lemur", "Wrong way."]
    del chat.bubbles[2:]
    chat.user("Third tapir")
    turns = laptop.json("outline", chat.id)["turns"]
    assert [each["undone"] for each in turns] == [False, True, False]
    bubble = json.dumps({"type": 1, "text": "Changed in place to okapi"})
    laptop.cursor.db.execute("UPDATE cursorDiskKV SET value = ? WHERE key LIKE ?", (bubble, f"%{chat.bubbles[-1]}"))
    assert finds(laptop, "okapi")


def test_vscode_is_followed_through_its_log_and_its_rewriting(laptop):
    running = request("First gannet", "The marmot is half", state=0)
    chat = VsCodeChat(laptop.home, laptop.project("live")).ask(running)
    laptop.sync()
    assert said(laptop, chat) == ["First gannet", "The marmot is"]
    chat.change(2, ["requests", 0, "response"], i=0, v=[{"value": "The marmot is done."}])
    chat.change(1, ["requests", 0, "modelState"], v={"value": 1})
    running.update(response=[{"value": "The marmot is done."}], modelState={"value": 1})
    chat.ask(request("Second dingo", "Wrong way."))
    eventually(lambda: traces(laptop.state, "Second dingo"))  # With nobody asking.
    chat.ask(request("Third quokka", state=2), at=1)
    before = laptop.export(chat.id)
    chat.compact()
    assert (laptop.export(chat.id), laptop.sessions()[chat.id]["branches"]) == (before, 1)
    turns = laptop.json("outline", chat.id)["turns"]
    assert [(each["undone"], each["ending"]) for each in turns] == [
        (False, "answered"),
        (True, "answered"),
        (False, "interrupted"),
    ]


def test_a_transcript_is_read_unless_the_editor_has_the_same_chat(laptop):
    folder = laptop.project("my-app.v2")
    alone = CursorTranscript(laptop.home, folder).user("Name the bison")
    alone.assistant("Named.", ("Write", {"path": "bison.txt", "contents": "Bob"}))
    both = CursorChat(laptop.cursor, folder).user("Name the koala")
    CursorTranscript(laptop.home, folder, both.id).user("Name the koala")
    laptop.sync()
    assert said(laptop, alone) == ["Name the bison", "Named."]
    assert "bison.txt" in laptop.ctl("outline", alone.id).stdout
    sessions = laptop.sessions()
    assert [(sessions[each.id]["project"], sessions[each.id]["branches"]) for each in (alone, both)] == [
        (str(folder), 1)
    ] * 2


def test_every_way_of_naming_an_excluded_folder_keeps_a_chat_out(laptop):
    folder = laptop.project("private")
    (folder / ".mmwignore").touch()
    workspace = laptop.home / "both.code-workspace"
    workspace.write_text('{// Mine\n"folders": [{"path": "work/live"}, {"name": "a]", "path": "work/private"},]}')
    older = CursorChat(laptop.cursor)
    laptop.cursor.window(folder, older)
    moved = CursorChat(laptop.cursor)
    sidebar = {"allComposers": [{"composerId": moved.id, "workspaceIdentifier": {"uri": {"path": str(folder)}}}]}
    laptop.cursor.db.execute("INSERT INTO ItemTable VALUES ('composer.composerHeaders', ?)", (json.dumps(sidebar),))
    parent = CursorChat(laptop.cursor, folder).user("narwhal")
    chats = [
        parent,
        older.user("narwhal"),
        CursorChat(laptop.cursor).user("narwhal", workspaceUris=[folder.as_uri()]),
        CursorChat(laptop.cursor, subagentInfo={"parentComposerId": parent.id}).user("narwhal"),
        CursorChat(laptop.cursor, workspaceIdentifier={"configPath": {"fsPath": str(workspace)}}).user("narwhal"),
        moved.user("narwhal"),
        CursorTranscript(laptop.home, folder).user("narwhal"),
        *(VsCodeChat(laptop.home, each, request("narwhal")) for each in (folder, workspace)),
    ]
    laptop.sync()
    assert traces(laptop.state, "narwhal") == []
    (folder / ".mmwignore").unlink()
    laptop.ctl("exclude", "--undo", folder)
    laptop.sync()
    assert [said(laptop, each, ("user", "agent")) for each in chats[:4:3] + chats[-1:]] == [["narwhal"]] * 3
    laptop.ctl("forget", "--project", folder, "--yes")
    parent.assistant("Later words")
    laptop.sync()
    assert traces(laptop.state, "narwhal") == traces(laptop.hub.data, "narwhal") == []


@each_editor
def test_an_exported_chat_is_imported_as_its_own_clients(laptop, machine, editor):
    file = machine.home / "chat.jsonl"
    file.write_bytes(laptop.export(laptop.chats[editor].id))
    machine.ctl("import", file)
    assert [(each["client"], each["project"]) for each in machine.sessions().values()] == [
        (editor, str(laptop.project(editor)))
    ]


def test_what_is_not_understood_is_reported_and_the_rest_is_read(machine):
    with closing(CursorStore(machine.home)) as store:
        CursorChat(store, _v=99).user("pelican")
        CursorChat(store).add(7).user("pelican")
        store.put("composerData:other", {"messages": ["a"]})
        store.put("bubbleId:other:a", {"type": 1, "text": "x"})
    VsCodeChat(machine.home, None, request("pelican"), version=4)
    VsCodeChat(machine.home, None, request("pelican")).change(9, ["requests"])
    unreadable = VsCodeChat(machine.home).path
    unreadable.write_text('{"turns": []}\n')
    unread = machine.sync(code=None)["unread"]
    assert (unread["unknown_records"], list(unread["files"])) == (5, [str(unreadable)])
    assert len(machine.hits("pelican")) == 4
    findings = {each["id"] for each in machine.json("doctor", code=1)["findings"]}
    assert findings >= {"format_unknown", "files_unreadable"}


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_the_editor_never_waits_and_no_file_is_left_beside_its_database(tmp_path, journal):
    store, done, counts = CursorStore(tmp_path, journal), threading.Event(), []
    chat = CursorChat(store).user("First")

    def read():
        with CLIENTS["cursor"].open_table(str(store.path)) as table:
            table.sessions()
            return len([table.row(chat.id, name, is_update=False).record for name in table.versions(chat.id)])

    def keep_reading():
        while not done.is_set():
            counts.append(read())

    (reader := threading.Thread(target=keep_reading)).start()
    try:
        for number in range(150):
            chat.assistant(f"Answer {number}")
            done.wait(0.002)
    finally:
        done.set()
        reader.join()
    store.close()
    before = store.path.read_bytes()
    assert (read(), counts == sorted(counts), len(set(counts)) > 3) == (152, True, True)
    assert (store.path.read_bytes(), os.listdir(store.path.parent)) == (before, ["state.vscdb"])


def test_an_old_database_is_imported_by_itself(laptop, tmp_path):
    with closing(CursorStore(tmp_path, "DELETE")) as store:
        calls = json.dumps({"b": {"name": "run_terminal_cmd", "rawArgs": '{"command": "ls"}', "status": "completed"}})
        inline = [{"bubbleId": "a", "type": 1, "text": "List them"}, {"bubbleId": "b", "type": 2, "text": "Here."}]
        chat = CursorChat(store, conversation=inline, capabilities=[{"data": {"bubbleDataMap": calls}}]).save(_v=None)
    assert laptop.json("import", store.path)["sessions"] == 1
    assert said(laptop, chat, ("user", "assistant", "tool_input")) == ["List them", "Here.", "ls"]


def test_a_chat_is_imported_as_the_editor_exports_it(laptop, tmp_path):
    exported = {"requests": [asked := request("Exported ibis")], "responderUsername": "GitHub Copilot"}
    (tmp_path / "chat.json").write_text(json.dumps(exported, indent=2))
    transcript = CursorTranscript(tmp_path, tmp_path).user("Exported ibis")
    for file in (tmp_path / "chat.json", transcript.path):
        assert laptop.json("import", file)["sessions"] == 1
    assert set(laptop.found_in("ibis")) == {f"chat-{asked['requestId']}", transcript.id}


@each_editor
def test_a_chat_goes_on_in_another_client(laptop, editor):
    assert "--in" in laptop.ctl("restore", laptop.chats[editor].id, code=2).stderr
    [file] = map(Path, laptop.json("restore", laptop.chats[editor].id, "--in", "claude")["files"])
    text = file.read_text()
    file.unlink()
    assert all(each in text for each in ("walrus cache", "make test", "cache.ini", "It lasts 93 seconds."))


def test_an_older_transcript_in_plain_text_is_read(tmp_path):
    file = tmp_path / "old.txt"
    text = "user:\n<user_query>\nWhy?\n</user_query>\n\nassistant:\n"
    text += "[Thinking] Ponder.\n[Tool call] Read\n  path: a.py\n[Tool result] Read\n\nBecause.\n"
    file.write_text(f"\ufeff{text}", newline="\r\n")
    with CLIENTS["cursor"].open_table(str(file)) as table:
        rows = [table.row("old", name, is_update=False).record for name in table.versions("old")]
    told = [each.get("text") or each.get("thinking") or each["tool"]["arguments"] for each in rows[1:]]
    assert told == ["Why?", "Ponder.", {"path": "a.py"}, "Because."]
