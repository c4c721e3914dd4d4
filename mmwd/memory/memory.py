"""A store together with the index that serves it."""

import threading
from collections.abc import Callable
from pathlib import Path

from mmwd.errors import DiskFullError
from mmwd.logs import describe, log
from mmwd.memory.erasure import forks
from mmwd.memory.index.catalog import Reading
from mmwd.memory.index.index import Index, discard, finish_discarding, generations
from mmwd.memory.index.indexer import Backlog, Indexer, find_backlog
from mmwd.memory.index.parsing import origin_of, parse, split_lines
from mmwd.memory.store.model import Branch
from mmwd.memory.store.store import Store

_UNINDEXED_BYTES = 1 << 20


class Memory:
    def __init__(self, store: Store, index_root: Path | None) -> None:
        """With no root the index is in RAM, and after an erasure the caller makes a new `Memory`."""
        self.store, self.archive = store, store.archive
        self.index_root = index_root
        self._writing = threading.Lock()
        self._indexer: Indexer | None = None
        self.index = self._open_index()
        self.nearest: Callable[[str], dict[int, float]] = lambda text: {}  # By meaning, where that is on.

    def _open_index(self) -> Index:
        """The oldest generation is the complete one; a later one is a rebuild that was cut off."""
        counters = self.archive.counters()
        if not self.index_root:
            return Index(None, counters.erasures)
        finish_discarding(self.index_root)
        for erasures in generations(self.index_root):
            try:
                index = Index(self.index_root, erasures)
                if erasures <= counters.erasures and index.catalog.progress().highest <= counters.seq:
                    return index
                log("index_ahead_of_archive", "warning")
            except DiskFullError:
                raise
            except Exception as error:  # It is only a cache, so any fault has the same cure.
                log("index_unreadable", "warning", error=describe(error))
        self._discard_all_but(None)
        return Index(self.index_root, counters.erasures)

    def _discard_all_but(self, kept: Path | None) -> None:
        for folder in sorted(self.index_root.glob("*")) if self.index_root else ():
            if folder != kept and folder.exists():
                discard(folder)

    def backlog(self) -> Backlog:
        return find_backlog(self.store, self.index)

    def is_indexed(self) -> bool:
        return self.index.catalog.progress().seq == self.archive.counters().seq

    def catch_up(self, backlog: Backlog | None = None) -> None:
        """Index what is new, in this process."""
        with self._writing:
            indexer, self._indexer = self._indexer or Indexer(self.store, self.index), None
            try:
                indexer.add(backlog or self.backlog())
            except BaseException:
                del indexer  # The traceback would keep it, and so its lock, alive.
                raise
            self._indexer = indexer

    def rest(self) -> None:
        """Give up the writer: its threads, its memory and its lock."""
        with self._writing:
            indexer, self._indexer = self._indexer, None
            if indexer:
                indexer.close()

    def needs_rebuild(self) -> bool:
        """tantivy cannot erase in place, so erased text leaves only with the folder that holds it."""
        return self.index.erasures != self.archive.counters().erasures

    def adopt(self, erasures: int) -> None:
        """Serve from a generation that a worker has finished, and delete every other."""
        self.rest()
        with self._writing:
            if erasures == self.index.erasures:
                self.index.reload()
            else:
                self.index = Index(self.index_root, erasures)
            self._discard_all_but(self.index.folder)

    def rebuild(self) -> int:
        """Fill a new generation in this process while the old one serves. Gives the number to adopt."""
        index = Index(self.index_root, self.archive.counters().erasures)
        indexer = Indexer(self.store, index)
        try:
            indexer.add(find_backlog(self.store, index))
        finally:
            indexer.close()
        return index.erasures

    def start_over(self) -> None:
        """For an index that fails in use."""
        with self._writing:
            self._indexer = None
            self._discard_all_but(None)
            self.index = Index(self.index_root, self.archive.counters().erasures)

    def erase_pending(self) -> None:
        """Finish what a forget or a redaction began, except for the rebuild."""
        self.store.sweep()
        for branch_id in self.index.catalog.tainted():
            for branch in self.archive.branches("id = ?", branch_id):
                self.store.add_all(forks.blank_copies(self.archive, branch, self.store.forgotten_origins()))
            self.index.catalog.clear_taint(branch_id)
        self.archive.flush_erasures()

    def has_pending_erasures(self) -> bool:
        counters = self.archive.counters()
        is_unfinished = counters.flushed < counters.erasures or self.index.erasures != counters.erasures
        return is_unfinished or bool(self.store.unswept() or self.index.catalog.tainted())

    def is_cleared(self, branch: Branch) -> bool:
        """Whether a branch is known to hold no copy of a forgotten session, and so may leave."""
        if not (forgotten := self.store.forgotten_origins()):
            return True
        reading = self.index.catalog.reading(branch.id) or Reading(branch.id)
        if reading.tainted or self.needs_rebuild():
            return False
        if reading.seen >= branch.length or branch.length - reading.parsed > _UNINDEXED_BYTES:
            return reading.seen >= branch.length
        # A few new lines are looked at here, so that they need not wait for the next commit.
        lines = split_lines(self.archive.chunks(self.archive.path(branch), reading.parsed), reading.parsed)
        parsed = parse(branch.stream, lines, reading.outline)
        return not any(origin_of(message) in forgotten for each in parsed for *_, message in each.messages)
