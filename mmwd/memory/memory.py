"""A store together with the index that serves it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mmwd.errors import DamagedError, DiskFullError
from mmwd.logs import describe, log
from mmwd.memory.index.checking import check_index
from mmwd.memory.index.index import FOLDER, Index, discard, finish_discarding
from mmwd.memory.index.indexer import Backlog, Indexer, find_backlog
from mmwd.memory.store.store import Store


class Pending(NamedTuple):
    """What one index lacks."""

    of: Index
    backlog: Backlog

    @property
    def size(self) -> int:
        return self.backlog.size


class Memory:
    def __init__(self, store: Store, index_root: Path | None) -> None:
        """With no root the index is in RAM."""
        self.store, self.archive = store, store.archive
        self.index_root = index_root
        self._writing = threading.Lock()
        self._indexer: Indexer | None = None
        self.index = self._open_index()
        self.nearest: Callable[[str], dict[int, float]] = lambda text: {}  # By meaning, where that is on.

    def _open_index(self) -> Index:
        if not self.index_root:
            return Index(None)
        finish_discarding(self.index_root)
        self._discard_all_but(FOLDER)
        try:
            index = Index(self.index_root)
            progress, counters = index.catalog.progress(), self.archive.counters()
            if progress.dropped <= counters.erasures and progress.highest <= counters.seq:
                return index
            log("index_ahead_of_archive", "warning")
        except (DiskFullError, KeyboardInterrupt):
            raise
        except BaseException as error:  # It is only a cache, so any fault has the same cure, a panic in tantivy too.
            log("index_unreadable", "warning", error=describe(error))
        self._discard_all_but("")
        return Index(self.index_root)

    def _discard_all_but(self, kept: str) -> None:
        for folder in sorted(self.index_root.glob("*")) if self.index_root else ():
            if folder.name != kept and folder.exists():
                discard(folder)

    def backlog(self) -> Pending:
        return Pending(index := self.index, find_backlog(self.store, index))

    def is_indexed(self) -> bool:
        return self.index.catalog.progress().seq == self.archive.counters().seq

    def is_ready(self) -> bool:
        """Whether a question can be answered in full with no more ado. One that is not is given a round of work."""
        with suppress(BaseException):
            return bool(self.index.terms()) and self.is_indexed()
        return False

    def show_new(self) -> None:
        """What another process has indexed. A fault shows again when that process has ended."""
        with suppress(BaseException):
            self.index.reload()

    def is_purged(self) -> bool:
        return self.index.catalog.progress().purged == self.archive.counters().erasures

    @contextmanager
    def _writer(self) -> Iterator[list[Indexer]]:
        """An indexer that is left in the list serves the next caller. None outlives an error, nor does its lock."""
        with self._writing:
            held, self._indexer = [self._indexer or Indexer(self.store, self.index)], None
            try:
                yield held
                self._indexer = next(iter(held), None)
            finally:
                held.clear()

    def catch_up(self, pending: Pending | None = None) -> None:
        """Index what is new, in this process."""
        with self._writer() as held:
            # Another thread may have thrown the index away since, and the new one lacks everything.
            held[0].add((pending if pending and pending.of is self.index else self.backlog()).backlog)

    def purge(self) -> None:
        """Take what was erased out of the index's own bytes, in this process."""
        if not self.index_root:
            self.start_over()
            self.catch_up()
            return
        with self._writer() as held:
            held.pop().purge()

    def check_index(self) -> Iterator[int]:
        """A step at a time. One that is damaged is thrown away."""
        index = self.index
        try:
            yield from check_index(index)
        except DamagedError as error:
            if index is self.index:
                log("index_damaged", "warning", error=describe(error))
                self.start_over()

    def rest(self) -> None:
        """Give up the writer: its threads, its memory and its lock."""
        with self._writing:
            indexer, self._indexer = self._indexer, None
            if indexer:
                indexer.close()

    def start_over(self) -> None:
        """For an index that fails in use."""
        with self._writing:
            self._indexer = None
            self._discard_all_but("")
            self.index = Index(self.index_root)
