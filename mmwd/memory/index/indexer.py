"""Bring an index up to date with the archive."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import tantivy

from mmwd.errors import DiskFullError
from mmwd.memory.index import purging
from mmwd.memory.index.catalog import ORDINAL_BITS, Place, Reading
from mmwd.memory.index.documents import (
    Indexed,
    Searched,
    branch_tags,
    document,
    indexed_note,
    indexed_passage,
    searched,
)
from mmwd.memory.index.extraction import Extract, Task, extract_all
from mmwd.memory.index.extractors import Extractors
from mmwd.memory.index.index import Index, messages_among, number_range, tag
from mmwd.memory.index.work.lineage import spoilt_branches
from mmwd.memory.index.work.rows import Rows
from mmwd.memory.store.entries import ForgetPast, ForgetSession, Item, Note, Tombstone, kind_of
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.passages import passages_of
from mmwd.memory.store.store import Forgotten, Store

_SMALL_HEAP, _BULK_HEAP = 16_000_000, 96_000_000  # For each thread.
_MAX_WRITERS = 8  # tantivy's own limit.
_FIRST_COMMIT_S, _LONGEST_COMMIT_S = 0.4, 8.0  # Early results soon, then large segments.
_MAX_UNCOMMITTED = 100_000
_DELETED_AT_ONCE = 20_000
_KINDS = (kind_of(Note), kind_of(ForgetSession), kind_of(ForgetPast))


class Due(NamedTuple):
    branch: Branch
    session: Session
    tags: str


class Backlog(NamedTuple):
    seq: int
    erasures: int
    erased: Sequence[int] = ()  # Branches and notes to drop. What is left of them is among the next two.
    branches: Sequence[Due] = ()  # The newest first.
    notes: Sequence[tuple[int, Note]] = ()
    tombstones: Sequence[Tombstone] = ()
    size: int = 0


def find_backlog(store: Store, index: Index) -> Backlog:
    archive, counters, done = store.archive, store.archive.counters(), index.catalog.progress()
    if counters.seq == done.seq:
        return Backlog(counters.seq, counters.erasures)
    # A new index has nothing to drop.
    erased = archive.erased_since(done.dropped) if done.highest and counters.erasures > done.dropped else []
    again = set(erased)
    changed = {each.id: each for each in [*archive.changed_branches(done.seq), *archive.branches_numbered(erased)]}
    sessions = archive.sessions_named(branch.session for branch in changed.values())
    branches, size = [], 0
    for branch in changed.values():
        if session := sessions.get((branch.client, branch.session)):
            seen, old_tags = (-1, "") if branch.id in again else index.catalog.seen(branch.id)
            if (tags := branch_tags(session, branch)) != old_tags or seen < branch.length:
                branches.append(Due(branch, session, tags))
                size += branch.length - max(0, seen)
    branches.sort(key=lambda due: due.branch.written, reverse=True)
    stored = store.ledger.between(done.seq, counters.seq, _KINDS)
    notes = {number: note for note, number, *_ in stored if isinstance(note, Note)}
    notes = {at: note for at, note in notes.items() if note.item or not index.catalog.places([at << ORDINAL_BITS])}
    for number in erased:
        notes |= store.ledger.notes_at([number])
    tombstones = [each.entry for each in stored if isinstance(each.entry, Tombstone)]
    size += sum(len(note.text) for note in notes.values())
    return Backlog(counters.seq, counters.erasures, erased, branches, sorted(notes.items()), tombstones, size)


class Indexer:
    """Holds the index's one writer. Terms are committed first, then the catalog that vouches for them."""

    def __init__(self, store: Store, index: Index, *, threads: int = 0) -> None:
        """With `threads`, so many processes read the archive. With none, this one does."""
        self._store, self._index, self._threads = store, index, threads
        self._extractors = Extractors(store.archive, threads)
        self._writer = self._new_writer()
        self._progress = index.catalog.progress()
        self._readings: dict[int, Reading] = {}
        self._places: list[Place] = []
        self._work = Rows()
        self._interval, self._committed = _FIRST_COMMIT_S, time.monotonic()
        self.read_bytes = 0
        # A crash between the two commits leaves terms that are about to be added again.
        index.reload()
        unvouched = number_range("batch", self._progress.batch + 1, None)
        self._has_changes = bool(index.searcher.search(unvouched, 1, count=False).hits)
        if self._has_changes:
            self._writer.delete_documents_by_query(unvouched)

    def _new_writer(self) -> tantivy.IndexWriter:
        threads = min(_MAX_WRITERS, (self._threads + 1) // 2)  # Analysing is under half of the work.
        return self._index.terms().writer(threads * _BULK_HEAP or _SMALL_HEAP, threads or 1)

    def add(self, backlog: Backlog) -> None:
        """Index a backlog and commit it. After an error, this indexer must not be used again."""
        self._committed, catalog = time.monotonic(), self._index.catalog
        if not self._progress.highest:
            self._progress = self._progress._replace(dropped=backlog.erasures, purged=backlog.erasures)
        self._progress = self._progress._replace(highest=self._store.archive.counters().seq)
        self._drop(backlog.erased)
        for tombstone in backlog.tombstones:
            copies = {place.branch for place in catalog.prompts(tombstone.origins)}
            catalog.taint(copies | catalog.children(tombstone.session).keys())
        thread_number = cache(self._store.ledger.first_on)
        for number, note in backlog.notes:
            if not note.item:
                self._add_note(number, note)
            elif thread := thread_number(note.item.thread):
                self._add_item(number, note, note.item, thread)
        if backlog.notes and len(backlog.branches) > 1:
            self._commit()  # Notes get a small segment, which is quick to rewrite when one is forgotten.
        self._add_branches(backlog.branches)
        self._taint_copies(backlog)
        self._progress = self._progress._replace(seq=backlog.seq, dropped=backlog.erasures)
        self._commit()

    def purge(self) -> None:
        """Rewrite the segments that hold what was dropped. This indexer must not be used again."""
        self.close()
        while purging.dirty_segments(self._index):  # A merge may make another of a segment that is being emptied.
            self._writer = self._new_writer()
            for size in purging.rewrite_dirty(self._store, self._index, self._writer, self._progress.batch):
                self.read_bytes += size
            with self._explained():
                self._writer.commit()
            self.close()
        purging.remove_leftovers(self._index)
        if self._index.catalog.db.drop_log():
            self._index.catalog.save(self._progress._replace(purged=self._progress.dropped))

    def close(self) -> None:
        self._extractors.close()
        self._writer.wait_merging_threads()
        self._index.reload()

    def _drop(self, owners: Sequence[int]) -> None:
        if not owners:
            return
        ids = self._index.catalog.messages_of(owners)
        for start in range(0, len(ids), _DELETED_AT_ONCE):
            self._writer.delete_documents_by_query(messages_among(ids[start : start + _DELETED_AT_ONCE]))
            self._has_changes = True
        self._commit()
        self._index.catalog.drop(owners, ids)

    def _add_note(self, number: int, note: Note) -> None:
        self._add_written(Place(number << ORDINAL_BITS, 0, 0, 0, "note", note.created), indexed_note(note))

    def _add_item(self, number: int, note: Note, item: Item, thread: int) -> None:
        """A thread is indexed like a session, so that its passages rank with their neighbours."""
        reading = self._readings.get(thread) or self._index.catalog.reading(thread) or Reading(thread)
        if self._index.catalog.has_item(number):
            return
        if item.version > 1:  # The earlier version, and the facts drawn from it.
            self._writer.delete_documents_by_term("tags", tag("i", item.key))
        for passage in passages_of(note):
            message_id = (thread << ORDINAL_BITS) + reading.count
            reading.count += 1
            place = Place(message_id, number, 0, passage.number, "user", note.created)
            self._add_written(place, indexed_passage(item, passage))
        self._readings[thread] = reading

    def _add_written(self, place: Place, written: Indexed) -> None:
        self._add_document(place, searched(place.role, written.text), written.tags)

    def _add_document(self, place: Place, content: Searched, tags: str) -> None:
        self._writer.add_document(document(place, content, tags, self._progress.batch + 1))
        self._places.append(place)
        self._has_changes = True

    def _add_branches(self, branches: Sequence[Due]) -> None:
        tasks, forgotten = map(self._task, branches), self._store.forgotten()
        for made in self._extractors.extract_all(tasks) if self._threads else extract_all(self._store.archive, tasks):
            reading = self._readings[made.task.branch.id] = made.task.reading
            self._work.extend(made.work)
            reading.tainted |= _is_tainted(made, forgotten)
            self.read_bytes += made.size
            for place, content in zip(made.places, made.texts, strict=True):
                self._add_document(place, content, reading.tags)
            if time.monotonic() - self._committed > self._interval or len(self._places) > _MAX_UNCOMMITTED:
                self._commit()
                self._interval = min(2 * self._interval, _LONGEST_COMMIT_S)

    def _taint_copies(self, backlog: Backlog) -> None:
        """The client still has what was forgotten, so any new line of such a copy may repeat it."""
        if backlog.branches or backlog.tombstones:
            spoilt = spoilt_branches(self._store, self._index.catalog, self._readings.values())
            for reading in (each for each in self._readings.values() if each.id in spoilt):
                reading.tainted = True
            due = {each.branch.id for each in backlog.branches}
            self._index.catalog.taint(spoilt if backlog.tombstones else spoilt & due)

    def _task(self, due: Due) -> Task:
        branch, session, tags = due
        reading = self._index.catalog.reading(branch.id) or Reading(branch.id, tags=tags)
        reading.tags, reading.is_retagged, reading.born = (
            tags,
            reading.is_retagged or reading.tags != tags,
            session.born,
        )
        return Task(branch, reading, session.folders[0].path if session.folders else "")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if "No space left" in str(error) or "StorageFull" in str(error):
                raise DiskFullError(str(self._index.folder)) from error
            raise

    def _commit(self) -> None:
        if self._has_changes:
            with self._explained():
                self._writer.commit()
            self._progress = self._progress._replace(batch=self._progress.batch + 1)
        self._index.catalog.save(self._progress, self._readings.values(), self._places, self._work)
        if self._has_changes:
            self._index.reload()
        self._readings, self._places, self._work, self._has_changes = {}, [], Rows(), False
        self._committed = time.monotonic()


def _is_tainted(made: Extract, forgotten: Forgotten) -> bool:
    """Whether it may hold copies of what was forgotten."""
    if made.has_new_parent and made.task.reading.overview.parent in forgotten.sessions:
        return True
    tombstones = (forgotten.origins.get(place.origin) for place in made.places) if forgotten.origins else ()
    return any(each and each.session != made.task.branch.session for each in tombstones)
