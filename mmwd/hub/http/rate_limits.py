"""Keep one busy caller from starving the rest. Everything here is used on the event loop alone."""

import asyncio
import math
import os
import sys
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from mmwd.hub.options import Options
from mmwd.hub.refusals import RefusalError

T = TypeVar("T")
_THREADS, _SYNC_THREADS, _THREADS_PER_ACCOUNT, _WAITING_PER_ACCOUNT = 16, 4, 4, 128
_SMALL_BYTES, _BYTES_PER_ACCOUNT, _BYTES = 64 << 10, 64 << 20, 256 << 20  # Of uploads in progress.
_AT_ONCE_PER_USER, _AT_ONCE_PER_PERSON = 4, 64
_BURST_S = 2
_STRANGER_RATE = 100


def _too_many(detail: str, wait_s: float = 1, status: int = 429) -> RefusalError:
    return RefusalError(status, detail, {"Retry-After": str(math.ceil(wait_s))})


def _lower_priority() -> None:
    if sys.platform == "linux":  # Elsewhere it would be the whole process's.
        os.nice(10)


class Rate:
    """Token buckets, each kept as the time at which it will be full again."""

    def __init__(self, per_second: int, refusal: str) -> None:
        self._per_second, self._refusal = per_second, refusal
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def spend(self, caller: str) -> None:
        if not self._per_second:
            return
        now = time.monotonic()
        while self._full_at and next(iter(self._full_at.values())) < now:
            self._full_at.popitem(last=False)
        owed_s = max(0, self._full_at.get(caller, now) - now) + 1 / self._per_second
        if owed_s > _BURST_S:
            raise _too_many(self._refusal, owed_s - _BURST_S)
        self._full_at[caller] = now + owed_s
        self._full_at.move_to_end(caller)


class Crowd:
    """Counts what each caller has in progress."""

    def __init__(self, limit: int, refusal: str, status: int = 429) -> None:
        self._limit, self._refusal, self._status = limit, refusal, status
        self.counts: Counter[str] = Counter()

    @contextmanager
    def joined(self, caller: str, weight: int = 1) -> Iterator[None]:
        if self.counts[caller] + weight > self._limit:
            raise _too_many(self._refusal, status=self._status)
        self.counts[caller] += weight
        try:
            yield
        finally:
            self.counts[caller] -= weight
            if not self.counts[caller]:
                del self.counts[caller]


class RateLimits:
    def __init__(self, options: Options) -> None:
        per_account, per_user = options.account_rate, options.user_rate
        self.accounts = Rate(per_account, f"An account may send {per_account} requests a second. Slow down.")
        self.strangers = Rate(
            _STRANGER_RATE, f"An address may send {_STRANGER_RATE} requests a second with no valid key."
        )
        self.user_reads = Rate(per_user, f"An end user may have {per_user} reads a second. Slow down.")
        self.users = Crowd(_AT_ONCE_PER_USER, f"An end user may have {_AT_ONCE_PER_USER} requests at once. Slow down.")
        self.people = Crowd(
            _AT_ONCE_PER_PERSON, f"An account may have {_AT_ONCE_PER_PERSON} MCP requests at once. Slow down."
        )
        self._waiting = Crowd(_WAITING_PER_ACCOUNT, "This account has too many requests in progress. Slow down.")
        self._lanes: dict[str, asyncio.Semaphore] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "request")
        self._sync_threads = ThreadPoolExecutor(_SYNC_THREADS, "sync", _lower_priority)
        self._uploads = Crowd(_BYTES_PER_ACCOUNT, "This account has too many uploads in progress. Slow down.")
        self._all_uploads = Crowd(_BYTES, "The hub has too many uploads in progress. Try again shortly.", 503)

    @contextmanager
    def carrying(self, account: str, size: int) -> Iterator[None]:
        """Bounds the bodies held in memory. Small ones always pass, so that first uploads do not hold up appends."""
        if size <= _SMALL_BYTES:
            yield
            return
        with self._uploads.joined(account, size), self._all_uploads.joined("", size):
            yield

    async def run(self, account: str, work: Callable[[], T], *, is_sync: bool = False) -> T:
        """Do blocking work in a thread, of which an account has only its share.

        Sync has threads of its own, at low priority, so that a person's question does not wait for a crowd of devices.
        """
        lane, threads = (f"{account} sync", self._sync_threads) if is_sync else (account, self._threads)
        share = _SYNC_THREADS // 2 if is_sync else _THREADS_PER_ACCOUNT
        try:
            with self._waiting.joined(lane):
                async with self._lanes.setdefault(lane, asyncio.Semaphore(share)):
                    return await asyncio.get_running_loop().run_in_executor(threads, work)
        finally:
            if lane not in self._waiting.counts:
                del self._lanes[lane]
