"""Capture's decisions: what is due when, and which files a worker gets.

These are pure functions. No clock or disk is read here, so tests drive them with plain values.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mmwd.backoff import backoff_s
from mmwd.capture.roots import SourceFile
from mmwd.capture.watch.watcher import EVERYTHING
from mmwd.daemon.ingest.job import BULK_BYTES, BULK_FILES

INDEX_DELAY_S = 5  # Commits are costly, and a question brings its own.
UPKEEP_S = 60
RESCAN_S, POLLED_RESCAN_S = 600, 30
LONGEST_RETRY_S = 60
LIVE_MS = 300_000
LIVE_BYTES = 64 << 20  # In one round, beside a worker. More at once is a copy, and no conversation.


class Wishes(msgspec.Struct, frozen=True):
    """What one round is to do."""

    paths: frozenset[str] = frozenset()
    index: bool = False
    thorough: bool = False  # Trust no shortcut and no back-off.
    upkeep: bool = False
    survey: bool = False  # Look at the projects' folders for new names.
    check: bool = False  # Look for damage, if that is quick.
    suspect: bool = False  # Look for the damage behind a failure.
    only_capture: bool = False  # The rest has failed, and is not yet to be tried again.


class Plan(msgspec.Struct, frozen=True):
    scanned_at: float
    kept_up_at: float
    wishes: Wishes = Wishes(frozenset({EVERYTHING}), index=True, survey=True, check=True)
    index_at: float = math.inf
    failures: int = 0
    retry_at: float = 0
    error: str = ""


def wish(plan: Plan, paths: Iterable[str] = (), **more: bool) -> Plan:
    wanted = {name: True for name, is_wanted in more.items() if is_wanted}
    return replace(plan, wishes=replace(plan.wishes, paths=plan.wishes.paths.union(paths), **wanted))


def insist(plan: Plan, *, thorough: bool = False, suspect: bool = False) -> Plan:
    """A person is waiting, so a failure is tried again at once."""
    return replace(wish(plan, thorough=thorough, check=thorough, suspect=suspect), retry_at=0)


def begin(plan: Plan, now: float, *, polls: bool) -> tuple[Plan, Wishes]:
    """What is due now, and the plan without it. A failure never keeps new lines from being read."""
    if now < plan.retry_at:
        left = replace(plan.wishes, paths=frozenset())
        return replace(plan, wishes=left), Wishes(plan.wishes.paths, only_capture=True)
    is_scan_due = now >= plan.scanned_at + (POLLED_RESCAN_S if polls else RESCAN_S)
    due = wish(
        plan,
        [EVERYTHING] if is_scan_due or plan.error else [],
        survey=is_scan_due,
        upkeep=now >= plan.kept_up_at + UPKEEP_S,
        index=now >= plan.index_at or bool(plan.error),
    ).wishes
    return replace(
        plan,
        wishes=Wishes(),
        scanned_at=now if due.survey or due.thorough else plan.scanned_at,
        kept_up_at=now if due.upkeep else plan.kept_up_at,
        index_at=math.inf if due.index else plan.index_at,
    ), due


def succeed(plan: Plan, done: Wishes, now: float, *, is_indexed: bool, has_worker: bool) -> Plan:
    """Failures are still counted while a worker runs, since it may be what fails."""
    if not is_indexed:
        plan = replace(plan, index_at=min(plan.index_at, now + INDEX_DELAY_S))
    return plan if done.only_capture else replace(plan, error="", failures=plan.failures if has_worker else 0)


def fail(plan: Plan, done: Wishes, now: float, error: str) -> Plan:
    if done.only_capture:
        return replace(plan, error=error)
    failures = plan.failures + 1
    return replace(plan, error=error, failures=failures, retry_at=now + backoff_s(failures, LONGEST_RETRY_S))


def rest_s(plan: Plan, now: float, *, polls: bool) -> float:
    if plan.error:
        return plan.retry_at - now
    scan_at = plan.scanned_at + POLLED_RESCAN_S if polls else math.inf  # Otherwise it rides on the upkeep.
    return min(plan.kept_up_at + UPKEEP_S, plan.index_at, scan_at) - now


class Due(NamedTuple):
    file: SourceFile
    work: int  # Bytes to read.


class Shares(NamedTuple):
    here: list[SourceFile]
    for_worker: list[SourceFile]


def share_out(due: Sequence[Due], busy: Mapping[str, SourceFile] | None, now_ms: int) -> Shares:
    """`busy` has the files that a running worker has yet to read. The daemon itself reads only a little.

    A file that is being written never waits for that worker to end, since its client may delete it.
    """
    if busy:  # Two readers of one session of a database would each store its rows.
        due = [d for d in due if (held := busy.get(d.file.path)) is None or (held != d.file and not held.session)]
    if len(due) <= BULK_FILES and sum(each.work for each in due) <= BULK_BYTES:
        return Shares([each.file for each in due], [])
    shares, room = Shares([], []), 0 if busy is None else LIVE_BYTES
    for file, work in sorted(due, key=lambda each: each.work):
        if file.written > now_ms - LIVE_MS and work < room and len(shares.here) < BULK_FILES:
            shares.here.append(file)
            room -= work
        else:
            shares.for_worker.append(file)
    return shares
