"""Make the document that a version imports, from the lines of either. What a version has no form for is left out."""

import re
from collections.abc import Iterable
from typing import Any

from mmwd import clock
from mmwd.clients.rows import to_record
from mmwd.clients.work.messages import flatten
from mmwd.clients.work.records import fields, objects, picked, string

Json = dict[str, Any]

_MASK = re.compile(r"\*{4}")
_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
_UNFINISHED = "The call was interrupted."
_OF_VERSION_2 = ("forkedFromID", "permission")  # The rules for permissions have another form there.


def _without_void_reasoning(messages: Iterable[Json], parts: str) -> None:
    """Anthropic's signature on reasoning covers all that is before it, so a mask voids it, and OpenCode then stops."""
    is_masked = False
    for message in messages:
        is_masked = is_masked or bool(_MASK.search(string(message.get("text"))))
        kept = []
        for part in objects(message.get(parts)):
            is_masked = is_masked or bool(_MASK.search(flatten(list(part.values()))))
            native = fields(part.get("metadata")) | fields(part.get("native")) | fields(part.get("state"))
            if not (is_masked and part.get("type") == "reasoning" and native.keys() & {"anthropic", "signature"}):
                kept.append(part)
        if parts in message:
            message[parts] = kept


def _marks(holders: Iterable[Json]) -> Json:
    """mmwd's own keys, by which a copy of another session is known. Version 1 has them on a part, and 2 on an entry."""
    marks = {
        key: value for each in holders for key, value in fields(each.get("metadata")).items() if key.startswith("mmwd")
    }
    return {"metadata": marks} if marks else {}


def _part_as_2(part: Json, time: Json) -> list[Json]:
    if part.get("type") in ("text", "reasoning"):
        native = {} if _marks([part]) else picked({"native": part.get("metadata")}, "native")
        return [picked(part, "type", "text") | native]
    if part.get("type") != "tool":
        return []
    old = fields(part.get("state"))
    ending: Json
    state = {"input": fields(old.get("input")), "metadata": fields(old.get("metadata"))}
    if old.get("status") == "completed":
        ending = {"status": "completed", "content": [{"type": "text", "text": string(old.get("output"))}]}
    else:
        ending = {"status": "error", "error": {"type": "tool.execution", "message": old.get("error", _UNFINISHED)}}
    return [{"type": "tool", "id": part.get("callID"), "name": part.get("tool"), "state": state | ending, "time": time}]


def _as_2(message: Json) -> list[Json]:
    if "info" not in message:
        return [message]
    info, parts = message["info"], message["parts"]
    time = {"created": fields(info.get("time")).get("created", 0)}
    entry = {"id": info["id"], "time": time} | _marks(parts)
    said = (part for part in parts if part.get("type") == "text" and not part.get("ignored"))
    text = "\n".join(string(part.get("text")) for part in said if info.get("summary") or not part.get("synthetic"))
    if info.get("role") == "user":
        inline = (part for part in parts if re.match("data:[^,]*;base64,", string(part.get("url"))))
        files = [
            {"data": part["url"].partition(",")[2], "mime": part.get("mime"), "source": {"type": "inline"}}
            for part in inline
        ]
        return [entry | {"type": "user", "text": text, "files": files}] if text or files else []
    if info.get("summary") is True:
        return (
            [entry | {"type": "compaction", "status": "completed", "reason": "auto", "summary": text}] if text else []
        )
    entry |= {"type": "assistant", "agent": info.get("agent") or "build"} | picked(info, "cost", "tokens")
    entry["model"] = {"id": info.get("modelID"), "providerID": info.get("providerID")}
    entry["content"] = [each for part in parts for each in _part_as_2(part, time)]
    return [entry | {"time": time | {"completed": fields(info.get("time")).get("completed", time["created"])}}]


def _part_as_1(part: Json, time: Json) -> Json:
    if part.get("type") != "tool":
        return picked(part, "type", "text") | {"time": time}
    new = fields(part.get("state"))
    state = {"input": fields(new.get("input")), "metadata": fields(new.get("metadata")), "time": time}
    if new.get("status") == "completed":
        output = flatten([each.get("text") for each in objects(new.get("content"))])
        ending = {"status": "completed", "title": "", "output": output}
    else:
        ending = {"status": "error", "error": fields(new.get("error")).get("message", _UNFINISHED)}
    return {"type": "tool", "callID": part.get("id"), "tool": part.get("name"), "state": state | ending}


