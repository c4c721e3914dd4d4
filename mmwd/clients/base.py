"""What mmwd needs to know about a coding client."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from mmwd.clock import from_iso
from mmwd.masking import RECALL_BEGIN

Role = Literal["user", "assistant", "thinking", "summary", "tool_input", "tool_output", "note"]

_FOLDER = re.compile(rb'cwd": ?("[^"\\\n]*(?:\\.[^"\\\n]*)*")')
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_BLANKED_RECALL = re.compile(re.escape(RECALL_BEGIN) + r"\w{8}\]\*+(?:\[[\w:-]{1,40}\])?")
_REMEMBERED_CALLS = 64


class Stream(msgspec.Struct, frozen=True, array_like=True, order=True):
    """One transcript or side file, wherever it is moved to. The main transcript has no name."""

    client: str
    session: str
    name: str = ""

    @property
    def is_json(self) -> bool:
        return not self.name or self.name.endswith((".jsonl", ".jsonl.record", ".meta.json"))

    @property
    def is_transcript(self) -> bool:
        return not self.name or self.name.endswith(".jsonl")


class Message(msgspec.Struct, gc=False, eq=False):
    role: Role
    text: str
    record: str = ""  # The client's own id.
    call: str = ""  # Pairs a tool's input with its output.
    tool: str = ""
    # Together these are equal in a message and in the copies that forks make of it.
    origin: str = ""
    variant: int = 0
    is_copy: bool = False


class Record(msgspec.Struct, gc=False):
    """One line's content, as far as it can be known without the lines before it."""

    kind: str
    when: int = 0
    messages: list[Message] = []
    is_known: bool = True
    detail: Any = None  # For the client's own `follow`.


class Outline(msgspec.Struct):
    """What the lines read so far say about a transcript. It is stored, so parsing can resume."""

    title: str = ""
    parent: str = ""
    is_agent: bool = False
    is_headless: bool = False
    opened: int = 0
    latest: int = 0
    messages: int = 0
    copies: int = 0
    damaged: int = 0
    unknown: int = 0
    oversized: int = 0
    own_calls: list[str] = []
    scratch: dict[str, Any] = {}


class Client(ABC):
    name: str
    title: str
    variable: str  # Moves the client's folder.
    default_folder: str
    trees: tuple[str, ...]  # The parts of that folder that hold sessions.
    echo_kinds: frozenset[str]  # Records that repeat text from elsewhere in the session.
    files_by_folder = False  # Whether a session's place depends on its working folder.

    @abstractmethod
    def wants(self, relative: str) -> bool:
        """Whether this path, relative to a tree, is to be kept."""

    @abstractmethod
    def identify(self, relative: str, head: bytes) -> Stream | None:
        """Name a file's stream, or give None while too little of it is written."""

    @abstractmethod
    def decode(self, line: bytes) -> Record:
        """Raises ValueError or RecursionError for a line that is not a record."""

    @abstractmethod
    def follow(self, record: Record, outline: Outline, stream: Stream) -> list[Message]:
        """Take the record into the outline, and give those of its messages that are not repeats."""

    @abstractmethod
    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        """Where the client looks for this stream when it runs in `folder`."""

    @abstractmethod
    def resume_command(self, session: str, folder: str) -> str: ...

    def neighbours(self, tree: Path, relative: str) -> Iterator[Path]:
        """Transcripts that tell in which folder a side file was made."""
        return iter(())

    def folders(self, data: bytes) -> list[str]:
        """The working folders that these lines name, in order."""
        found = []
        for quoted in dict.fromkeys(_FOLDER.findall(data)):
            try:
                folder = msgspec.json.decode(quoted)
            except ValueError:
                continue
            if folder.startswith("/") and "\0" not in folder and len(folder) < 4096:
                found.append(folder)
        return found

    def remote(self, head: bytes) -> str:
        """The git remote, if the transcript states it."""
        return ""

    def time_span(self, data: bytes) -> tuple[int, int]:
        """The first and last time in these lines; 0 if there is none."""
        first, last = _TIME.search(data), _TIME.match(data, max(0, data.rfind(b'"timestamp"')))
        if not first:
            return 0, 0
        return from_iso(first[1].decode("latin-1")), from_iso((last or first)[1].decode("latin-1"))


def flatten(value: Any) -> str:
    """The text in a tool's arguments or result, without its JSON syntax or its images."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        if value.get("type") in ("image", "input_image", "audio", "document", "encrypted_content"):
            return ""
        if isinstance(value.get("text"), str) and "type" in value:
            return flatten(value["text"])
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(flatten, value)))
    return "" if value is None or isinstance(value, bool) else str(value)


def is_own_tool(name: str) -> bool:
    return name.lower().startswith(("mcp__mmw", "mmwd__", "mmw__"))


def without_own_calls(messages: list[Message], outline: Outline) -> list[Message]:
    """Drop mmwd's own calls and answers, which would otherwise outrank what they quote."""
    kept = []
    for message in messages:
        if message.tool and is_own_tool(message.tool):
            outline.own_calls = [*outline.own_calls[-_REMEMBERED_CALLS:], message.call]
        elif not (message.call and message.call in outline.own_calls):
            if RECALL_BEGIN in message.text:
                message.text = _BLANKED_RECALL.sub("", message.text)
            if message.text and not message.text.isspace():
                kept.append(message)
    return kept
