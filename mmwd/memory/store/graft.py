"""Add bytes to a stream's tree: skip what it holds, extend it at a tip, branch where they differ.

Capture, push and pull all store through here. That is why a repeat is harmless, nothing is overwritten,
and copies that took in the same bytes in any order end up with the same versions.
"""

import os
import re
from collections.abc import Iterable

from mmwd.clients import Stream
from mmwd.errors import MmwdError
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frames import Block
from mmwd.memory.store.model import Position, Tree, Writer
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
    for block in blocks:
        at, held = _longest_match(archive, tree, at, block.data)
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


def _longest_match(archive: Archive, tree: Tree, at: Position, data: bytes) -> tuple[Position, int]:
    best, held = at, 0
    for branch in tree.branches.values():
        if branch.length > at.offset + held and tree.leads_through(branch, at):
            stored = archive.read(tree.path(branch.id), at.offset, at.offset + len(data))
            equal = common_length(stored, data)
            if equal < len(stored):
                equal = data.rfind(b"\n", 0, equal) + 1  # Branch at the start of the line that differs.
            if equal > held:
                best, held = Position(branch.id, at.offset + equal), equal
            if held == len(data):
                break
    return best, held


def common_length(one: bytes, other: bytes) -> int:
    """How far two texts agree. What is masked in either counts as equal."""
    size = min(len(one), len(other))
    if one[:size] == other[:size]:
        return size
    left, right = bytearray(one[:size]), bytearray(other[:size])
    for masked, twin in ((one, right), (other, left)):
        for mask in _MASK.finditer(masked, 0, size):
            if b"\n" not in twin[mask.start() : mask.end()]:
                twin[mask.start() : mask.end()] = mask[0]
    for start in range(0, size, _STEP):
        pair = [bytes(left[start : start + _STEP]), bytes(right[start : start + _STEP])]
        if pair[0] != pair[1]:
            return start + len(os.path.commonprefix(pair))
    return size