class Session:
    """A session as its last lines leave it."""

    def __init__(self, id: str, lines: Iterable[bytes]) -> None:
        rows: dict[str, Json] = {}
        parts: dict[str, Json] = {}
        for record in map(to_record, lines):
            name = str(record.get("id"))
            if record.get("type") == "removed":
                rows.pop(name, None)
                parts.pop(name, None)
            elif fields(record.get("data")):
                (parts if record.get("type") == "part" else rows)[name] = record
        self._id, self.info = id, fields(rows.pop(id, {}).get("data"))
        self._messages: dict[str, Json] = {}
        for name, record in rows.items():
            if record.get("type") == "entry":
                time = {"time": {"created": record.get("created", 0)}}
                self._messages[name] = time | record["data"] | {"id": name, "type": record.get("role")}
            elif record.get("type") == "message":
                self._messages[name] = {"info": record["data"] | {"id": name, "sessionID": id}, "parts": []}
        for name, record in parts.items():
            if "parts" in (owner := self._messages.get(str(record.get("messageID")), {})):
                owner["parts"].append(record["data"] | {"id": name, "sessionID": id, "messageID": record["messageID"]})

    def _head(self) -> Json:
        return {"id": self._id, "time": fields(self.info.get("time")) | {"updated": clock.now()}}

    def for_version_1(self, folder: str) -> Json:
        messages, prompt = [], ""
        for each in self._messages.values():
            if message := (dict(each) if "info" in each else self._as_1(each, prompt, folder)):
                prompt = message["info"]["id"] if message["info"].get("role") == "user" else prompt
                messages.append(message)
        _without_void_reasoning(messages, "parts")
        has_entries = any("info" not in each for each in self._messages.values())
        info = {name: value for name, value in self.info.items() if not (has_entries and name in _OF_VERSION_2)}
        return {"info": {"title": ""} | info | self._head(), "messages": messages}

    def _as_1(self, entry: Json, prompt: str, folder: str) -> Json:
        model = fields(entry.get("model") or self.info.get("model"))
        named = {"providerID": model.get("providerID", ""), "modelID": model.get("id", "")}
        agent, time = entry.get("agent") or "build", picked(fields(entry.get("time")), "created", "completed")
        info = {"id": entry["id"], "sessionID": self._id, "role": entry["type"], "time": time, "agent": agent}
        if entry["type"] == "user":
            info["model"] = named
            parts = [{"type": "text", "text": string(entry.get("text"))}] + [
                {"type": "file", "mime": file.get("mime"), "url": f"data:{file.get('mime')};base64,{file['data']}"}
                for file in objects(entry.get("files"))
                if "data" in file
            ]
        elif entry["type"] == "assistant" and prompt:
            info |= named | {"parentID": prompt, "mode": agent, "path": {"cwd": folder, "root": folder}}
            info |= {"cost": 0, "tokens": _NO_TOKENS} | picked(entry, "cost", "tokens", "finish")
            span = {"start": time.get("created", 0), "end": time.get("completed", time.get("created", 0))}
            parts = [_part_as_1(part, span) for part in objects(entry.get("content"))]
        else:
            return {}
        owner = {"sessionID": self._id, "messageID": entry["id"]}
        parts = [part | _marks([entry] * (part.get("type") == "text")) for part in parts]
        ids = (f"prt_{entry['id'].removeprefix('msg_')}_{number:04}" for number in range(len(parts)))
        return {"info": info, "parts": [part | owner | {"id": id} for part, id in zip(parts, ids, strict=True)]}

    def for_version_2(self, folder: str, *, has_parent: bool) -> Json:
        """It refuses a sub-agent whose parent it does not have."""
        messages = [dict(entry) for each in self._messages.values() for entry in _as_2(each)]
        _without_void_reasoning(messages, "content")
        info = picked(self.info, "projectID", "agent", "model", "title", *["parentID"] * has_parent)
        info = {"projectID": "global", "cost": 0, "tokens": _NO_TOKENS, "location": {"directory": folder}} | info
        return {"info": info | self._head(), "messages": messages}
