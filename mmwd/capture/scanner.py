"""Work out which source files differ from what was read."""

import heapq
import os
import time
from collections.abc import Iterable, Iterator
from itertools import islice

from mmwd.capture.databases import changed_sessions
from mmwd.capture.exclusion import Exclusions, Treatment
from mmwd.capture.roots import Root, SourceFile, SourceTree, look_at, walk
from mmwd.capture.watcher import EVERYTHING, Watcher
from mmwd.errors import MmwdError
from mmwd.logs import describe
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.entries import session_subject

_LIVE_FILES = 16
_LONGEST_RETRY_S = 300
_BATCH_FILES = 500


def _latest(files: Iterable[SourceFile]) -> list[SourceFile]:
    return heapq.nlargest(_LIVE_FILES, files, key=lambda file: (file.is_database, file.written))


class Scanner:
    def __init__(self, cursors: Cursors, watcher: Watcher) -> None:
        self._cursors, self._watcher = cursors, watcher
        self.trees: list[SourceTree] = []
        self.unreadable: dict[str, str] = {}
        self._retries: dict[str, tuple[int, float, float]] = {}  # The stamp that failed, when to retry, the wait.
        self._closed_folders: set[str] = set()
        self._live: dict[str, SourceFile] = {}
        self._missing: list[str] = []
        self._databases: dict[str, int] = {}  # Those with nothing left to read, each with its stamp at that time.

    def add_roots(self, roots: Iterable[Root]) -> bool:
        new = [tree for root in roots for tree in root.trees() if tree not in self.trees]
        self.trees += new
        return bool(new)

    def live_changes(self) -> set[str]:
        """Some file systems send no events, so the latest files are looked at before every answer."""
        changed = {path for path, file in tuple(self._live.items()) if look_at(file.tree, path) != file}
        return changed | set(filter(os.path.isdir, self._missing))

    def concerns(self, path: str) -> bool:
        """False for other things that appear in the folders above a tree."""
        return any(f"{path}/".startswith(f"{t.folder}/") or t.folder.startswith(f"{path}/") for t in self.trees)

    def scan(self, paths: set[str]) -> list[SourceFile]:
        """Those of the files at or under these paths that have something to read."""
        if any(path == EVERYTHING or f"{t.folder}/".startswith(f"{path}/") for path in paths for t in self.trees):
            return self._scan_all()
        changed: dict[str, SourceFile] = {}
        for path in {self._on_disk(path.removesuffix("-wal")) for path in paths}:
            self._live.pop(path, None)
            tree = self._tree_of(path)
            if tree is None:
                continue
            if os.path.isdir(path):
                self._open_again(path)
                files = list(walk(tree, path, self._visit, self._refuse))
            elif file := look_at(tree, path):
                files = [file]
                if os.path.islink(path):
                    self._visit(tree, path)
            else:
                files = []
                self.succeeded(path)
            self._keep_live(files)
            for file in files:
                cursor = self._cursors.get(file.path)
                changed |= {each.path: each for each in self._due(file, cursor.stamp if cursor else None)}
        return list(changed.values())

    def _tree_of(self, path: str) -> SourceTree | None:
        """The innermost, as one client's folder may lie in another's."""
        around = (tree for tree in self.trees if path.startswith(f"{tree.folder}/"))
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
            changed = changed_sessions(database, self._cursors, also)
        except (MmwdError, OSError) as error:
            self.failed(database, describe(error))
            return []
        waiting = {file.path for file in changed}
        for path in [path for path in self._retries.keys() - waiting if f"{path}/".startswith(f"{database.path}/")]:
            self.succeeded(path)
        if not changed:
            self._databases[database.path] = database.stamp
        return [file for file in changed if self._is_due(file, None)]

    def _scan_all(self) -> list[SourceFile]:
        """In batches: the few files that are kept would pin the memory of a list of them all."""
        roll_call, failed = self._cursors.roll_call(), {path: self._on_disk(path) for path in self._retries}
        self._missing = [tree.folder for tree in self.trees if not os.path.isdir(tree.folder)]
        for folder in tuple(self._closed_folders):
            self._open_again(folder)
        due: list[SourceFile] = []
        live: list[SourceFile] = []
        found = self._walk_all()
        while files := list(islice(found, _BATCH_FILES)):
            live, present = _latest(live + files), {file.path for file in files}
            stamps = roll_call.stamps_of(present)
            failed = {path: place for path, place in failed.items() if place not in present}
            due += [each for file in files for each in self._due(file, stamps.get(file.path))]
        self._live = {file.path: file for file in live}
        for path in failed:
            self.succeeded(path)
        if gone := [path for path in roll_call.absent() if not os.path.exists(self._on_disk(path))]:
            self._cursors.drop(gone)
        return due

    def _walk_all(self) -> Iterator[SourceFile]:
        for tree in self.trees:
            above = os.path.dirname(tree.folder)
            while not os.path.isdir(above):
                above = os.path.dirname(above)
            self._watcher.watch(above, is_tree=False)
            yield from walk(tree, tree.folder, self._visit, self._refuse)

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

    def _keep_live(self, files: list[SourceFile]) -> None:
        known = self._live | {file.path: file for file in files}
        self._live = {file.path: file for file in _latest(known.values())}

    def _is_due(self, file: SourceFile, stamp: int | None) -> bool:
        failed_stamp, retry_at, _ = self._retries.get(file.path, (None, 0, 0))
        is_waiting = failed_stamp == file.stamp and time.monotonic() < retry_at
        return file.stamp != stamp and not is_waiting and (file.size > 0 or stamp is not None)

    def _visit(self, tree: SourceTree, path: str) -> None:
        self._watcher.watch(path, is_tree=True)

    def _refuse(self, folder: str, error: OSError) -> None:
        self._closed_folders.add(folder)
        self.unreadable[folder] = error.strerror or str(error)

    def _open_again(self, folder: str) -> None:
        self._closed_folders.discard(folder)
        self.unreadable.pop(folder, None)

    def failed(self, file: SourceFile, reason: str) -> None:
        wait = min(_LONGEST_RETRY_S, 2 * self._retries.get(file.path, (0, 0, 1))[2])
        self._retries[file.path] = file.stamp, time.monotonic() + wait, wait
        self.unreadable[file.path] = reason

    def succeeded(self, path: str) -> None:
        if self._retries.pop(path, None):
            self.unreadable.pop(path, None)

    def retries(self, *, now: bool = False) -> set[str]:
        """Files that failed and have waited long enough."""
        if now:
            self._retries = {path: (stamp, 0, wait) for path, (stamp, _, wait) in self._retries.items()}
        return {path for path, (_, at, _) in tuple(self._retries.items()) if at <= time.monotonic()}
