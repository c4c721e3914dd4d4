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


class Link(NamedTuple):
    id: str
    parent: str | None
    said: Said


class Written(NamedTuple):
    session: str
    records: list[Json]


def _messages(history: History, to: Destination) -> list[Said]:
    """Prompts and answers by turns. They are dated just before now, so that the client lists the session first."""
    start, found = clock.now() - 2 * len(history.exchanges), list[Said]()
    for number, (prompt, answer, mark) in enumerate(history.exchanges):
        found.append(Said("user", prompt, start + len(found), mark.as_keys([] if number else to.source_folders)))
        if number == len(history.exchanges) - 1:
            answer, mark = f"{answer}\n\n{history.closing}", history.whole_mark
        found.append(Said("assistant", answer, start + len(found), mark.as_keys([])))
    return found


def _chained(history: History, to: Destination) -> list[Link]:
    ids = [str(uuid.uuid4()) for _ in range(2 * len(history.exchanges))]
    return list(map(Link, ids, [None, *ids], _messages(history, to)))


def _title(history: History) -> str:
    return f"{_EARLIER_ORIGIN.sub('', history.title)} (from {history.origin})".lstrip()


def _claude(history: History, to: Destination) -> Written:
    session, records = str(uuid.uuid4()), []
    for id, parent, said in _chained(history, to):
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
        records.append({**about, "message": message, "uuid": id, "timestamp": clock.to_iso(said.when), **said.keys})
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
    messages = _messages(history, to)
    first, exchanges = messages[0], zip(messages[::2], messages[1::2], strict=True)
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
    session, messages = str(uuid.uuid4()), _messages(history, to)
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
    """Rows, as its adapter keeps them. The title has none of the source's words, since it can carry no mark."""
    messages = _messages(history, to)
    session = _opencode_id("ses", messages[0].when)
    about = {"slug": "mmwd-copy", "title": f"From {history.origin}", "version": __version__, "directory": to.folder}
    rows: list[Json] = [{"type": "session", "id": session, "data": {**about, "time": {"created": messages[0].when}}}]
    model, ids = {"providerID": to.model.provider, "modelID": to.model.name}, list[str]()
    for said in messages:
        ids.append(_opencode_id("msg", said.when))
        data: Json = {"role": said.role, "time": {"created": said.when}, "agent": "build"}
        if said.role == "user":
            data["model"] = model
        else:
            data |= model | {
                "time": {"created": said.when, "completed": said.when},
                "parentID": ids[-2],
                "mode": "build",
                "path": {"cwd": to.folder, "root": to.folder},
                "cost": 0,
                "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
                "finish": "stop",
            }
        part = {"type": "text", "text": said.text, "metadata": said.keys}
        rows.append({"type": "message", "id": ids[-1], "data": data})
        rows.append({"type": "part", "id": _opencode_id("prt", said.when), "messageID": ids[-1], "data": part})
    return Written(session, rows)


def _qwen(history: History, to: Destination) -> Written:
    session, records = str(uuid.uuid4()), list[Json]()
    for id, parent, said in _chained(history, to):
        about = {"uuid": id, "parentUuid": parent, "sessionId": session, "timestamp": clock.to_iso(said.when)}
        message = {"role": "user" if said.role == "user" else "model", "parts": [{"text": said.text}]}
        records.append({**about, "type": said.role, "cwd": to.folder, "message": message, **said.keys})
    return Written(session, records)


def _pi(history: History, to: Destination) -> Written:
    chain = _chained(history, to)
    session, began = _time_ordered_id(chain[0].said.when), clock.to_iso(chain[0].said.when)
    records: list[Json] = [{"type": "session", "version": 3, "id": session, "timestamp": began, "cwd": to.folder}]
    nothing = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    usage = {**nothing, "totalTokens": 0, "cost": {**nothing, "total": 0}}
    for id, parent, said in chain:
        message: Json = {"role": said.role, "content": [{"type": "text", "text": said.text}], "timestamp": said.when}
        if said.role == "assistant":
            message |= {"api": "mmwd", "provider": "mmwd", "model": "copy", "usage": usage, "stopReason": "stop"}
        about = {"type": "message", "id": id, "parentId": parent, "timestamp": clock.to_iso(said.when)}
        records.append({**about, "message": message, **said.keys})
    return Written(session, records)


def _copilot(history: History, to: Destination) -> Written:
    chain, session, first = _chained(history, to), str(uuid.uuid4()), str(uuid.uuid4())
    began = clock.to_iso(chain[0].said.when)
    start = {"sessionId": session, "version": 1, "producer": "mmwd", "copilotVersion": __version__, "startTime": began}
    head = {"type": "session.start", "data": {**start, "context": {"cwd": to.folder}}}
    records: list[Json] = [{**head, "id": first, "timestamp": began, "parentId": None}]
    for id, parent, said in chain:
        event = {"type": f"{said.role}.message", "data": {"content": said.text, "messageId": id}, "id": id}
        records.append({**event, "timestamp": clock.to_iso(said.when), "parentId": parent or first, **said.keys})
    return Written(session, records)


WRITERS: dict[str, Callable[[History, Destination], Written]] = {
    "claude": _claude,
    "codex": _codex,
    "copilot": _copilot,
    "gemini": _gemini,
    "kilo": _opencode,
    "opencode": _opencode,
    "pi": _pi,
    "qwen": _qwen,
}
