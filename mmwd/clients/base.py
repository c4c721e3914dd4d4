"""What mmwd needs to know about a coding client."""

import os
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from mmwd.clients.rows import Table
from mmwd.clock import from_iso
from mmwd.masking import RECALL_BEGIN

Role = Literal["user", "assistant", "thinking", "summary", "tool_input", "tool_output", "note"]
Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]  # For a number that goes into an outline, which is stored.

_FOLDER = re.compile(rb'cwd": ?("[^"\\\n]*(?:\\.[^"\\\n]*)*")')
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")  # Also as Windows writes it, for a home that WSL can read.
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_BLANKED_RECALL = re.compile(re.escape(RECALL_BEGIN) + r"\w{8}\]\*+(?:\[[\w:-]{1,40}\])?")
_TEXT_BLOCKS = ("input_text", "output_text", "summary_text")
HEAD_BYTES = 1 << 20
MEMORY_FOLDER = "memory-"  # The start of the id under which a project's memory files are kept.
_REMEMBERED_CALLS = 64
_REMEMBERED_MESSAGES = 512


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
    copied_until: int = 0  # In a fork that names its parent, the offset before which all is copied.
    own_calls: list[str] = []
    scratch: dict[str, Any] = {}


class Client(ABC):
    """Paths called `relative` are relative to one of the client's trees."""

    name: str
    title: str
    variable: str  # Moves the client's folder.
    below_variable = ""  # Where that folder then is, inside the one that the variable names.
    default_folder: str
    trees: tuple[str, ...]  # The parts of that folder that hold sessions.
    retention_setting = ""  # If it deletes sessions after 30 days, the setting that changes this.
    has_database = False  # Whether its files are SQLite databases of many sessions.
    files_by_folder = False  # Whether a session's place depends on its working folder.
    needs_parent = False  # Whether a fork cannot be resumed without its parent's file.
    # For blanking what a fork has copied from a forgotten session, so that the client can still load it:
    echo_kinds: frozenset[str] = frozenset()  # Records that repeat text from elsewhere in the session.
    setting_kinds: frozenset[str] = frozenset()  # Records that hold none of the conversation.
    structure_keys: frozenset[bytes] = frozenset()  # Keys, beyond ids and types, whose values must stay.

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        """The client's folders, if these variables move them."""
        named = environment.get(self.variable, "").strip()
        return [os.path.join(named, self.below_variable)] if named else []

    def enters(self, relative: str) -> bool:
        """Whether this folder may hold something that is wanted. Others are neither listed nor watched."""
        return True

    @abstractmethod
    def wants(self, relative: str) -> bool:
        """Whether this file is to be kept."""

    def identify(self, relative: str, head: bytes) -> Stream | None:
        """Name the stream of a file that holds no rows, or give None while too little of it is written."""
        raise NotImplementedError

    def session_in(self, records: list[Record]) -> str:
        """The session whose main transcript begins and ends with these records; empty if they do not tell."""
        return ""

    def holds_rows(self, relative: str) -> bool:
        """Whether this file is changed in place, and so is read through `open_table`."""
        return False

    def open_table(self, path: str) -> AbstractContextManager[Table]:
        raise NotImplementedError

    @abstractmethod
    def decode(self, line: bytes) -> Record:
        """Raises ValueError or RecursionError for a line that is not a record."""

    @abstractmethod
    def follow(self, record: Record, outline: Outline, stream: Stream) -> list[Message]:
        """Take the record into the outline, and give, in order, those of its messages that are not repeats."""

    @abstractmethod
    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        """Where the client looks for this stream when it runs in `folder`."""

    def owns(self, stream: Stream) -> bool:
        """Whether a side file's place is its session's own. Its name may come from any device."""
        return False

    def prepare(self, root: Path, folder: str) -> None:
        """Before a restore, make whatever else the client needs to find sessions of `folder`."""
        return

    def to_import(self, session: str, lines: Iterable[bytes]) -> bytes:
        """For a client with a database: the document from which it imports this session."""
        raise NotImplementedError

    def keepsake(self, tail: bytes) -> bytes:
        """A line to add to a restored transcript that ends so, if the client would otherwise delete it as old."""
        return b""

    def remark_on(self, file: Path, session: str) -> str:
        """What a person must do before a session in this file can be resumed."""
        return ""

    @abstractmethod
    def resume_command(self, session: str, folder: str) -> str: ...

    def command_after_restore(self, session: str, folder: str, file: str) -> str:
        return self.resume_command(session, folder)

    def folders_by_place(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        """The working folders that a file's place stands for. `candidates` help where it is only a hash."""
        return []

    def folders_nearby(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        """A guess at the working folder, for a file of a session that names none."""
        return []

    def folders(self, data: bytes) -> list[str]:
        """The working folders that these lines name, in order."""
        return quoted_folders(_FOLDER.findall(data))

    def destinations(self, data: bytes) -> list[str]:
        """The folders to which these lines say that a person moved the session."""
        return []

    def remote(self, head: bytes) -> str:
        """The git remote, if the transcript states it."""
        return ""

    def time_span(self, data: bytes) -> tuple[int, int]:
        """The first and last time in these lines; 0 if there is none."""
        first, last = _TIME.search(data), _TIME.match(data, max(0, data.rfind(b'"timestamp"')))
        if not first:
            return 0, 0
        return from_iso(first[1].decode("latin-1")), from_iso((last or first)[1].decode("latin-1"))


def head_of(path: Path) -> bytes:
    if not path.is_file():  # Opening a pipe would wait for ever.
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def is_folder(text: str) -> bool:
    return bool(_ABSOLUTE.match(text)) and "\0" not in text and len(text) < 4096


def quoted_folders(strings: list[bytes]) -> list[str]:
    """The folders among some JSON strings, each once."""
    found = []
    for quoted in dict.fromkeys(strings):
        with suppress(ValueError):
            found.append(msgspec.json.decode(quoted))
    return list(filter(is_folder, found))


def is_new(outline: Outline, key: str) -> bool:
    """For clients that write a message again as it grows: false if this key was among the latest ones."""
    latest, digest = outline.scratch.setdefault("latest", []), zlib.crc32(key.encode())
    if digest in latest:
        return False
    latest.append(digest)
    del latest[:-_REMEMBERED_MESSAGES]
    return True


def flatten(value: Any) -> str:
    """The text in a tool's arguments or result, without its JSON syntax or its images."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        if value.get("type") in ("image", "input_image", "audio", "document", "encrypted_content"):
            return ""
        if value.get("type") in _TEXT_BLOCKS or ("type" in value and isinstance(value.get("text"), str)):
            return flatten(value.get("text"))
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(flatten, value)))
    return "" if value is None or isinstance(value, bool) else str(value)


def is_own_tool(name: str) -> bool:
    return name.lower().startswith(("mcp__mmw", "mcp_mmw", "mmwd_", "mmw_"))


def without_recall(text: str) -> str:
    return _BLANKED_RECALL.sub("", text) if RECALL_BEGIN in text else text


def without_own_calls(messages: list[Message], outline: Outline) -> list[Message]:
    """Drop mmwd's own calls and answers, which would otherwise outrank what they quote."""
    kept = []
    for message in messages:
        if message.tool and is_own_tool(message.tool):
            outline.own_calls = [*outline.own_calls[-_REMEMBERED_CALLS:], message.call]
        elif not (message.call and message.call in outline.own_calls):
            message.text = without_recall(message.text)
            if message.text and not message.text.isspace():
                kept.append(message)
    return kept
