"""Hear which paths have changed. What a watcher says is only a hint: the scanner looks for itself."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable

import anyio

from mmwd.logs import describe, log
from mmwd.texts import tr

EVERYTHING = ""  # In place of a path, when events were lost.
_RETRY_S = 5


class Watcher(ABC):
    name: str
    is_exact = False  # Whether `drain` reports every write that has finished.
    trouble = ""

    @abstractmethod
    def watch(self, path: str, *, is_tree: bool) -> None:
        """`is_tree` is false for a folder that matters only because a tree may appear in it."""

    @abstractmethod
    def drain(self) -> set[str]:
        """The paths that changed since the last call. It never waits."""

    @abstractmethod
    async def run(self, on_change: Callable[[], None]) -> None: ...


class InotifyWatcher(Watcher):
    """Costs nothing while idle, and a question can empty its queue on the spot."""

    name = "inotify"
    is_exact = True

    def __init__(self) -> None:
        from inotify_simple import INotify, flags

        self._flags, self._inotify = flags, INotify()
        self._paths: dict[int, frozenset[str]] = {}

    def watch(self, path: str, *, is_tree: bool) -> None:
        flags = self._flags
        wanted = flags.CREATE | flags.MOVED_TO | flags.DELETE_SELF | flags.MOVE_SELF | flags.MASK_ADD
        if is_tree:
            wanted |= flags.MODIFY | flags.ATTRIB | flags.DELETE | flags.MOVED_FROM
        try:
            watch = self._inotify.add_watch(path, wanted)
            self._paths[watch] = self._paths.get(watch, frozenset()) | {path}
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass
        except OSError as error:
            self.is_exact = False
            self.trouble = tr(
                "Cannot watch every folder ({strerror}), so mmwd polls. Raise fs.inotify.max_user_watches.",
                strerror=error.strerror,
            )

    def drain(self) -> set[str]:
        changed = set()
        for event in self._inotify.read(timeout=0):
            if event.mask & self._flags.Q_OVERFLOW:
                changed.add(EVERYTHING)
            changed |= {
                os.path.join(path, event.name) if event.name else path for path in self._paths.get(event.wd, ())
            }
            if event.mask & self._flags.IGNORED:
                self._paths.pop(event.wd, None)
        return changed

    async def run(self, on_change: Callable[[], None]) -> None:
        while True:
            await anyio.wait_readable(self._inotify.fileno())
            on_change()
            await anyio.sleep(0.02)


class PortableWatcher(Watcher):
    """watchfiles, for macOS. FSEvents says nothing of a file that is kept open, so the scanner polls too."""

    name = "watchfiles"

    def __init__(self) -> None:
        self._trees: set[str] = set()
        self._changed: set[str] = set()

    def watch(self, path: str, *, is_tree: bool) -> None:
        if is_tree and not any(path.startswith(f"{tree}/") for tree in self._trees):
            self._trees.add(path)

    def drain(self) -> set[str]:
        changed, self._changed = self._changed, set()
        return changed

    async def run(self, on_change: Callable[[], None]) -> None:
        from watchfiles import awatch

        while True:
            watched = set(filter(os.path.isdir, tuple(self._trees)))
            try:
                if not watched:
                    await anyio.sleep(1)
                    continue
                events = awatch(
                    *watched, watch_filter=None, step=100, debounce=300, rust_timeout=2000, yield_on_timeout=True
                )
                is_first = True  # What changed before the watch was set up gave no event.
                async for changes in events:
                    self._changed |= {path for _, path in changes} | ({EVERYTHING} if is_first else set())
                    is_first = False
                    if self._changed:
                        on_change()
                    if watched != set(filter(os.path.isdir, tuple(self._trees))):
                        break
                await events.aclose()
            except (OSError, RuntimeError) as error:  # The watch limit, or a name that is not UTF-8.
                log("watcher_failed", "warning", error=describe(error))
                self.trouble = tr("The watcher failed ({error}), so mmwd polls.", error=describe(error))
                await anyio.sleep(_RETRY_S)
            self._changed.add(EVERYTHING)
            on_change()


def make_watcher(choice: str) -> Watcher:
    if choice == "auto" and sys.platform == "linux":
        try:
            return InotifyWatcher()
        except OSError as error:
            watcher = PortableWatcher()
            watcher.trouble = tr(
                "Cannot use inotify ({strerror}), so mmwd polls. Raise fs.inotify.max_user_instances.",
                strerror=error.strerror,
            )
            return watcher
    return PortableWatcher()
