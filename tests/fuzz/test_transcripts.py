"""No transcript, however it is damaged, may stop capture or the parser, or hide the good records in it."""

import json

import msgspec
import pytest

from mmwd.clients import CLIENTS, Stream
from mmwd.clients.work.records import Overview
from mmwd.masking import Masker
from mmwd.memory.index.parsing import Parser, messages_in, origin_of, split_lines
from mmwd.memory.index.work.recorder import Recorder
from tests.clients.sample import SAMPLED, SECRET, install_sample
from tests.fuzz.mutation import as_json, fuzz, garbled, mutated, time_limit
from tests.rig.machine import Machine
from tests.rig.transcripts import Claude, Codex, Gemini, OpenCode

# Keys that the parsers read and the samples lack.
KEYS = "source subagent_history_start_ordinal ordinal summary messages changes attachment error turn_id".split()
KEYS += "cwd directories repository_url $set $patch parentID title outputPath".split()
KEYS += "usage tokens info history_base num_turns parentUuid toolUseResult origin revert $rewindTo metadata".split()


@pytest.fixture(scope="module")
def archived(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("fuzz")) as machine:
        for name, client in SAMPLED.items():
            install_sample(name, machine.home / client.default_folder, machine.project())
        machine.sync()
        return {about["client"]: machine.export(session) for session, about in machine.sessions().items()}


def damaged(data, chance):
    records = [json.loads(line) for line in data.replace(b"*" * len(SECRET), SECRET.encode()).splitlines()]
    records = mutated(mutated(records + chance.sample(records, 2), chance, KEYS), chance, KEYS)
    data = b"".join(as_json(record) + b"\n" for record in records)
    for _ in range(chance.randrange(3)):
        data = garbled(data, chance)
    return data + b"\n"


def masked(data):
    masker = Masker(is_json=True)
    return masker.feed(data) + masker.finish()


def read(client, data):
    """Stores every state after every line, as the indexer may."""
    stream, overview, states, number = Stream(client, "session"), Overview(), (b"", b""), 0
    for line in split_lines([data], 0):
        overview = msgspec.msgpack.decode(msgspec.msgpack.encode(overview), type=Overview)
        parser, recorder = Parser(stream, overview, states[0]), Recorder(1, overview, states[1], "/project")
        for parsed in parser.parse([line]):
            for record in parsed.records:
                recorder.enter(record)
            for part, when, message in map(msgspec.structs.astuple, parsed.messages):
                recorder.add(number := number + 1, when, message)
                assert message.text.encode() == messages_in(stream, line.data)[part].text.encode()
                assert max(when, abs(origin_of(message) ^ message.variant)) < 2**63
                yield message.text
            for record in parsed.records:
                recorder.leave(record, record.when)
        states = parser.state(), recorder.finish()[1]
    CLIENTS[client].folders(data)
    CLIENTS[client].time_span(data)


@pytest.mark.parametrize("client", SAMPLED)
def test_the_lines_after_any_damage_are_still_masked_and_read(archived, client):
    intact = archived[client].replace(b"93 seconds", b"94 seconds").replace(b"*" * len(SECRET), SECRET.encode())
    intact = intact.replace(b'"uuid":"u', b'"uuid":"v')  # Rows that are written again count once.

    def check(chance):
        before = damaged(archived[client], chance)
        data = masked(before + intact)
        assert (len(data), SECRET.encode() in data[len(before) :]) == (len(before + intact), False)
        assert "It lasts 94 seconds." in list(read(client, data))

    fuzz(check, 150)


@pytest.mark.parametrize("client", SAMPLED)
@pytest.mark.parametrize(
    ("start", "piece"),
    [
        ("<", "a_"),
        ("<command-name>", "<command-args>"),
        ("", "<hook_context>"),
        ('",', '"directories":['),
        ("", "<!--"),
        ("<channel>", "<channel "),
    ],
)
def test_text_that_looks_like_markup_is_read_in_linear_time(archived, client, start, piece):
    data = archived[client].replace(b"Why does", (start + piece * 500_000).encode(), 1)
    with time_limit():
        assert "It lasts 93 seconds." in list(read(client, data))


def damage_rows(session, chance):
    """SQLite lets any column hold any type."""
    session.part("assistant", type="tool", tool="bash", callID="c", state={"input": {}, "output": "x", "time": {}})
    table, owner = chance.choice([("session", "id"), ("message", "session_id"), ("part", "session_id")])
    cursor = session.db.execute(f"SELECT rowid, * FROM {table} WHERE {owner} = ?", [session.id])
    number, *row = cursor.fetchone()
    for (column, *_), value in zip(cursor.description[1:], row, strict=True):
        if column == "data":
            value = as_json(mutated(json.loads(value), chance, KEYS)).decode()
        if column not in ("id", "session_id") and chance.random() < 0.3:
            value = chance.choice([None, b"\xff", -1, 2**63 - 1, 0.5, "", "\0", "[" * 5000])
        session.db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", [value, number])


def test_damaged_sessions_are_captured_synced_and_shown(archived, machines, strict_hub):
    laptop, words = machines("laptop"), []

    def write(chance):
        kind, client = chance.choice([(Claude, "claude"), (Codex, "codex"), (Gemini, "gemini"), (OpenCode, "")])
        session = kind(laptop)
        if client:
            session.write(damaged(archived[client], chance))
        else:
            damage_rows(session, chance)
        words.append(f"good{len(words)}x")
        session.user(f"pelicans {words[-1]}")

    fuzz(write, 40)
    Codex(laptop).path.write_bytes(b'{"type":"session_meta","repository_url":"https://host/a\0b"}\n')
    status = laptop.join(strict_hub, key=strict_hub.add_key("transcripts"))
    assert (set(status["unread"]["files"].values()), status["parked"], status["backlog"]["upload_bytes"]) == (
        set(),
        {},
        0,
    )
    shim = laptop.shim(MMW_SCOPE="all")
    for word in words:
        assert f"pelicans {word}" in shim.call("search", query=word, limit=1)
    for session in laptop.sessions():
        shim.call("read", id=session)
        shim.call("outline", id=session)
