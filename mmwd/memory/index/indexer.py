"""Bring an index up to date with the archive."""

import time
from functools import cache
from typing import NamedTuple

import tantivy

from mmwd.clients import Outline
from mmwd.errors import DiskFullError, NotFoundError
from mmwd.memory.index.analysis import searchable
from mmwd.memory.index.catalog import ORDINAL_BITS, Progress, Reading
from mmwd.memory.index.index import PROSE, TOOL, TOOL_ROLES, Index, message_range, number_range, tag
from mmwd.memory.index.parsing import origin_of, parse, split_lines
from mmwd.memory.index.traits import TRAIT_BITS, traits_of
from mmwd.memory.store.entries import Item, Note, kind_of
from mmwd.memory.store.frames import BadFrameError
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.passages import directories, passages_of, records_path
from mmwd.memory.store.store import Store

_SMALL_HEAP, _BULK_HEAP = 16_000_000, 96_000_000  # For each thread.
_FIRST_COMMIT_S, _LONGEST_COMMIT_S = 0.4, 8.0  # Early results soon, then large segments.
_MAX_UNCOMMITTED = 100_000


class Backlog(NamedTuple):
    seq: int
    branches: list[tuple[Branch, str]]  # With its tags; the newest first.
    notes: list[tuple[int, Note]]
    size: int


def _tags(session: Session, branch: Branch) -> str:
    names = {"p": session.project, "c": branch.client, "d": branch.device}
    return " ".join(tag(kind, value) for kind, value in names.items())


def _item_tags(key: str, path: str) -> str:
    """Each folder above it counts as its project, which lets a search keep to one."""
    return " ".join([tag("i", key), *(tag("p", folder) for folder in directories(path))])


def find_backlog(store: Store, index: Index) -> Backlog:
    seq, done = store.archive.counters().seq, index.catalog.progress().seq
    if seq == done:
        return Backlog(seq, [], [], 0)
    branches, size = [], 0
    for branch in store.archive.branches("seq > ?", done):
        seen, old_tags = index.catalog.seen(branch.id)
        if (session := store.archive.session(branch.client, branch.session)) is None:
            continue
        tags = _tags(session, branch)
        if seen < branch.length or tags != old_tags:
            branches.append((branch, tags))
            size += branch.length - (seen if tags == old_tags else 0)
    branches.sort(key=lambda pair: pair[0].written, reverse=True)
    stored = store.ledger.select("kind = ? AND seq > ? AND seq <= ? ORDER BY seq", kind_of(Note), done, seq)
    notes = [
        (number, note)
        for note, number, *_ in stored
        if isinstance(note, Note) and (note.item or not index.catalog.places([number << ORDINAL_BITS]))
    ]
    return Backlog(seq, branches, notes, size + sum(len(note.text) for _, note in notes))


