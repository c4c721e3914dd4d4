"""Cursor's agent transcripts, as JSON lines or older plain text. They have no ids, times, folder or results."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mmwd.clients.base import head_of, is_folder
from mmwd.clients.chats import ChatLine, ToolUse, heading, parsed, texts_under, whole_lines
from mmwd.clients.editors.cursor_bubbles import named_call
from mmwd.clients.work.records import fields, objects, string

_PATHS = frozenset({"path", "file_path", "target_directory", "working_directory"})
_SPEAKER = re.compile(r"^(user|assistant):[ \t]*\n", re.MULTILINE)
_BLOCK = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?(.*)((?:\n(?:[ \t].*|(?=\n)))*)", re.MULTILINE)
_ARGUMENT = re.compile(r"^ {1,2}(\w+)[:=] ?", re.MULTILINE)
_SILENT_TYPES = ("turn_ended", "metadata")
_MAX_FOLDERS_LISTED = 200


def slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def _prompt(text: str) -> str:
    """The editor puts what it has attached around the person's words."""
    _, opening, rest = text.partition("<user_query>")
    return (rest.rpartition("</user_query>")[0] or rest if opening else text).strip()


def _of_record(record: dict[str, Any]) -> Iterator[ChatLine]:
    content, role = fields(record.get("message")).get("content"), record.get("role")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)
    if record.get("type") in _SILENT_TYPES:
        if record.get("status") == "aborted":
            yield ChatLine("assistant", "", mark="interrupted")
        elif record.get("status") == "error":
            yield ChatLine("assistant", "", mark="api_error", error=string(record.get("error")))
    elif role not in ("user", "assistant") or not isinstance(content, str | list):
        yield ChatLine("unknown", "")
    elif role == "user":
        if text := _prompt("\n".join(string(each.get("text")) for each in blocks)):
            yield ChatLine("user", "", text=text, images=sum(each.get("type") == "image" for each in blocks))
    else:
        for block in blocks:
            if block.get("type") == "tool_use":
                yield ChatLine("assistant", "", tool=named_call(string(block.get("name")), block.get("input")))
            elif block.get("type") not in ("text", "thinking", "redacted_thinking"):
                yield ChatLine("unknown", "")
            elif (text := string(block.get("text")).removesuffix("[REDACTED]").strip()) or block.get("thinking"):
                yield ChatLine("assistant", "", text=text, thinking=string(block.get("thinking")))


def _of_json(data: bytes) -> Iterator[ChatLine]:
    for line in whole_lines(data):
        yield from _of_record(fields(parsed(line)))


def _of_answer(answer: str) -> Iterator[ChatLine]:
    pieces = _BLOCK.split(answer)
    for at in range(0, len(pieces), 4):
        if text := pieces[at].strip():
            yield ChatLine("assistant", "", text=text)
        match pieces[at + 1 : at + 4]:
            case ["Thinking", first, rest]:
                yield ChatLine("assistant", "", thinking=f"{first}{rest}".strip())
            case ["Tool call", name, rest]:
                parts = _ARGUMENT.split(rest)
                arguments = dict(zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))
                yield ChatLine("assistant", "", tool=ToolUse(name.strip(), arguments or rest.strip()))


def _of_text(text: str) -> Iterator[ChatLine]:
    before, *pieces = _SPEAKER.split(text)
    if before.strip() not in ("", "user:"):
        yield ChatLine("unknown", "")
    for speaker, said in zip(pieces[::2], pieces[1::2], strict=True):
        yield from [ChatLine("user", "", text=_prompt(said))] if speaker == "user" else _of_answer(said)


def _on_disk(name: str) -> list[str]:
    """The folders here whose slug this is. It can stand for several, since it keeps only letters and digits."""
    found, waiting = [], ["/"]
    for _ in range(_MAX_FOLDERS_LISTED):
        if not waiting:
            break
        with suppress(OSError), os.scandir(above := waiting.pop()) as entries:
            for entry in entries:
                own = slug(entry.path)
                if f"{name}-".startswith(f"{own}-") and entry.is_dir():
                    found += [entry.path] if own == name and own != slug(above) else []
                    waiting += [entry.path] if own != name else []
    return sorted(found)


def _folders(project: Path, lines: list[ChatLine]) -> list[str]:
    if is_folder(trusted := string(fields(parsed(head_of(project / ".workspace-trusted"))).get("workspacePath"))):
        return [trusted]
    for path in filter(is_folder, texts_under([line.tool.arguments for line in lines if line.tool], _PATHS)):
        if slug(path).startswith(project.name):
            for folder in map(str, (*reversed(Path(path).parents), path)):
                if slug(folder) == project.name:
                    return [folder]
    return _on_disk(project.name)


def read_transcript(file: Path, data: bytes) -> list[ChatLine]:
    """A row is named by all that leads up to it, so a transcript that is cut back and goes on is followed rightly."""
    is_text = file.suffix.lower() == ".txt"
    lines = list(_of_text(data.decode("utf-8-sig", "replace").replace("\r\n", "\n")) if is_text else _of_json(data))
    chain = zlib.crc32(os.fsencode(file.stem))
    for number, line in enumerate(lines):
        chain = zlib.crc32(line.text.encode(errors="replace"), chain) if line.type == "user" else chain
        line.id = f"{number}-{chain:08x}"
        if line.tool:  # Or no edit would count as a change.
            line.tool.outcome = "ok"
    project = next((above.parent for above in file.parents if above.name == "agent-transcripts"), None)
    parent = file.parent.parent.name if file.parent.name == "subagents" else ""
    return [*heading("cursor", file.stem, 0, "", _folders(project, lines) if project else [], parent), *lines]
