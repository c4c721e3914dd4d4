"""Add bytes to a stream's tree: skip what it holds, extend it at a tip, branch where they differ.

Capture, push and pull all store through here. That is why a repeat is harmless, nothing is overwritten,
and copies that took in the same bytes in any order end up with the same versions. It is also how
damage is mended: bytes that arrive for a hole fill it, and filler that arrives for sound bytes is skipped.
"""

import os
import re
from collections.abc import Iterable

from mmwd.clients import Stream
from mmwd.errors import MmwdError
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frame_table import Frame, Hole
from mmwd.memory.store.frames import BLOCK_BYTES, Block, is_filler
from mmwd.memory.store.model import Branch, Position, Segment, Tree, Writer
from mmwd.memory.store.secrets.redaction import rewrite
from mmwd.texts import tr

# A short run is a mask only if it fills a string, or if the block's edge may have cut it.
_MASK = re.compile(rb'\*{4,}|(?<=")\*+(?=")|\A\*+|\*+\Z')
_STEP = 4096


class GapError(MmwdError):
    def __init__(self, expected: int) -> None:
        super().__init__(
            tr("Those bytes do not follow on from what is stored, which ends at offset {expected}.", expected=expected)
        )
        self.expected = expected


def graft(archive: Archive, stream: Stream, at: Position, blocks: Iterable[Block], writer: Writer) -> Position:
    """Store blocks that follow `at`, inside the caller's transaction. Gives the position after them."""
    tree = archive.tree(stream)
    if not tree.holds(at):
        raise GapError(tree.branches[at.branch].length if at.branch in tree.branches else 0)
    if archive.has_holes() and (holes := archive.holes(tree.branches)):
        blocks = list(blocks)
        _fill(archive, tree, holes, at, b"".join(block.data for block in blocks))
    for block in blocks:
        at, held = _longest_match(archive, tree, at, block.data)
        if not held and is_filler(block.data) and (end := _past_filler(archive, tree, at, block.data)):
            at, held = end, len(block.data)
        if held == len(block.data):
            continue
        branch = tree.branches.get(tree.owner(at))
        is_own_tip = branch and (branch.length, branch.device, branch.source) == (
            at.offset,
            writer.device,
            writer.source,
        )
        if not (branch and is_own_tip):
            crc = archive.crc_at(tree.path(branch.id), at.offset) if branch else 0
            branch = archive.start_branch(stream, Position(tree.owner(at), at.offset), crc, writer)
            tree.branches[branch.id] = branch
        archive.extend(branch, Block(block.data[held:]) if held else block, writer)
        at = Position(branch.id, branch.length)
    return Position(tree.owner(at), at.offset)


def _may_end_frame(archive: Archive, branch: Branch, offset: int, following: bytes = b"") -> bool:
    """Whether a frame could end after a branch's first `offset` bytes and those that follow.

    One ends where a line does, unless the line fills it, or the file ends with no line break.
    """
    end = offset + len(following)
    last = archive.read(archive.path(branch), max(0, end - BLOCK_BYTES), offset) + following
    is_long_line = len(last) == BLOCK_BYTES and b"\n" not in last
    is_last_record = end == branch.length and last.rstrip().endswith(b"}")
    return last.endswith(b"\n") or not branch.stream.is_json or is_long_line or is_last_record


def _past_filler(archive: Archive, tree: Tree, at: Position, data: bytes) -> Position | None:
    """Filler that ends a line ends where a frame did, which tells one version from another."""
    end = at.offset + len(data)
    for branch in (each for each in tree.branches.values() if each.length >= end and tree.leads_through(each, at)):
        if not data.endswith(b"\n") or _may_end_frame(archive, branch, end):
            return Position(branch.id, end)
    return None


