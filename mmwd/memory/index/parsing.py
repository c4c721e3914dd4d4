"""Turn a branch's bytes into lines and messages, in bounded memory."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO

import msgspec

from mmwd.clients import CLIENTS, Client, Stream
from mmwd.clients.base import is_own_tool
from mmwd.clients.lines import read_line
from mmwd.clients.work.copies import CopyMark, copied_origin, mark_in
from mmwd.clients.work.messages import Call, Message, Prompt, Prose, Result, words_of
from mmwd.clients.work.records import Follower, Overview, Record, digest
from mmwd.masking import RECALL_BEGIN
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.model import Branch

MAX_LINE_BYTES = 32 << 20  # Longer lines are kept, synced and restored, but not searched.
_TEXT_PIECE_BYTES = 8 << 10
_REMEMBERED_CALLS = 64
_BLANKED_RECALL = re.compile(re.escape(RECALL_BEGIN) + r"\w{8}\]\*+(?:\[[\w:-]{1,40}\])?")
_NEWLINE = ord("\n")


class Line(msgspec.Struct, gc=False):
    offset: int
    end: int
    data: bytes | None  # With its line break; None if it is too long.
    is_whole: bool


class Said(msgspec.Struct, gc=False):
    part: int  # Its number in the line.
    when: int
    message: Message


class Parsed(msgspec.Struct, gc=False):
    line: Line
    kind: str
    when: int  # 0 if the line does not say.
    messages: list[Said]
    records: list[Record]  # More than one only where damage has joined lines.
    mark: CopyMark | None = None


class _Saved(msgspec.Struct, array_like=True):
    follower: msgspec.Raw
    own_calls: list[str]


def without_recalls(text: str) -> str:
    return _BLANKED_RECALL.sub("", text) if RECALL_BEGIN in text else text


def found_by(message: Message) -> str:
    """Its words, without the answers of mmwd's that it quotes."""
    return without_recalls(words_of(message))


def origin_of(message: Message) -> int:
    """What a tombstone knows a message by, in whichever session it stands."""
    return copied_origin(message) or (digest(message.origin) if message.origin else 0)


def _records_in(client: Client, line: bytes) -> tuple[list[Record], bool]:
    """As `read_line`. A line on which the adapter itself fails is damaged too."""
    try:
        return read_line(client, line)
    except Exception:
        return [], True


def split_lines(chunks: Iterable[bytes], offset: int) -> Iterator[Line]:
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        for data in BytesIO(chunk):
            size += len(data)
            if data[-1] != _NEWLINE:
                held = [*held, data] if size <= MAX_LINE_BYTES else []
                break
            whole = None if size > MAX_LINE_BYTES else b"".join([*held, data]) if held else data
            yield Line(offset, offset + size, whole, True)
            offset, size, held = offset + size, 0, []
    if size:
        yield Line(offset, offset + size, b"".join(held) or None, False)


class Parser:
    """Reads one stream from its start, or goes on from an overview and a state that another parser left."""

    def __init__(self, stream: Stream, overview: Overview | None = None, state: bytes = b"") -> None:
        self.stream, self.overview = stream, overview or Overview()
        self._client = CLIENTS.get(stream.client) if stream.is_transcript else None
        kind = self._client.follower if self._client else Follower
        saved = msgspec.msgpack.decode(state, type=_Saved) if state else None
        self._follower = msgspec.msgpack.decode(saved.follower, type=kind) if saved else kind()
        self._own_calls = saved.own_calls if saved else []

    def state(self) -> bytes:
        return msgspec.msgpack.encode([self._follower, self._own_calls])

    def parse(self, lines: Iterable[Line]) -> Iterator[Parsed]:
        """Give each line that is finished with; a last line that may yet grow is left for later."""
        overview = self.overview
        if self._client is None:
            yield from _side_file(self.stream, lines, overview)
            return
        for line in lines:
            records, damaged = _records_in(self._client, line.data) if line.data else ([], False)
            if not line.is_whole and (damaged or not records):
                return
            try:
                said = self._follow(records, line.offset)
            except Exception:  # An adapter's fault costs its line, and nothing else.
                said, records, damaged = [], [], True
            overview.damaged += damaged
            overview.oversized += line.data is None
            mark = self._follow_mark(line.data or b"", records, said)
            if overview.parent and not overview.is_agent and any(each.message.is_copy for each in said):
                overview.copied_until = line.end
            kind, when = (records[-1].kind, records[-1].when) if records else ("", 0)
            yield Parsed(line, kind, when, said, records, mark)

    def _follow_mark(self, line: bytes, records: list[Record], said: list[Said]) -> CopyMark | None:
        """mmwd copies only words, so a tool's argument that looks like a mark is none."""
        overview, messages = self.overview, records[-1].messages if records else []
        mark = mark_in(line) if messages and isinstance(messages[-1], Prompt | Prose) else None
        if mark:
            overview.copy_of = mark.client_id, mark.source_id
            overview.copied_through = max(overview.copied_through, mark.said)
            overview.copied_origins += [each for each in mark.origins if each not in overview.copied_origins]
            for each in said:
                mark.put_on(each.message)
        if overview.copy_of and not overview.parent:
            overview.parent = overview.copy_of[1]
        return mark

    def _follow(self, records: list[Record], offset: int) -> list[Said]:
        overview, said, first = self.overview, [], 0
        for record in records:
            record.offset, overview.opened = offset, overview.opened or record.when
            overview.unknown += not record.is_known
            kept = self._follower.follow(record, overview, self.stream) if record.is_known else []
            if record.when > overview.latest:
                overview.latest = record.when
            number = 0
            for message in kept:
                number = record.messages.index(message, number)
                if not self._is_own(message):
                    said.append(Said(first + number, record.when or overview.latest, message))
            first += len(record.messages)
        return said

    def _is_own(self, message: Message) -> bool:
        """mmwd's own calls and answers are left out. They would outrank what they quote, and outlast its erasure."""
        if isinstance(message, Call) and is_own_tool(message.tool):
            self._own_calls = [*self._own_calls[-_REMEMBERED_CALLS:], message.id]
            return True
        return bool(self._own_calls) and isinstance(message, Result) and message.call in self._own_calls


def parse_branch(archive: Archive, branch: Branch, parser: Parser | None = None, start: int = 0) -> Iterator[Parsed]:
    return (parser or Parser(branch.stream)).parse(split_lines(archive.chunks(archive.path(branch), start), start))


def _side_file(stream: Stream, lines: Iterable[Line], overview: Overview) -> Iterator[Parsed]:
    """Plain text is searched in pieces. JSON side files only repeat the transcript."""
    piece: list[Line] = []

    def joined() -> Parsed:
        data = b"".join(line.data or b"" for line in piece)
        messages = [] if stream.is_json else messages_in(stream, data)
        whole = Line(piece[0].offset, piece[-1].end, data, True)
        piece.clear()
        return Parsed(whole, "text", 0, [Said(0, 0, message) for message in messages if message.text.strip()], [])

    for line in lines:
        if piece and (line.data is None or line.end - piece[0].offset > _TEXT_PIECE_BYTES):
            yield joined()
        overview.oversized += line.data is None
        piece.append(line)
    if piece:
        yield joined()


def messages_in(stream: Stream, data: bytes) -> list[Message]:
    """A stored line's messages again, numbered as a parser numbered them."""
    client = CLIENTS.get(stream.client)
    if client is None or not stream.is_transcript:
        text = data.decode("utf-8-sig", "replace")
        return [Prose(text, "summary") if stream.name.endswith(".md") else Result("", text)]
    records, _ = _records_in(client, data)
    return [message for record in records for message in record.messages]
