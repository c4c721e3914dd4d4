"""One writer for each client: the smallest session that it lists and resumes as its own."""

import os
import random
import re
import string
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from mmwd import __version__, clock
from mmwd.handoff.history import History

Json = dict[str, Any]

_DROPPED_BY_GEMINI = re.compile(r"[/?]|<(?:session|hook)_context>")
_EARLIER_ORIGIN = re.compile(r" ?\(from [^()]+\)\Z")
_OPENCODE_TIME_BITS = (1 << 48) - 1


class Model(NamedTuple):
    provider: str
    name: str


class Destination(NamedTuple):
    folder: str
    source_folders: list[str]  # Those on this machine in which the source worked.
    model: Model  # For a client that wants one named.


class Said(NamedTuple):
    role: str
    text: str
    when: int
    keys: Json  # Its mark.


class Written(NamedTuple):
    session: str
    records: list[Json]


def _exchanges(history: History, to: Destination) -> list[tuple[Said, Said]]:
    """They are dated just before now, so that the client lists the session first and does not delete it as old."""
    start, found = clock.now() - 2 * len(history.exchanges), list[tuple[Said, Said]]()
    for number, (prompt, answer, mark) in enumerate(history.exchanges):
        asked = Said("user", prompt, start + 2 * number, mark.as_keys([] if number else to.source_folders))
        if number == len(history.exchanges) - 1:
            answer, mark = f"{answer}\n\n{history.closing}", history.whole_mark
        found.append((asked, Said("assistant", answer, asked.when + 1, mark.as_keys([]))))
    return found


def _title(history: History) -> str:
    return f"{_EARLIER_ORIGIN.sub('', history.title)} (from {history.origin})".lstrip()


def _claude(history: History, to: Destination) -> Written:
    session, parent, records = str(uuid.uuid4()), None, []
    for said in (each for pair in _exchanges(history, to) for each in pair):
        message: Json = {"role": said.role, "content": said.text}
        if said.role == "assistant":  # Older versions need all of these.
            message |= {
                "content": [{"type": "text", "text": said.text}],
                "id": f"msg_{uuid.uuid4().hex}",
                "type": "message",
                "model": "<synthetic>",
                "stop_reason": "end_turn",
                "usage": {"input_tokens": 0, "output_tokens": 0},
            }
        about = {"parentUuid": parent, "isSidechain": False, "cwd": to.folder, "sessionId": session, "type": said.role}
        parent = str(uuid.uuid4())
        records.append({**about, "message": message, "uuid": parent, "timestamp": clock.to_iso(said.when), **said.keys})
    title = {"type": "custom-title", "customTitle": _title(history), "sessionId": session}
    return Written(session, [*records, title | history.whole_mark.as_keys([])])


def _time_ordered_id(when: int) -> str:
    noise = os.urandom(9).hex()
    return str(uuid.UUID(f"{when:012x}7{noise[:3]}8{noise[3:]}"))


def _codex_turn(session: str, asked: Said, answer: Said) -> Iterator[tuple[str, Json, Said]]:
    """The model is sent the response items, and the screen shows the events."""
    turn = {"turn_id": _time_ordered_id(asked.when)}
    yield "event_msg", {"type": "task_started", **turn}, asked._replace(keys={})
    for said, part, kind, shown in (
        (asked, "input_text", "UserMessage", "text"),
        (answer, "output_text", "AgentMessage", "Text"),
    ):
        yield (
            "response_item",
            {"type": "message", "role": said.role, "content": [{"type": part, "text": said.text}]},
            said,
        )
        item = {"type": kind, "id": _time_ordered_id(said.when), "content": [{"type": shown, "text": said.text}]}
        event = {"type": "item_completed", "thread_id": session, **turn, "item": item, "completed_at_ms": said.when}
        yield "event_msg", event, said
    yield "event_msg", {"type": "task_complete", **turn}, answer._replace(keys={})


def _codex(history: History, to: Destination) -> Written:
    exchanges = _exchanges(history, to)
    first = exchanges[0][0]
    session = _time_ordered_id(first.when)
    meta = {"id": session, "timestamp": clock.to_iso(first.when), "cwd": to.folder, "source": "cli"}
    meta |= {"originator": "mmwd", "cli_version": __version__, "history_mode": "paginated"}
    lines = [("session_meta", meta, first._replace(keys={}))]
    lines += [line for asked, answer in exchanges for line in _codex_turn(session, asked, answer)]
    return Written(
        session,
        [
            {"timestamp": clock.to_iso(said.when), "ordinal": number, "type": kind, "payload": payload, **said.keys}
            for number, (kind, payload, said) in enumerate(lines)
        ],
    )


def _gemini(history: History, to: Destination) -> Written:
    session, messages = str(uuid.uuid4()), [each for pair in _exchanges(history, to) for each in pair]
    times = {"startTime": clock.to_iso(messages[0].when), "lastUpdated": clock.to_iso(messages[-1].when)}
    records: list[Json] = [{"sessionId": session, "projectHash": "mmwd", **times, "kind": "main"}]
    for said in messages:
        is_user = said.role == "user"
        text = f"> {said.text}" if is_user and _DROPPED_BY_GEMINI.match(said.text) else said.text
        about = {"id": str(uuid.uuid4()), "timestamp": clock.to_iso(said.when), "type": "user" if is_user else "gemini"}
        records.append({**about, "content": [{"text": text}] if is_user else text, **said.keys})
    return Written(session, [*records, {"$set": {"summary": _title(history)}, **history.whole_mark.as_keys([])}])


def _opencode_id(kind: str, when: int) -> str:
    """It orders messages and parts by their ids, and sessions the other way round."""
    time = (~(when << 12) if kind == "ses" else when << 12) & _OPENCODE_TIME_BITS
    return f"{kind}_{time:012x}{''.join(random.choices(string.ascii_letters + string.digits, k=14))}"


def _opencode(history: History, to: Destination) -> Written:
    """A document to import. Its title has none of the source's words, since the session's row can carry no mark."""
    exchanges, messages = _exchanges(history, to), list[Json]()
    times = {"created": exchanges[0][0].when, "updated": exchanges[-1][1].when}
    session, model = _opencode_id("ses", times["created"]), {"providerID": to.model.provider, "modelID": to.model.name}
    for said in (each for pair in exchanges for each in pair):
        id = _opencode_id("msg", said.when)
        info: Json = {
            "id": id,
            "sessionID": session,
            "role": said.role,
            "time": {"created": said.when},
            "agent": "build",
        }
        if said.role == "user":
            info["model"] = model
        else:
            info |= model | {
                "time": {"created": said.when, "completed": said.when},
                "parentID": messages[-1]["info"]["id"],
                "mode": "build",
                "path": {"cwd": to.folder, "root": to.folder},
                "cost": 0,
                "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
                "finish": "stop",
            }
        part = {"id": _opencode_id("prt", said.when), "sessionID": session, "messageID": id}
        messages.append({"info": info, "parts": [{**part, "type": "text", "text": said.text, "metadata": said.keys}]})
    about = {"id": session, "slug": "mmwd-copy", "title": f"From {history.origin}", "version": __version__}
    return Written(session, [{"info": {**about, "directory": to.folder, "time": times}, "messages": messages}])


WRITERS: dict[str, Callable[[History, Destination], Written]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
}
