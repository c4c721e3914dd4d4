"""For a client whose store is never copied, since it holds credentials or account details beside the chats.

Its adapter picks named fields into a `ChatLine` for each row. A row that changes gets another line, and the last
counts. Tools keep the client's names and arguments, and are given their meaning when a line is read.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec

from mmwd import clock
from mmwd.clients.base import Client, is_folder
from mmwd.clients.lines import well_formed
from mmwd.clients.rows import Listed, Row, Table, to_line, to_record
from mmwd.clients.work import tools
from mmwd.clients.work.messages import Call, Mark, Message, Outcome, Prompt, Prose, Result
from mmwd.clients.work.records import Follower, Overview, Record, Stream, Tokens, Undo, Usage, count, digest, string
from mmwd.errors import MmwdError
from mmwd.texts import tr

MAX_CHAT_BYTES = 500 * 10**6
_SESSION_LINE = re.compile(rb'^\{"type":"session".*', re.MULTILINE)
_LAST_WORD = re.compile(r"\s(?=\S*\Z)")
_LONGEST_WORD = 4096
_SERVER_PREFIX = re.compile(r"(?:mcp[-_]+)?(?:user-)?(mmwd?)[-_:]", re.IGNORECASE)


class ToolUse(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    arguments: Any = None
    output: str = ""
    outcome: Outcome | None = None  # None while it runs.
    exit: int | None = None


class ChatLine(msgspec.Struct, omit_defaults=True, gc=False):
    type: Literal["session", "title", "user", "assistant", "removed", "unknown"]
    id: str
    client: str = ""
    folders: list[str] = []
    parent: str = ""
    text: str = ""
    is_partial: bool = False
    attached: str = ""
    images: int = 0
    thinking: str = ""
    tool: ToolUse | None = None
    mark: Literal["interrupted", "api_error", "compacted"] | None = None
    error: str = ""
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    timestamp: str = ""  # Last, where `time_span` looks for it.

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = msgspec.to_builtins(self)
        return record

    def version(self) -> int:
        return zlib.crc32(to_line(self.record()))

    def still_written(self) -> "ChatLine":
        """Without its last word, which may be the first half of a secret that no rule would know yet."""

        def whole_words(text: str) -> str:
            last = _LAST_WORD.search(text, max(0, len(text) - _LONGEST_WORD))
            return text[: last.start()] if last else ""

        if self.type != "assistant" or self.tool:
            return self
        thinking = self.thinking if self.text else whole_words(self.thinking)
        return msgspec.structs.replace(self, text=whole_words(self.text), thinking=thinking, is_partial=True)


_decode_line = msgspec.json.Decoder(ChatLine).decode


def parsed(given: Any) -> Any:
    """The value in some JSON text; None if there is none. What is no text is taken to be parsed already."""
    if not isinstance(given, str | bytes):
        return given
    try:
        return msgspec.json.decode(given)
    except (ValueError, RecursionError):
        try:
            return msgspec.json.decode(
                well_formed(given if isinstance(given, bytes) else given.encode("utf-8", "replace"))
            )
        except (ValueError, RecursionError):
            return None


def read_whole(file: Path) -> bytes:
    if file.stat().st_size > MAX_CHAT_BYTES:
        raise MmwdError(
            tr("A chat's file may have {megabytes} MB. Go on in a new chat.", megabytes=MAX_CHAT_BYTES // 10**6)
        )
    return file.read_bytes()


def whole_lines(data: bytes) -> Iterator[bytes]:
    """Without blank ones, and without a last one that is still being written."""
    *whole, last = data.split(b"\n")
    return filter(bytes.strip, whole if parsed(last) is None else [*whole, last])


def moment(value: Any, unit_ms: int = 1) -> int:
    """Of an ISO text, or of a number since 1970. 0 if it is neither."""
    if isinstance(value, str):
        return clock.from_iso(value)
    return int(value * unit_ms) if type(value) in (int, float) and 0 < value * unit_ms < clock.LATEST else 0


def timestamp(when: int) -> str:
    return clock.to_iso(when) if when else ""


def texts_under(value: Any, names: frozenset[str]) -> Iterator[str]:
    """The texts that stand under one of these names, at any depth and in order."""
    waiting = [(value, False)]
    while waiting:
        value, is_named = waiting.pop()
        if isinstance(value, dict):
            waiting += [(each, name in names) for name, each in reversed(value.items())]
        elif isinstance(value, list):
            waiting += [(each, is_named) for each in reversed(value)]
        elif is_named and isinstance(value, str):
            yield value


class ChatTable(Table):
    def summary(self) -> object:
        """Far cheaper than listing the sessions, and the same for as long as none has changed.

        None if it cannot tell.
        """
        return None

    def name_of(self, record: dict[str, Any]) -> str:
        return "" if record.get("type") == "removed" else string(record.get("id"))

    def removal(self, row: str) -> dict[str, Any]:
        return ChatLine("removed", row).record()

    def stage(self, record: dict[str, Any]) -> object:
        tool = record.get("tool")
        return record.get("is_partial"), isinstance(tool, dict) and tool.get("outcome")


def heading(
    client: str, session: str, begun: int, title: str, folders: Iterable[str] = (), parent: str = ""
) -> list[ChatLine]:
    """A session's first rows. Each title that it has had is a row of its own."""
    about = ChatLine("session", session, client, list(dict.fromkeys(folders)), parent, timestamp=timestamp(begun))
    name = f"title-{zlib.crc32(title.encode(errors='replace')):08x}"
    return [about, *[ChatLine("title", name, text=title)] * bool(title.strip())]


