"""However an editor's store or an export is damaged, it is read or refused with a reason."""

import json
from contextlib import closing, suppress
from io import BytesIO
from types import SimpleNamespace

import pytest

from mmwd.clients import CLIENTS
from mmwd.clients.exports import Part, conversations_in
from mmwd.clients.rows import to_line
from mmwd.clients.work.records import fields
from mmwd.errors import MmwdError
from tests.clients.test_editors import in_cursor, in_vscode
from tests.fuzz.mutation import as_json, fuzz, mutated, sometimes_garbled
from tests.fuzz.test_transcripts import read
from tests.rig.editors import CursorStore, CursorTranscript, chatgpt, claude_ai

KEYS = (
    "conversation capabilities subagentInfo workspaceIdentifier workspaceUris errorDetails images error status".split()
)
KEYS += "i k v kind inlineReference resultDetails variableData children node thoughts parts attachments parent".split()


def messages_of(client, table):
    """Twice over, as if every row had been written again, and then removed."""
    lines = []
    for session in (each.session for each in table.sessions()):
        names = list(table.versions(session))
        lines += [row.record for name in names if (row := table.row(session, name, is_update=False))] * 2
        lines += map(table.removal, names)
        table.folders(session)
    return list(read(client, b"".join(map(to_line, lines))))


def read_file(client, path):
    with suppress(MmwdError), CLIENTS[client].open_table(str(path)) as table:
        return messages_of(client, table)
    return []


def test_cursors_database(tmp_path):
    with closing(CursorStore(tmp_path)) as store:
        in_cursor(SimpleNamespace(cursor=store), tmp_path)
        assert "It lasts 93 seconds." in read_file("cursor", store.path)
        rows = {
            key: json.loads(value) for key, value in store.db.execute("SELECT * FROM cursorDiskKV WHERE value != ''")
        }

        def check(chance):
            damaged = {key: sometimes_garbled(as_json(mutated(row, chance, KEYS)), chance) for key, row in rows.items()}
            store.db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", damaged.items())
            read_file("cursor", store.path)

        fuzz(check, 100)


@pytest.mark.parametrize("client", ["cursor", "vscode"])
def test_a_file_of_lines(tmp_path, client):
    transcript = CursorTranscript(tmp_path, tmp_path).user("Why?").assistant("Because.", ("Read", {"path": "/a/b"}))
    path = (transcript if client == "cursor" else in_vscode(SimpleNamespace(home=tmp_path), tmp_path)).path
    assert len(read_file(client, path)) >= 3
    records = list(map(json.loads, path.read_text().splitlines()))

    def check(chance):
        damaged = mutated(mutated(records, chance, KEYS), chance, KEYS)
        path.write_bytes(sometimes_garbled(b"".join(as_json(each) + b"\n" for each in damaged), chance))
        read_file(client, path)

    fuzz(check, 150)


@pytest.mark.parametrize("client", ["chatgpt", "claudeai"])
def test_an_export(client):
    call = {"author": {"role": "assistant"}, "recipient": "python", "content": {"content_type": "code", "text": "1"}}
    output = {"author": {"role": "tool"}, "content": {"content_type": "execution_output", "text": "1"}}
    blocks = [{"type": "tool_use", "name": "a", "input": {"b": 1}}, {"type": "tool_result", "content": [{"text": "c"}]}]
    sample = [chatgpt("a", "Why?", call, output, "So."), claude_ai("b", "Why?", {"content": blocks}, "And?", "So.")]

    def read_export(data):
        with suppress(MmwdError):
            for value, _ in conversations_in(Part("", 0, lambda: BytesIO(data))):
                if conversation := CLIENTS[client].read(fields(value)):
                    yield from messages_of(client, conversation.chat)

    assert "So." in read_export(as_json(sample))
    fuzz(lambda chance: list(read_export(sometimes_garbled(as_json(mutated(sample, chance, KEYS)), chance))), 150)
