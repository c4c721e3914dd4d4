"""Mask ranges of bytes that are already stored, and find where a missed secret stands."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mmwd.masking import Fingerprint, Masker, find_fingerprints
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import Ranges, Redaction, Spot
from mmwd.memory.store.frame_table import Frame
from mmwd.memory.store.frames import Block, is_filler
from mmwd.memory.store.model import Branch, Mask, Position, Segment, Tree, content_id
from mmwd.memory.store.secrets.masks import REDACTED, Masks

MAX_SECRET_BYTES = 16 << 10
_BEFORE, _AFTER = 16 << 10, 16 << 10  # How much of a long line its tag is taken from.
_RECORD_MARKS = re.compile(rb'"(?:uuid|timestamp)": ?"[^"]*"')
_RANGES_PER_ENTRY, _SPOTS_PER_ENTRY = (
    2000,
    500,
)  # Under 60 kB. An entry travels whole, and proxies limit the size of a body.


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


def apply(archive: Archive, masks: Masks, redaction: Redaction, since: int = 0) -> set[bytes]:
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
            _record(masks, tree, Position(branch.id, branch.length), redaction, spot)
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
    for branch_id in patches:
        masks.recount(branch_id)
    return removed


def _record(masks: Masks, tree: Tree, end: Position, redaction: Redaction, spot: Spot) -> None:
    first, last = spot.ranges[0][0], spot.ranges[-1][1]
    if spot.mask:
        masks.add(tree, end, [spot.mask])
    elif redaction.is_secret:
        masks.add(tree, end, [Mask(first, last - first, REDACTED, masks.tag(last - first))])
    elif not redaction.spots[0].mask:  # A blank takes its secrets with it.
        masks.drop(tree.owner(Position(end.branch, first + 1)), first, last)


def starred(data: bytes, ranges: Ranges, base: int = 0) -> bytes:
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
            block = Block(starred(data, inside, frame.start)) if inside else Block(data, frame.packed)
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


def find_missed(
    archive: Archive, masks: Masks, branch: Branch, since: int = 0, until: int | None = None
) -> list[Redaction]:
    """What today's rules find in bytes that older ones masked."""
    path, masker, start = archive.path(branch), Masker(is_json=branch.stream.is_json), max(since, branch.fork)
    start -= len(archive.read(path, max(0, start - MAX_SECRET_BYTES), start).rpartition(b"\n")[2])
    for chunk in archive.chunks(path, start, until):
        masker.feed(chunk)
    masker.finish()
    window, spots = _Window(archive, path), []
    found = [each for each in masker.found if window.read(start + each.start, start + each.end).strip(b"*")]
    described = {each.start: each for each in masks.of_found(found, start)}
    for low, high in ((start + each.start, start + each.end) for each in found):
        spots.append(Spot(window.tag(low), [(low, high)], described.get(low)))
    groups = [spots[first : first + _SPOTS_PER_ENTRY] for first in range(0, len(spots), _SPOTS_PER_ENTRY)]
    return [
        Redaction(content_id(branch.stream, [(each.tag, each.ranges) for each in group]), branch.stream, group, False)
        for group in groups
    ]
