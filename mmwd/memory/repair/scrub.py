"""Read everything that is stored, a step at a time, to find damage before it is needed."""

import math
import random
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

from mmwd.errors import NotFoundError
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frames import is_filler
from mmwd.memory.store.model import Branch
from mmwd.memory.store.secrets.redaction import rewrite

SMALL_BYTES = 32 << 20  # Checking a memory of this size takes too little time to notice.
_BETWEEN_PASSES_S = 86_400
_BRANCH_COST = 50_000

Steps = Iterator[int]  # The cost of each, as bytes to unpack.


def _check_branch(archive: Archive, branch: Branch) -> Steps:
    """Reading a frame checks its content. What is left is the chain of running hashes, which can be taken again."""
    crc, is_chained = archive.crc_at(archive.path(branch), branch.fork), True
    for frame, data in archive.frames(branch.id, branch.fork, branch.length):
        is_chained &= is_filler(data) or zlib.crc32(data, crc) == frame.crc
        crc = frame.crc
        yield frame.size
    if not is_chained or crc != branch.crc:
        with archive.transaction():
            rewrite(archive, archive.tree(branch.stream), {})


def check_frames(archive: Archive) -> Steps:
    """In no fixed order, so that a daemon which never runs for long still gets round to all."""
    ids = archive.branch_ids()
    random.shuffle(ids)
    for branch_id in ids:
        with suppress(NotFoundError):  # Forgotten meanwhile.
            if branch := archive.branch(branch_id):
                yield from _check_branch(archive, branch)
        yield _BRANCH_COST


class Scrub:
    def __init__(self, one_pass: Callable[[], Steps]) -> None:
        self._one_pass = one_pass
        self._steps: Steps | None = None
        self._credit, self._next_pass = 0.0, -math.inf

    def advance(self, budget: int) -> None:
        """A step that costs more is paid off by the next calls."""
        if self._steps is None and time.monotonic() < self._next_pass:
            return
        steps, self._steps = self._steps or self._one_pass(), None
        self._credit = min(0, self._credit) + budget
        while self._credit > 0:
            if (cost := next(steps, None)) is None:
                self._next_pass = time.monotonic() + _BETWEEN_PASSES_S
                return
            self._credit -= cost
        self._steps = steps