def _fill(archive: Archive, tree: Tree, holes: list[Hole], at: Position, data: bytes) -> None:
    """Bytes that belong in no hole are left to start a branch, so nothing is lost by doubting them."""
    start, filled = at.offset, set()
    for hole in holes:
        low, high, branch = max(hole.start, start), min(hole.end, start + len(data)), tree.branches[hole.branch]
        if low >= high or low < at.offset or is_filler(piece := data[low - start : high - start]):
            continue
        at, _ = _longest_match(archive, tree, at, data[at.offset - start : high - start])
        if at.offset > low or not tree.leads_through(branch, at):  # Another branch has these bytes.
            continue
        before = archive.read(tree.path(branch.id), at.offset, low)
        frame, lost = next(archive.frames(branch.id, hole.start, hole.end))
        if common_length(before, data[at.offset - start : low - start]) < len(before):
            continue
        is_cut_short = high < hole.end and len(data) <= BLOCK_BYTES
        if is_cut_short or (
            high == hole.end and lost.endswith(b"\n") and not _may_end_frame(archive, branch, low, piece)
        ):
            continue
        archive.drop_hole(hole)
        if hole.start < low:
            archive.put_hole(hole._replace(size=low - hole.start), 0, ends_line=False)
        archive.put_frame(branch.id, Frame(low, high - low, 0, Block(piece).pack()))
        if high < hole.end:
            archive.put_hole(hole._replace(start=high, size=hole.end - high), frame.crc, ends_line=lost.endswith(b"\n"))
        at = Position(branch.id, high)
        filled.add(branch.id)
    if filled:
        rewrite(archive, tree, {})
    for branch_id in filled:
        archive.announce_holes(tree.branches[branch_id])


def _longest_match(archive: Archive, tree: Tree, at: Position, data: bytes) -> tuple[Position, int]:
    """Each stored byte is compared once at most: a branch is looked at only if the data follows its parent that far."""
    start, end, first = at.offset, at.offset + len(data), tree.owner(at)
    best, reach = at, {0: 0}
    for branch in sorted(tree.branches.values(), key=lambda each: each.id):
        follows = branch.fork >= start and reach.get(branch.parent, -1) >= branch.fork
        if not (follows or branch.id == first):
            continue
        offset = reach[branch.id] = _agrees_until(archive, branch, max(start, branch.fork), data, start)
        if offset < min(end, branch.length):
            offset = start + data.rfind(b"\n", 0, offset - start) + 1  # Branch at the start of the line that differs.
        if offset > best.offset:
            best = Position(branch.id, offset)
        if best.offset == end:
            break
    return best, best.offset - start


def _agrees_until(archive: Archive, branch: Branch, offset: int, data: bytes, start: int) -> int:
    """Most branches differ at once, so a little is read first."""
    end, own = min(branch.length, start + len(data)), [Segment(branch, branch.length)]
    for stop in (min(end, offset + _STEP), end):
        equal = common_length(archive.read(own, offset, stop), data[offset - start : stop - start])
        if equal < stop - offset or stop == end:
            break
    return offset + equal


def _first_difference(one: bytes, other: bytes) -> int:
    for start in range(0, size := min(len(one), len(other)), _STEP):
        pair = [one[start : min(size, start + _STEP)], other[start : min(size, start + _STEP)]]
        if pair[0] != pair[1]:
            return start + len(os.path.commonprefix(pair))
    return size


def common_length(one: bytes, other: bytes) -> int:
    """How far two texts agree. What is masked in either counts as equal."""
    size, equal = min(len(one), len(other)), _first_difference(one, other)
    if equal == size or b"*" not in (one[equal : equal + 1], other[equal : equal + 1]):
        return equal
    left, right = bytearray(one[:size]), bytearray(other[:size])
    for masked, twin in ((one, right), (other, left)):
        for mask in _MASK.finditer(masked, 0, size):
            if b"\n" not in twin[mask.start() : mask.end()]:
                twin[mask.start() : mask.end()] = mask[0]
    return _first_difference(bytes(left), bytes(right))
