"""No transcript, however it is damaged, may stop the parser: that would stop the index for all sessions."""

import json
import random

import msgspec
import pytest

from mmwd.clients import CLIENTS, Outline, Stream
from mmwd.memory.parsing import messages_in, origin_of, parse, split_lines
from tests.clients.sample import install_sample
from tests.rig.machine import Machine

ROUNDS = 500
NESTED = "[" * 900 + "]" * 900
ODD = [None, True, -1, 2**70, 1e308, "", " ", "\0", "\ud800", "9999-12-31T23:59:59Z", [], {}, [None], [[1]], "NESTED"]
BYTES = [b"\0", b"\n", b"\r", b"\xff", b'"', b"\\", b"{", b"}", b"\xef\xbb\xbf", b'{"type":', b"\\ud800"]
# Keys that the parsers read and the samples lack.
KEYS = "source subagent_history_start_ordinal ordinal summary messages changes attachment error turn_id".split()


@pytest.fixture(scope="module")
def archived(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("fuzz")) as machine:
        for name, client in CLIENTS.items():
            install_sample(name, machine.home / client.default_folder, machine.project())
        machine.sync()
        return {about["client"]: machine.export(session) for session, about in machine.sessions().items()}


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


def mutated(data, chance):
    records = [json.loads(line) for line in data.splitlines()]
    found = list(containers(records))[1:]
    for target in chance.sample(found, 4):
        key = chance.choice([*target, chance.choice(KEYS)]) if isinstance(target, dict) else 0
        target[key] = json.loads(json.dumps(chance.choice(ODD if chance.random() < 0.8 else found)))
    records += chance.sample(records, 2)
    data = "".join(json.dumps(record) + "\n" for record in records).replace('"NESTED"', NESTED).encode()
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(data))
        data = data[:at] + chance.choice(BYTES) + data[at + chance.randrange(40) :]
    return data


def read(client, data):
    """Stores the outline after every line, as the indexer may."""
    stream, outline = Stream(client, "session"), Outline()
    for line, _, messages in parse(stream, split_lines([data], 0), outline):
        msgspec.msgpack.decode(msgspec.msgpack.encode(outline), type=Outline)
        for number, when, message in messages:
            assert message.text.encode() == messages_in(stream, line.data)[number].text.encode()
            assert max(when, abs(origin_of(message) ^ message.variant)) < 2**63
            yield message.text
    CLIENTS[client].folders(data)
    CLIENTS[client].time_span(data)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_lines_after_any_damage_are_still_read(archived, client):
    chance = random.Random(client)
    intact = archived[client].replace(b"93 seconds", b"94 seconds")
    for _ in range(ROUNDS):
        assert "It lasts 94 seconds." in list(read(client, mutated(archived[client], chance) + b"\n" + intact))


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("start", "piece"), [("<", "a_"), ("<command-name>", "<command-args>"), ("", "<hook_context>")]
)
def test_text_that_looks_like_markup_is_read_in_linear_time(archived, client, start, piece):
    """In quadratic time, this would take hours."""
    data = archived[client].replace(b"Why does", (start + piece * 500_000).encode())
    assert "It lasts 93 seconds." in list(read(client, data))