class Chat(ChatTable):
    """One session that has been read whole. The first line is its own."""

    def __init__(self, lines: list[ChatLine]) -> None:
        self.session = lines[0].id
        has_content = any(line.type not in ("session", "title") for line in lines)
        self._lines = {line.id: line for line in reversed(lines)} if has_content else {}
        self._order = [line.id for line in lines] if has_content else []

    def sessions(self) -> list[Listed]:
        return [Listed(self.session, 0, 0)]

    def versions(self, session: str) -> dict[str, int]:
        return {name: self._lines[name].version() for name in self._order}

    def row(self, session: str, row: str, *, is_update: bool) -> Row | None:
        return Row(self._lines[row].record())

    def folders(self, session: str) -> list[str]:
        return self._lines[session].folders if self._lines else []


class _Prompted(NamedTuple):
    offset: int
    text: int  # Its digest.


class _Follower(Follower):
    prompts: dict[int, _Prompted] = msgspec.field(default_factory=dict)  # By the digest of the row's name.

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        line: ChatLine = record.detail
        key = digest(line.id)
        if line.type == "session":
            overview.parent, overview.is_agent = line.parent, bool(line.parent)
        elif line.type == "title":
            overview.name = line.text
        elif before := self.prompts.get(key):
            is_same = line.type == "user" and before.text == digest(line.text)
            record.undo = Undo(before.offset, before.offset + 1, is_lifted=is_same)
            if is_same:
                return []
        if line.type == "user":
            self.prompts[key] = _Prompted(record.offset, digest(line.text))
        if record.usage and not self.is_new(repr(record.usage), record.offset):
            record.usage = None
        return [each for each in record.messages if self._keeps(each, line, record, overview)]

    def _keeps(self, message: Message, line: ChatLine, record: Record, overview: Overview) -> bool:
        content = zlib.crc32(message.text.encode())
        place = f"{line.id}/{message.role}"
        if line.type != "title":  # A duplicated chat keeps its messages' names.
            message.origin, message.variant = f"{line.id}/{content}", len(message.role)
        if isinstance(message, Prompt):
            message.role = "agent" if overview.is_agent else "user"
            return True
        if isinstance(message, Prose | Call):
            message.slot = digest("title" if line.type == "title" else place)
            message.claims = (message.slot,)
        return self.is_new(f"{place}/{content}", record.offset)


class ChatClient(Client):
    follower = _Follower
    is_restorable = False
    echo_kinds = frozenset({"title"})
    setting_kinds = frozenset({"session"})
    structure_keys = frozenset({b"outcome", b"mark"})
    actions: ClassVar[tools.Tools] = {}

    def holds_rows(self, relative: str) -> bool:
        return True

    def recognises(self, name: str, head: bytes) -> bool:
        """Whether a file that is imported by itself, under any name, is in the client's own form."""
        return False

    def session_in(self, records: list[Record]) -> str:
        lines = (record.detail for record in records if record.kind == "session")
        return next((line.id for line in lines if line.client == self.name), "")

    def folders(self, data: bytes) -> list[str]:
        named = (to_record(line).get("folders") for line in _SESSION_LINE.findall(data))
        return [path for each in named if isinstance(each, list) for path in map(string, each) if is_folder(path)]

    def decode(self, line: bytes) -> Record:
        given = _decode_line(line)
        record = Record(
            given.type, clock.from_iso(given.timestamp), self._messages(given), given.type != "unknown", given
        )
        record.folder, record.model = "".join(given.folders[:1]), given.model
        if any(tokens := Tokens(input=count(given.input_tokens), output=count(given.output_tokens))):
            record.usage = Usage(given.id, tokens)
        for message in record.messages if given.type != "title" else ():
            message.record = given.id
        return record

    def _messages(self, line: ChatLine) -> list[Message]:
        if line.type == "title":
            return [Prose(line.text, "summary")]
        if line.type == "user":
            attached = [Result("", line.attached)] if line.attached else []
            return [Prompt(line.text, images=count(line.images)), *attached]
        said: list[Message] = [Prose(line.thinking, "thinking"), Prose(line.text)] if line.type == "assistant" else []
        said = [each for each in said if each.text.strip()]
        if use := line.tool:
            own = _SERVER_PREFIX.match(use.name)  # So that mmwd knows its own calls, however they are spelt here.
            name = f"mcp__{own[1]}__{use.name[own.end() :].lstrip('_')}" if own else use.name
            said.append(tools.call(self.actions, line.id, name, use.arguments))
            said += [Result(line.id, use.output, use.outcome, exit_code=use.exit)] if use.outcome else []
        return [*said, Mark(line.mark, line.error)] if line.mark else said
