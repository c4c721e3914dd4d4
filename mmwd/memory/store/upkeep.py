"""Merge the small frames that appends leave."""

from collections.abc import Iterator

from mmwd import clock
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frame_table import Frame
from mmwd.memory.store.frames import BLOCK_BYTES, Block, Span, is_filler
from mmwd.memory.store.model import Branch

QUIET_MS = 120_000
_MANY_FRAMES = 1000  # A session that never goes quiet is merged after this many appends.


def merge_quiet_frames(archive: Archive, quiet_ms: int = QUIET_MS) -> None:
    for branch in archive.loose_branches(clock.now() - quiet_ms, _MANY_FRAMES):
        with archive.transaction():
            for start, end in _small_runs(archive, branch):
                frames = list(archive.frames(branch.id, start, end))
                block = Block(b"".join(data for _, data in frames))
                if not any(is_filler(data) for _, data in frames):
                    archive.put_frame(branch.id, Frame(start, end - start, frames[-1][0].crc, block.pack()))
            archive.set_branch(branch.id, loose=0)


def _small_runs(archive: Archive, branch: Branch) -> Iterator[tuple[int, int]]:
    first = end = count = 0
    for start, size, _ in [*archive.spans(branch.id), Span(0, BLOCK_BYTES)]:
        if count and end - first + size > BLOCK_BYTES:
            if count > 1:
                yield first, end
            count = 0
        first, end, count = first if count else start, start + size, count + 1
