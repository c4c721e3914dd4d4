"""The few places in which a new line can be expected. They are looked at before every answer.

The system reports a change up to a second late, and on macOS not at all while the file is held open.
"""

import heapq
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from mmwd.capture.roots import SourceFile, stamp_of

_FILES = 32
_FOLDERS = 48
_SETTLED_NS = 20_000_000  # A folder's time is coarse, so one that has just changed may change again unseen.
_UNSETTLED = -1


def folder_stamp(path: str) -> int:
    """When a name in it last came or went. 0 if there is no such folder."""
    try:
        changed = os.stat(path).st_ctime_ns
    except OSError:
        return 0
    return _UNSETTLED if abs(time.time_ns() - changed) < _SETTLED_NS else changed


class Live(NamedTuple):
    """Each place as it was last seen. Nothing in it is ever changed, so any thread may hold one."""

    files: tuple[SourceFile, ...] = ()
    folders: tuple[tuple[str, int], ...] = ()

    def changes(self) -> set[str]:
        """A folder is named with a slash at its end, which asks for a look at its own files only."""
        changed = {file.path for file in self.files if stamp_of(file) != file.stamp}
        return changed | {f"{path}/" for path, seen in self.folders if seen == _UNSETTLED or folder_stamp(path) != seen}

    def written_since(self, moment: int, *, with_databases: bool = False) -> "Live":
        """A database's own time says little, since it is its log that is written."""
        return Live(tuple(f for f in self.files if f.written > moment or (with_databases and f.is_database)))


def latest_files(files: Iterable[SourceFile]) -> list[SourceFile]:
    return heapq.nlargest(_FILES, files, key=lambda file: (file.is_database, file.written))


def likely_folders(stamps: dict[str, int], trees: set[str], files: Iterable[SourceFile]) -> dict[str, int]:
    """Those in which a new file would appear: the trees, the way down to each live file, and the latest to change."""
    needed = set(trees)
    for file in files:
        folder = os.path.dirname(file.path)
        while folder in stamps and folder not in needed:
            needed.add(folder)
            folder = os.path.dirname(folder)

    def likelihood(folder: str) -> tuple[bool, float]:
        return os.path.dirname(folder) in trees, float("inf") if stamps[folder] == _UNSETTLED else stamps[folder]

    others = heapq.nlargest(_FOLDERS, filter(stamps.get, stamps.keys() - needed), key=likelihood)
    return {folder: stamps.get(folder, 0) for folder in (*needed, *others)}
