"""What a round does against damage and a full disk."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import TypeVar

from mmwd.daemon.storage import give_up_reserve
from mmwd.errors import DiskFullError
from mmwd.memory.memory import Memory
from mmwd.memory.repair.scrub import SMALL_BYTES, Scrub, Steps, check_frames
from mmwd.paths import StateFolder

T = TypeVar("T")
_SCRUB_BYTES = 1 << 20  # A minute, which costs 0.003% of a core.
_TINY_BYTES = 2 << 20
_BETWEEN_CHECKS_S = 60


def make_room_for(erasure: Callable[[], T], state: StateFolder, memory: Memory) -> T:
    """First the reserve goes, and then the index, which is only a cache."""
    with suppress(DiskFullError):
        return erasure()
    with suppress(DiskFullError):
        if give_up_reserve(state):
            return erasure()
    if memory.index.catalog.progress().highest:
        memory.start_over()
    return erasure()


class Care:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._scrub = Scrub(self._everything)
        self._next_check = self._next_suspicion = 0.0

    def _everything(self) -> Steps:
        return chain(self._memory.store.db.check(), check_frames(self._memory.archive), self._memory.check_index())

    def scrub(self) -> None:
        self._scrub.advance(_SCRUB_BYTES)

    def check_if_small(self) -> None:
        size = self._memory.archive.counters().size
        if size < _TINY_BYTES or (size < SMALL_BYTES and time.monotonic() >= self._next_check):
            self._next_check = time.monotonic() + _BETWEEN_CHECKS_S
            sum(self._everything())

    def suspect(self) -> None:
        """Something failed that should not have. It may be a bug, so this is not done often."""
        if time.monotonic() >= self._next_suspicion:
            self._next_suspicion = time.monotonic() + _BETWEEN_CHECKS_S
            sum(chain(self._memory.store.db.check(), self._memory.check_index()))
