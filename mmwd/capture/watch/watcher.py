"""Hear which paths have changed. What the watcher says is only a hint: the scanner looks for itself."""

import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import NamedTuple

import anyio
from anyio import from_thread, to_thread

from mmwd import clock
from mmwd.capture.watch.live import Live
from mmwd.logs import describe
from mmwd.texts import tr

EVERYTHING = ""  # In place of a path, when events may have been lost.
_STEP_MS = 500  # watchfiles wakes this often, and the looks below ride on that.
_BUSY_MS, _RECENT_MS = 120_000, 3_600_000
# Steps between looks: at recent files, and at every live place while some file is busy, and while none is.
_RECENT_STEPS, _ALL_STEPS_IF_BUSY, _ALL_STEPS = 4, 20, 120
_RETRY_STEPS = 120
_FLOOD = 2000  # The system drops events in silence once its queue is full.


class Targets(NamedTuple):
    watched: frozenset[str] = frozenset()  # Folders, and links that lead out of them.
    live: Live = Live()


class Heard(NamedTuple):
    paths: frozenset[str]
    trouble: str  # Why there are no events just now, if there are none.


_QUIET = Heard(frozenset(), "")


class _Looks:
    """Which live places are looked at, and when. The longer one has rested, the more seldom."""

    def __init__(self) -> None:
        self._aimed_at = self._all_at = self._recent_at = 0
        self._live = self._busy = self._recent = Live()
        self.due = 0  # The next step at which there is anything to look at.

    def aim(self, live: Live, step: int) -> None:
        if live != self._live:
            self._live, self._aimed_at = live, step
            self._sort(step)

    def _sort(self, step: int) -> None:
        now = clock.now()
        self._busy = self._live.written_since(now - _BUSY_MS)
        has_changed = (step - self._aimed_at) * _STEP_MS < _RECENT_MS
        self._recent = self._live.written_since(now - _RECENT_MS, with_databases=has_changed)

    def changes(self, step: int, *, is_polling: bool) -> set[str]:
        is_busy = (step - self._aimed_at) * _STEP_MS < _BUSY_MS
        all_steps = 2 if is_polling else _ALL_STEPS_IF_BUSY if is_busy else _ALL_STEPS
        if step >= self._all_at + all_steps:
            self._sort(step)
            looked, self._all_at, self._recent_at = self._live, step, step
        elif step >= self._recent_at + _RECENT_STEPS:
            looked, self._recent_at = self._recent, step
        else:
            looked = self._busy
        pause = 1 if self._busy.files else _RECENT_STEPS if self._recent.files else all_steps
        self.due = min(step + pause, self._all_at + all_steps)
        return looked.changes()


def _trouble(error: Exception) -> str:
    if "watch limit" in str(error):
        return tr("Cannot watch every folder, so mmwd polls. Raise fs.inotify.max_user_watches.")
    if "Too many open files" in str(error):
        return tr("Cannot start watching, so mmwd polls. Raise fs.inotify.max_user_instances.")
    return tr("The watcher failed ({error}), so mmwd polls.", error=describe(error))


def _events(watched: frozenset[str], stop: threading.Event) -> Generator[Heard, None, None]:
    """One for each step. It ends when watching has to begin again."""
    from watchfiles import watch

    names = {os.path.realpath(path): path for path in sorted(watched, reverse=True) if os.path.exists(path)}
    if not names:
        yield from _silence(stop, _RETRY_STEPS)
        return
    try:
        batches = watch(
            *names,
            watch_filter=None,
            debounce=1,
            step=_STEP_MS,
            stop_event=stop,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,  # Under WSL it would list every file three times a second.
        )
        for number, changes in enumerate(batches):
            if number and not changes:
                yield _QUIET
                continue
            paths = {path for _, path in changes}
            if not all(os.path.isfile(path) for path in paths & names.keys()):
                return  # A folder that was deleted, and perhaps made again, stays silent.
            named = {name + path[len(real) :] for path in paths for real, name in names.items() if _is_in(path, real)}
            # What changed before the watch was set up gave no event.
            yield Heard(frozenset(named | {EVERYTHING} if not number or len(paths) > _FLOOD else named), "")
    except FileNotFoundError:
        yield from _silence(stop, 1)
    except (OSError, RuntimeError) as error:  # A limit of the system, or a name that is not UTF-8.
        yield from _silence(stop, _RETRY_STEPS, _trouble(error))


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/")


def _silence(stop: threading.Event, steps: int, trouble: str = "") -> Iterator[Heard]:
    for _ in range(steps):
        if stop.is_set():
            return
        yield Heard(frozenset(), trouble) if trouble else _QUIET
        stop.wait(_STEP_MS / 1000)


class Watcher:
    def __init__(self, *, polls: bool) -> None:
        """`polls` is for a file system that sends no events."""
        self._polls = polls
        self._aims: SimpleQueue[Targets] = SimpleQueue()

    def aim(self, targets: Targets) -> None:
        self._aims.put(targets)

    async def run(self, hear: Callable[[Heard], None]) -> None:
        stop = threading.Event()
        try:
            follow = partial(self._follow, lambda heard: from_thread.run_sync(hear, heard), stop)
            await to_thread.run_sync(follow, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
        finally:
            stop.set()

    def _latest(self, targets: Targets) -> Targets:
        while not self._aims.empty():
            targets = self._aims.get()
        return targets

    def _follow(self, tell: Callable[[Heard], None], stop: threading.Event) -> None:
        targets, trouble, looks, step = self._latest(Targets()), "", _Looks(), 0
        while not stop.is_set():
            watched = targets.watched
            with closing(_events(watched, stop)) as events:
                for heard in events:
                    step += 1
                    if heard is _QUIET and step < looks.due and self._aims.empty():
                        continue  # Nearly every step of a day ends here.
                    targets = self._latest(targets)
                    looks.aim(targets.live, step)
                    paths = heard.paths | looks.changes(step, is_polling=self._polls or bool(heard.trouble))
                    if (paths or heard.trouble != trouble) and not stop.is_set():
                        tell(Heard(paths, heard.trouble))
                    trouble = heard.trouble
                    if targets.watched != watched:
                        break
            if not stop.is_set():
                tell(Heard(frozenset([EVERYTHING] if targets.watched == watched and watched else []), trouble))
