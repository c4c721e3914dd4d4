"""Work on frames that changes no content: merging small ones, and checking hashes."""

import zlib
from collections.abc import Iterator

from mmwd import clock
from mmwd.errors import MmwdError
from mmwd.memory.store.archive import Archive, Frame
from mmwd.memory.store.frames import BLOCK_BYTES, Block, unpack
from mmwd.memory.store.model import Branch
from mmwd.texts import tr

QUIET_MS = 120_000
_MANY_FRAMES = 1000  # A session that never goes quiet is merged after this many appends.


def merge_quiet_frames(archive: Archive, quiet_ms: int = QUIET_MS) -> None:
    for branch in archive.loose_branches(clock.now() - quiet_ms, _MANY_FRAMES):
        with archive.transaction():
            for start, end in _small_runs(archive, branch):
                frames = list(archive.frames(branch.id, start, end))
                block = Block(b"".join(unpack(frame.packed) for frame in frames))
                archive.put_frame(branch.id, Frame(start, end - start, frames[-1].crc, block.pack()))
            archive.set_branch(branch.id, loose=0)


def _small_runs(archive: Archive, branch: Branch) -> Iterator[tuple[int, int]]:
    first = end = count = 0
    for start, size in [*archive.frame_sizes(branch.id), (0, BLOCK_BYTES)]:
        if count and end - first + size > BLOCK_BYTES:
            if count > 1:
                yield first, end
            count = 0
        first, end, count = first if count else start, start + size, count + 1


def verify(archive: Archive, branch: Branch) -> str | None:
    """What is wrong with a branch's bytes, if anything."""
    try:
        crc, offset = archive.crc_at(archive.path(branch), branch.fork), branch.fork
        for frame in archive.frames(branch.id, branch.fork, branch.length):
            data = unpack(frame.packed)[offset - frame.start :]
            offset += len(data)
            crc = zlib.crc32(data, crc)
            if crc != frame.crc or offset == branch.length and crc != branch.crc:  # noqa: RUF021
                return tr("the bytes before offset {offset} do not match their hash", offset=offset)
    except MmwdError:
        return tr("a frame is missing or damaged")
    return None