class Indexer:
    """Holds the index's one writer. Terms are committed first, then the catalog that vouches for them."""

    def __init__(self, store: Store, index: Index, *, threads: int = 0) -> None:
        self._store, self._index = store, index
        self._writer = index.terms().writer(threads * _BULK_HEAP or _SMALL_HEAP, threads or 1)
        self._progress = index.catalog.progress()
        self._readings: dict[int, Reading] = {}
        self._places: list[tuple[object, ...]] = []
        self._dropped: list[int] = []
        self._interval, self._committed = _FIRST_COMMIT_S, time.monotonic()
        self.read_bytes = 0
        # A crash between the two commits leaves terms that are about to be added again.
        index.reload()
        unvouched = number_range("batch", self._progress.batch + 1, None)
        self._has_changes = bool(index.searcher.search(unvouched, 1, count=False).hits)
        if self._has_changes:
            self._writer.delete_documents_by_query(unvouched)

    def add(self, backlog: Backlog) -> None:
        """Index a backlog and commit it. After an error, this indexer must not be used again."""
        self._committed = time.monotonic()
        self._progress = self._progress._replace(highest=self._store.archive.counters().seq)
        thread_number = cache(self._store.ledger.first_on)
        for number, note in backlog.notes:
            if not note.item:
                self._add_note(number, note)
            elif thread := thread_number(note.item.thread):
                self._add_item(number, note, note.item, thread)
        forgotten = self._store.forgotten_origins()
        for branch, tags in backlog.branches:
            self._add_branch(branch, tags, forgotten)
        self._progress = self._progress._replace(seq=backlog.seq)
        self._commit()

    def close(self) -> None:
        self._writer.wait_merging_threads()
        self._index.reload()

    def _add_note(self, number: int, note: Note) -> None:
        names = {"p": note.project, "c": note.client, "d": note.device, "w": note.workspace.casefold()}
        tags = " ".join(tag(kind, value) for kind, value in names.items())
        text = f"{note.text}\n{note.fact_key}"
        if note.fact:
            tags = _item_tags(note.fact.key, records_path(note.fact.thread))
        self._add_document(number << ORDINAL_BITS, "note", text, note.created, tags)
        self._places.append((number << ORDINAL_BITS, 0, 0, 0, "note", note.created, 0, 0, False))

    def _add_item(self, number: int, note: Note, item: Item, thread: int) -> None:
        """A thread is indexed like a session, so that its passages rank with their neighbours."""
        reading = self._readings.get(thread) or self._index.catalog.reading(thread) or Reading(thread)
        if number <= reading.seen:
            return
        if item.version > 1:  # The earlier version, and the facts drawn from it.
            self._writer.delete_documents_by_term("tags", tag("i", item.key))
        for passage in passages_of(note):
            message_id = (thread << ORDINAL_BITS) + reading.count
            reading.count += 1
            text = f"{item.author} {item.title} {' '.join(item.about)}\n{passage.text}"
            self._add_document(message_id, "user", text, note.created, _item_tags(item.key, passage.path))
            self._places.append((message_id, number, 0, passage.number, "user", note.created, 0, 0, False))
        reading.seen = number
        self._readings[thread] = reading

    def _add_document(
        self, message_id: int, role: str, text: str, when: int, tags: str, is_minor: bool = False
    ) -> None:
        document = tantivy.Document()
        document.add_text(TOOL if role in TOOL_ROLES else PROSE, searchable(text))
        document.add_text("tags", f"{role} {tags} minor" if is_minor else f"{role} {tags}")
        document.add_integer("id", message_id << TRAIT_BITS | traits_of(role, text, is_minor=is_minor))
        document.add_integer("minute", when // 60_000)
        document.add_integer("batch", self._progress.batch + 1)
        self._writer.add_document(document)
        self._has_changes = True

    def _add_branch(self, branch: Branch, tags: str, forgotten: frozenset[int]) -> None:
        reading = self._index.catalog.reading(branch.id)
        if reading and reading.tags != tags:
            self._writer.delete_documents_by_query(message_range(branch.id))
            self._dropped.append(branch.id)
            self._has_changes, reading = True, None
        reading = reading or Reading(branch.id, tags=tags)
        try:
            self._read(branch, reading, forgotten)
        except (NotFoundError, BadFrameError):  # Forgotten meanwhile, or damaged: the others go on.
            reading.outline.damaged += 1
        reading.seen = branch.length
        self._readings[branch.id] = reading

    def _read(self, branch: Branch, reading: Reading, forgotten: frozenset[int]) -> None:
        """A new branch is parsed from the stream's start, for the parser's state; only its own part is added."""
        archive, outline = self._store.archive, reading.outline
        lines = split_lines(archive.chunks(archive.path(branch), reading.parsed), reading.parsed)
        for line, _, messages in parse(branch.stream, lines, outline):
            reading.parsed = reading.seen = line.end
            self.read_bytes += line.end - line.offset
            if line.end <= branch.fork:
                _forget_faults(outline)
                continue
            for part, when, message in messages:
                origin = origin_of(message)
                if origin in forgotten:
                    reading.tainted = True
                    continue
                message_id, when = (branch.id << ORDINAL_BITS) + reading.count, when or branch.updated
                reading.count += 1
                is_minor = message.is_copy or outline.is_agent or outline.is_headless
                self._add_document(message_id, message.role, message.text, when, reading.tags, is_minor)
                key = origin and origin ^ message.variant
                size = line.end - line.offset
                self._places.append(
                    (message_id, line.offset, size, part, message.role, when, key, origin, message.is_copy)
                )
            if time.monotonic() - self._committed > self._interval or len(self._places) > _MAX_UNCOMMITTED:
                self._readings[branch.id] = reading
                self._commit()
                self._interval = min(2 * self._interval, _LONGEST_COMMIT_S)

    def _commit(self) -> None:
        if self._has_changes:
            try:
                self._writer.commit()
            except ValueError as error:
                if "No space left" in str(error) or "StorageFull" in str(error):
                    raise DiskFullError(str(self._index.folder)) from error
                raise
            self._progress = Progress(*self._progress[:2], self._progress.batch + 1)
        self._index.catalog.save(self._progress, self._dropped, self._readings.values(), self._places)
        if self._has_changes:
            self._index.reload()
        self._readings, self._places, self._dropped, self._has_changes = {}, [], [], False
        self._committed = time.monotonic()


def _forget_faults(outline: Outline) -> None:
    """They were counted on the parent branch."""
    outline.damaged = outline.unknown = outline.oversized = 0
