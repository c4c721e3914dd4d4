"""Mask ranges of bytes that are already stored, and find where a missed secret stands."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from mmwd.masking import Fingerprint, find_fingerprints
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import Note, NoteRedaction, Ranges, Redaction, Spot
from mmwd.memory.store.frame_table import Frame
from mmwd.memory.store.frames import Block, is_filler
from mmwd.memory.store.model import Branch, Segment, Tree, content_id

MAX_SECRET_BYTES = 16 << 10
_BEFORE, _AFTER = 16 << 10, 16 << 10  # How much of a long line its tag is taken from.
_RECORD_MARKS = re.compile(rb'"(?:uuid|timestamp)": ?"[^"]*"')
_NOTE_FIELDS = ("text", "fact_key", "source_id", "source_hash", "workspace")
_RANGES_PER_ENTRY = 2000  # Under 60 kB. An entry travels whole, and proxies limit the size of a body.


class _Window:
    """Reads near the last read cost nothing, so thousands of spots unpack each frame about once."""

    def __init__(self, archive: Archive, path: list[Segment]) -> None:
        self._archive, self._path = archive, path
        self._start, self._data = 0, b""

    def read(self, start: int, end: int) -> bytes:
        end = min(end, self._path[-1].end)
        if start < self._start or end > self._start + len(self._data):
            self._start, self._data = (start, self._archive.read(self._path, start, max(end, start + (1 << 20))))
        return self._data[start - self._start : end - self._start]

    def tag(self, offset: int) -> int:
        """Known by its shape and ids, a line keeps its tag whatever is masked in it."""
        before = self.read(max(0, offset - _BEFORE), offset).rpartition(b"\n")[2]
        after = self.read(offset, offset + _AFTER).partition(b"\n")[0]
        marks = _RECORD_MARKS.findall(before + after)
        return zlib.crc32(b"%d %d %b" % (len(before), len(after), b"".join(marks)))


def redactions_for(archive: Archive, branch: Branch, lines: list[Ranges], *, is_secret: bool) -> list[Redaction]:
    """Entries that mask these ranges, given line by line, in every copy."""
    window = _Window(archive, archive.path(branch))
    groups: list[list[Spot]] = []
    room = 0
    for line in lines:
        for start in range(0, len(line), _RANGES_PER_ENTRY):
            ranges = line[start : start + _RANGES_PER_ENTRY]
            if len(ranges) > room:
                groups.append([])
                room = _RANGES_PER_ENTRY
            groups[-1].append(Spot(window.tag(ranges[0][0]), ranges))
            room -= len(ranges)
    return [Redaction(content_id(branch.stream, group), branch.stream, group, is_secret) for group in groups]


def apply(archive: Archive, redaction: Redaction, since: int = 0) -> set[bytes]:
    """Mask what is stored of the spots from offset `since` on. Gives the bytes that this removed."""
    tree = archive.tree(redaction.stream)
    spots = [spot for spot in redaction.spots if spot.ranges[-1][1] + _AFTER >= since]
    patches: dict[int, set[tuple[int, int]]] = defaultdict(set)
    removed = set()
    for branch in tree.branches.values():
        path = tree.path(branch.id)
        window = _Window(archive, path)
        for spot in spots:
            first, last = spot.ranges[0][0], spot.ranges[-1][1]
            if not (branch.fork < last + _AFTER and first < branch.length and window.tag(first) == spot.tag):
                continue
            for start, end in spot.ranges:
                if (text := window.read(start, min(end, start + MAX_SECRET_BYTES + 1))).strip(b"*\r\n"):
                    removed.add(text)
                elif end - start <= MAX_SECRET_BYTES:
                    continue
                for owner, stop in path:
                    if max(start, owner.fork) < min(end, stop):
                        patches[owner.id].add((max(start, owner.fork), min(end, stop)))
    if patches:
        rewrite(archive, tree, patches)
    return removed


def _starred(data: bytes, ranges: Ranges, base: int = 0) -> bytes:
    masked = bytearray(data)
    for start, end in ranges:
        span = slice(max(0, start - base), max(0, end - base))
        masked[span] = re.sub(rb"[^\r\n]", b"*", masked[span])
    return bytes(masked)


def rewrite(archive: Archive, tree: Tree, patches: dict[int, set[tuple[int, int]]]) -> None:
    """Every later hash is taken again too: the old ones say something about the secret."""
    for branch in sorted(tree.branches.values(), key=lambda each: each.id):
        crc = archive.crc_at(tree.path(branch.parent), branch.fork) if branch.parent else 0
        ranges = sorted(patches.get(branch.id, ()))
        for frame, data in archive.frames(branch.id, branch.fork, branch.length):
            inside = [(start, end) for start, end in ranges if start < frame.start + frame.size and end > frame.start]
            block = Block(_starred(data, inside, frame.start)) if inside else Block(data, frame.packed)
            crc = frame.crc if is_filler(data) and not patches else zlib.crc32(block.data, crc)
            if inside or crc != frame.crc:
                archive.put_frame(branch.id, Frame(frame.start, frame.size, crc, block.pack()))
        if crc != branch.crc:
            branch.crc = crc
            archive.set_branch(branch.id, crc=crc, seq=archive.count_erasure([branch.id]))


def find_secrets(
    archive: Archive, branch: Branch, fingerprints: Sequence[Fingerprint], since: int = 0, until: int | None = None
) -> list[Redaction]:
    found: set[tuple[int, int]] = set()
    for offset, data in _overlapping(archive, branch, since, until):
        ranges = find_fingerprints(data, fingerprints, is_json=branch.stream.is_json)
        found.update((offset + start, offset + end) for start, end in ranges)
    return redactions_for(archive, branch, [[each] for each in sorted(found)], is_secret=True)


def _overlapping(archive: Archive, branch: Branch, since: int, until: int | None) -> Iterator[tuple[int, bytes]]:
    path, offset = archive.path(branch), max(since, branch.fork)
    data = archive.read(path, max(0, offset - MAX_SECRET_BYTES), offset)
    for chunk in archive.chunks(path, offset, until):
        carried = data[-MAX_SECRET_BYTES:]
        if branch.stream.is_json:  # Escapes are read from the line's start.
            carried = carried.rpartition(b"\n")[2]
        data = carried + chunk
        yield offset - len(carried), data
        offset += len(chunk)


def find_in_note(note: Note, fingerprints: Sequence[Fingerprint]) -> NoteRedaction | None:
    found = {
        field: find_fingerprints(getattr(note, field).encode(), fingerprints, is_json=False) for field in _NOTE_FIELDS
    }
    ranges = {field: each for field, each in found.items() if each}
    return NoteRedaction(content_id(note.id, ranges), note.id, ranges) if ranges else None  # type: ignore[arg-type]


def apply_to_note(note: Note, redaction: NoteRedaction) -> tuple[Note, set[bytes]]:
    removed, changes = set(), {}
    for field, ranges in redaction.ranges.items():
        text: bytes = getattr(note, field).encode()
        removed |= {text[start:end] for start, end in ranges if text[start:end].strip(b"*\r\n")}
        changes[field] = _starred(text, ranges).decode("utf-8", "replace")
    return msgspec.structs.replace(note, **changes), removed
