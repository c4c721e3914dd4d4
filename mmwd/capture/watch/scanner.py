"""Work out which source files differ from what was read."""

import os
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from mmwd.backoff import backoff_s
from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.capture.roots import SourceFile, SourceTree, look_at, walk
from mmwd.capture.watch.databases import changed_sessions, summary_of
from mmwd.capture.watch.live import Live, folder_stamp, latest_files, likely_folders
from mmwd.capture.watch.watcher import EVERYTHING, Targets
from mmwd.clients import CLIENTS
from mmwd.errors import MmwdError
from mmwd.logs import describe
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.entries import session_subject

_LONGEST_RETRY_S = 300
_BATCH_FILES = 500
_MAX_WATCHED = 1000  # Links, and folders inside trees. Further ones are seen by the next scan.


class _Retry(NamedTuple):
    stamp: int | None = None  # Of the file when it failed.
    at: float = 0
    failures: int = 0


def _is_watched(tree: SourceTree, folder: str) -> bool:
    name, relative = tree.folder[len(tree.root.folder) + 1 :] or ".", tree.relative(folder) or ""
    return (folder == tree.folder or bool(relative)) and CLIENTS[tree.root.client].watches(name, relative)


class Scanner:
    """For one thread at a time."""

    def __init__(self, cursors: Cursors) -> None:
        self._cursors = cursors
        self.trees: tuple[SourceTree, ...] = ()
        self.unreadable: dict[str, str] = {}
        self._retries: dict[str, _Retry] = {}
        self._closed_folders: set[str] = set()
        self._live: dict[str, SourceFile] = {}
        self._folders: dict[str, int] = {}
        self._newest_folder = 0  # At the last full scan, by the file system's own clock.
        self._links: set[str] = set()
        self._inner: set[str] = set()  # Watched folders in trees that hold too much else to be watched whole.
        self._databases: dict[str, int] = {}  # Those with nothing left to read, each with its stamp at that time,
        self._summaries: dict[str, object] = {}  # and with its summary.

    def targets(self) -> Targets:
        """A database is always live, and the folder around it holds much else, so that is not watched."""
        self._folders = likely_folders(self._folders, {tree.folder for tree in self.trees}, self._live.values())
        trees = [tree.folder for tree in self.trees if self._folders[tree.folder] and _is_watched(tree, tree.folder)]
        live = Live(tuple(self._live.values()), tuple(self._folders.items()))
        return Targets(
            frozenset([*trees, *sorted(self._links)[:_MAX_WATCHED], *sorted(self._inner)[:_MAX_WATCHED]]), live
        )

    def scan(self, paths: set[str]) -> list[SourceFile]:
        """Those of the files at or under these paths that have something to read."""
        if EVERYTHING in paths:
            return self._scan_all()
        changed: dict[str, SourceFile] = {}
        for path in {self._on_disk(path.removesuffix("-wal")) for path in paths}:
            files = self._look(path.removesuffix("/"), is_shallow=path.endswith("/"))
            known = self._live | {file.path: file for file in files}
            self._live = {file.path: file for file in latest_files(known.values())}
            for first in range(0, len(files), _BATCH_FILES):
                batch = files[first : first + _BATCH_FILES]
                stamps = self._cursors.roll_call().stamps_of(file.path for file in batch)
                changed |= {each.path: each for file in batch for each in self._due(file, stamps.get(file.path))}
        return list(changed.values())

    def _look(self, path: str, *, is_shallow: bool) -> list[SourceFile]:
        self._live.pop(path, None)
        self._folders.pop(path, None)
        if (tree := self._tree_of(path)) is None:
            return []
        if os.path.isdir(path):
            self._open_again(path)
            return list(
                walk(
                    tree, path, partial(self._visit, tree, path, self._newest_folder if is_shallow else 0), self._refuse
                )
            )
        if not (file := look_at(tree, path)):
            self.succeeded(path)
            return []
        self._links |= {path} if os.path.islink(path) else set()
        return [file]

    def _visit(self, tree: SourceTree, start: str, since: int, path: str, is_link: bool) -> bool:
        """Below `start`, a folder that is older than `since` is passed over."""
        if is_link:
            self._links.add(path)
        if is_link and not os.path.isdir(path):
            return False
        if path != tree.folder and _is_watched(tree, path):
            self._inner.add(path)
        stamp = folder_stamp(path)
        if path != start and 0 < stamp < since:
            return False
        self._folders[path] = stamp
        return True

    def _tree_of(self, path: str) -> SourceTree | None:
        """The innermost, as one client's folder may lie in another's."""
        around = (tree for tree in self.trees if f"{path}/".startswith(f"{tree.folder}/"))
        return max(around, key=lambda tree: len(tree.folder), default=None)

    def _on_disk(self, path: str) -> str:
        """For a session of a database, the database."""
        return above if os.path.isfile(above := os.path.dirname(path)) else path

    def _due(self, file: SourceFile, stamp: int | None) -> list[SourceFile]:
        if not file.is_database:
            return [file] if self._is_due(file, stamp) else []
        return self._sessions(file, set()) if self._is_due(file, self._databases.get(file.path)) else []

    def _sessions(self, database: SourceFile, also: set[str]) -> list[SourceFile]:
        try:
            summary = summary_of(database)
            is_same = not also and summary is not None and summary == self._summaries.get(database.path)
            changed = [] if is_same else changed_sessions(database, self._cursors, also)
        except (MmwdError, OSError) as error:
            self.failed(database, describe(error))
            return []
        waiting = {file.path for file in changed}
        for path in [path for path in self._retries.keys() - waiting if f"{path}/".startswith(f"{database.path}/")]:
            self.succeeded(path)
        self._summaries[database.path] = None if changed else summary
        if not changed:
            self._databases[database.path] = database.stamp
        return [file for file in changed if self._is_due(file, None)]

    def _scan_all(self) -> list[SourceFile]:
        """In batches: the few files that are kept would pin the memory of a list of them all."""
        roll_call, failed = self._cursors.roll_call(), {path: self._on_disk(path) for path in self._retries}
        self._folders, self._links, self._inner = {}, set(), set()
        self._summaries = {}
        for folder in tuple(self._closed_folders):
            self._open_again(folder)
        due: list[SourceFile] = []
        live: list[SourceFile] = []
        found = self._walk_all()
        while files := list(islice(found, _BATCH_FILES)):
            live, present = latest_files(live + files), {file.path for file in files}
            stamps = roll_call.stamps_of(present)
            failed = {path: place for path, place in failed.items() if place not in present}
            due += [each for file in files for each in self._due(file, stamps.get(file.path))]
        self._live = {file.path: file for file in live}
        self._newest_folder = max(self._folders.values(), default=0)
        for path in failed:
            self.succeeded(path)
        if gone := [path for path in roll_call.absent() if not os.path.exists(self._on_disk(path))]:
            self._cursors.drop(gone)
        return due

    def _walk_all(self) -> Iterator[SourceFile]:
        for tree in self.trees:
            yield from walk(tree, tree.folder, partial(self._visit, tree, tree.folder, 0), self._refuse)

    def readmitted(self, exclusions: Exclusions) -> list[SourceFile]:
        """Files of projects that are no longer excluded."""
        subjects = {
            path: session_subject(c.stream.client, c.stream.session)
            for path, c in self._cursors.in_state("excluded").items()
        }
        return self._files(path for path, each in subjects.items() if exclusions.judge(each, []) != Treatment.EXCLUDED)

    def unchecked(self, before: int) -> list[SourceFile]:
        """Files that were only appended to, as far as is known, and not after `before`."""
        return [file for file in self._files(self._cursors.in_state("appended")) if file.written <= before]

    def _files(self, paths: Iterable[str]) -> list[SourceFile]:
        wanted = set(paths)
        found = (look_at(tree, path) for path in set(map(self._on_disk, wanted)) if (tree := self._tree_of(path)))
        due = [file for file in found if file and self._is_due(file, None)]
        return [each for file in due for each in (self._sessions(file, wanted) if file.is_database else [file])]

    def _is_due(self, file: SourceFile, stamp: int | None) -> bool:
        failed_stamp, retry_at, _ = self._retries.get(file.path, _Retry())
        is_waiting = failed_stamp == file.stamp and time.monotonic() < retry_at
        return file.stamp != stamp and not is_waiting and (file.size > 0 or stamp is not None)

    def _refuse(self, folder: str, error: OSError) -> None:
        self._closed_folders.add(folder)
        self.unreadable[folder] = error.strerror or str(error)

    def _open_again(self, folder: str) -> None:
        self._closed_folders.discard(folder)
        self.unreadable.pop(folder, None)

    def failed(self, file: SourceFile, reason: str) -> None:
        failures = self._retries.get(file.path, _Retry()).failures + 1
        self._retries[file.path] = _Retry(
            file.stamp, time.monotonic() + backoff_s(failures, _LONGEST_RETRY_S), failures
        )
        self.unreadable[file.path] = reason

    def succeeded(self, path: str) -> None:
        if self._retries.pop(path, None):
            self.unreadable.pop(path, None)

    def retries(self, *, now: bool = False) -> set[str]:
        """Files that failed and have waited long enough."""
        if now:
            self._databases, self._summaries = {}, {}
            self._retries = {path: each._replace(at=0) for path, each in self._retries.items()}
        return {path for path, each in self._retries.items() if each.at <= time.monotonic()}
