"""A line on which an adapter fails is counted as damaged, and costs no other line."""

import pytest

from mmwd.clients import CLIENTS
from mmwd.clients.work.actions import Edit
from mmwd.clients.work.messages import Call
from mmwd.memory.browse.views import Viewer
from mmwd.memory.browse.work.conversation import Conversation
from tests.rig.in_process import remembered
from tests.rig.transcripts import Claude


def _fails_to_decode(record):
    raise KeyError


def _cannot_be_followed(record):
    record.detail = None


def _has_no_words(record):
    record.messages[0].text = None


def _cannot_be_recorded(record):
    record.messages = [Call("1", "Edit", {"path": "a"}, Edit([None]))]


@pytest.mark.parametrize("spoil", [_fails_to_decode, _cannot_be_followed, _has_no_words, _cannot_be_recorded])
def test_the_lines_around_it_are_read(machine, monkeypatch, spoil):
    decode = CLIENTS["claude"].decode

    def faulty(line):
        record = decode(line)
        if b"odd" in line:
            spoil(record)
        return record

    monkeypatch.setattr(CLIENTS["claude"], "decode", faulty)
    written = Claude(machine, cwd="/shop").user("before").assistant("odd").assistant("after")
    memory = remembered(machine)
    conversation = Conversation.of(Viewer(memory), memory.archive.session("claude", written.id))
    assert [step.message.text for step in conversation.steps(conversation.walk())] == ["before", "after"]
    assert memory.index.catalog.unread() == (1, 0, 0)
