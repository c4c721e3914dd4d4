"""Turn a branch's bytes into lines and messages, in bounded memory."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

from mmwd.clients import CLIENTS, Message, Outline, Stream
from mmwd.clients.base import without_own_calls
from mmwd.clients.lines import read_line
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.model import Branch

MAX_LINE_BYTES = 32 << 20  # Longer lines are kept, synced and restored, but not searched.
_TEXT_PIECE_BYTES = 8 << 10
_TITLE_CHARACTERS = 100
_NEWLINE = ord("\n")


class Line(NamedTuple):
    offset: int
    end: int
    data: bytes | None  # With its line break; None if it is too long.
    is_whole: bool


class Parsed(NamedTuple):
    line: Line
    kind: str
    when: int  # 0 if the line does not say.
    messages: list[tuple[int, int, Message]]  # Its number in the line, its time, the message.


@lru_cache(64)
def digest(text: str) -> int:
    """A signed 64-bit number, as SQLite stores them."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def origin_of(message: Message) -> int:
    """What a tombstone knows a message by, in whichever session it stands."""
    return digest(message.origin) if message.origin else 0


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


def parse(stream: Stream, lines: Iterable[Line], outline: Outline) -> Iterator[Parsed]:
    """Give each line that is finished with; a last line that may yet grow is left for later."""
    client = CLIENTS.get(stream.client)
    if client is None or not stream.is_transcript:
        yield from _side_file(stream, lines, outline)
        return
    for line in lines:
        records, damaged = read_line(client, line.data) if line.data else ([], False)
        if not line.is_whole and (damaged or not records):
            return
        outline.damaged += damaged
        outline.oversized += line.data is None
        messages = []
        first = 0
        for record in records:
            if record.when:
                outline.opened = outline.opened or record.when
                outline.latest = max(outline.latest, record.when)
            if not record.is_known:
                outline.unknown += 1
                continue
            number = 0
            for message in without_own_calls(client.follow(record, outline, stream), outline):
                number = record.messages.index(message, number)
                messages.append((first + number, record.when or outline.latest, message))
                _count(message, outline)
            first += len(record.messages)
        if outline.parent and not outline.is_agent and any(message.is_copy for *_, message in messages):
            outline.copied_until, outline.copies, outline.messages = line.end, outline.copies + outline.messages, 0
        yield Parsed(line, records[-1].kind if records else "", records[-1].when if records else 0, messages)


def parse_branch(archive: Archive, branch: Branch, outline: Outline, start: int = 0) -> Iterator[Parsed]:
    return parse(branch.stream, split_lines(archive.chunks(archive.path(branch), start), start), outline)


def _count(message: Message, outline: Outline) -> None:
    if message.role == "summary":
        return
    if message.is_copy:
        outline.copies += 1
        return
    outline.messages += 1
    if message.role == "user" and not outline.title:
        outline.title = " ".join(message.text[: 4 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS]


def _side_file(stream: Stream, lines: Iterable[Line], outline: Outline) -> Iterator[Parsed]:
    """Plain text is searched in pieces. JSON side files only repeat the transcript."""
    piece: list[Line] = []

    def joined() -> Parsed:
        data = b"".join(line.data or b"" for line in piece)
        messages = [] if stream.is_json else messages_in(stream, data)
        whole = Line(piece[0].offset, piece[-1].end, data, True)
        piece.clear()
        return Parsed(whole, "text", 0, [(0, 0, message) for message in messages if message.text.strip()])

    for line in lines:
        if piece and (line.data is None or line.end - piece[0].offset > _TEXT_PIECE_BYTES):
            yield joined()
        outline.oversized += line.data is None
        piece.append(line)
    if piece:
        yield joined()


def messages_in(stream: Stream, data: bytes) -> list[Message]:
    """A stored line's messages again, numbered as `parse` numbered them."""
    client = CLIENTS.get(stream.client)
    if client is None or not stream.is_transcript:
        text = data.decode("utf-8-sig", "replace")
        return [Message("summary" if stream.name.endswith(".md") else "tool_output", text)]
    records, _ = read_line(client, data)
    return [message for record in records if record.is_known for message in record.messages]
