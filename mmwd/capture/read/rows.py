"""Turn the rows of one session that have changed into lines at the end of its stream."""

import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mmwd import clock
from mmwd.capture.read.admission import Admission, Stated
from mmwd.capture.read.source import CHUNK_BYTES, Source
from mmwd.capture.roots import SourceFile
from mmwd.clients import CLIENTS, Stream
from mmwd.clients.rows import Table, to_line, to_record
from mmwd.masking import Masker
from mmwd.memory.index.parsing import split_lines
from mmwd.memory.store.device.cursors import Cursor, Cursors, Seen
from mmwd.memory.store.frames import cut
from mmwd.memory.store.model import Branch, Position, Session, Tree, Writer, check_names
from mmwd.memory.store.store import ForgottenError, Store

Stages = dict[str, object]
_SETTLED_MS = 2000


def capture_rows(store: Store, admission: Admission, file: SourceFile) -> None:
    with CLIENTS[file.tree.root.client].open_table(file.on_disk) as table:
        capture_table(store, admission, file, table)


def capture_table(store: Store, admission: Admission, file: SourceFile, table: Table) -> None:
    cursors, stream = Cursors(store.db), Stream(file.tree.root.client, file.session or table.sessions()[0].session)
    check_names(stream)
    cursor = cursors.get(file.path)
    if not cursor or cursor.stream != stream or admission.has_lost(cursor):
        cursors.drop([file.path])
        cursor = Cursor(stream)
    versions = table.versions(stream.session)
    try:
        admission.refuse_forgotten(stream)
        _Follower(store, admission, file, table, cursor).follow(versions)
    except ForgottenError:
        cursors.drop([file.path])
        cursor = Cursor(stream, state="forgotten")
    cursor.stamp, cursor.rows, cursor.size = file.stamp, len(versions), 0
    cursors.put(file.path, cursor)


class _Follower:
    def __init__(self, store: Store, admission: Admission, file: SourceFile, table: Table, cursor: Cursor) -> None:
        self._store, self._admission, self._file, self._table, self._cursor = store, admission, file, table, cursor
        self._cursors = Cursors(store.db)
        self._session = cursor.stream.session
        self._opened = clock.now()
        self._lines = bytearray()
        self._seen: dict[str, Seen | None] = {}
        self._side_files: dict[str, Path] = {}

    def follow(self, versions: dict[str, int]) -> None:
        if not versions or (self._cursor.state == "excluded" and not self._admit()):
            return
        known = self._cursors.rows(self._file.path)
        new, tree = versions.keys() - known.keys(), self._store.archive.tree(self._cursor.stream)
        if not new and self._table.is_remnant(self._session):
            return
        at = self._cursor.position
        ahead = [leaf for leaf in tree.leaves() if leaf.length > at.offset and tree.leads_through(leaf, at)]
        if ahead and not new and known.keys() <= versions.keys():
            # An import begins by changing the session's own row. Storing that alone would start a branch.
            versions = versions | {self._session: known[self._session].version}
        imported = self._skip_imported(tree, ahead if new else [], new, versions)
        for name, version in versions.items():
            before = known.get(name)
            if before and before.version == version:
                continue
            if not (row := self._table.row(self._session, name, is_update=before is not None)):
                continue
            line = to_line(row.record)
            # A version is often a time: a row that is this fresh may change again and keep it.
            is_fresh = abs(self._opened - version) < _SETTLED_MS
            seen = Seen(-1 if is_fresh else version, zlib.crc32(line))
            if seen != before:
                self._seen[name] = seen
            is_stored = name in imported and imported[name] == self._table.stage(row.record)
            if not is_stored and not (before and before.crc == seen.crc):
                self._lines += line
                self._side_files.update(row.side_files)
            if len(self._lines) > CHUNK_BYTES and not self._store_lines():
                return
        for name in sorted(known.keys() - versions.keys()):
            if removal := self._table.removal(name):
                self._lines += to_line(removal)
            self._seen[name] = None
        self._store_lines()

    def _skip_imported(self, tree: Tree, ahead: list[Branch], new: set[str], present: dict[str, int]) -> Stages:
        """Rows that came by a restore are in the archive already. Move past them, and give the stage of each."""
        found = [self._held_of(tree, leaf, new, present) for leaf in ahead]
        stages, end = max(found, key=lambda each: len(each[0]), default=({}, self._cursor.position))
        self._cursor.branch, self._cursor.offset = end
        return stages

    def _held_of(self, tree: Tree, leaf: Branch, new: set[str], present: dict[str, int]) -> tuple[Stages, Position]:
        start = end = self._cursor.offset
        stages: Stages = {}
        is_following = False  # Whether the rows here reach as far as this line.
        for line in split_lines(self._store.archive.chunks(tree.path(leaf.id), start), start):
            record = to_record(line.data or b"")
            name = self._table.name_of(record)
            is_following = name in new or (is_following and (not name or name in present))
            if is_following:
                end = line.end
            if name in present:
                stages[name] = self._table.stage(record)
        if end == start:
            return {}, self._cursor.position
        return stages, Position(tree.owner(Position(leaf.id, end)), end)

    def _admit(self, data: bytes = b"") -> tuple[Session, Writer] | None:
        client = CLIENTS[self._cursor.stream.client]
        folders = [*self._table.folders(self._session), *client.folders(data)]
        about = self._admission.describe(
            self._file, self._cursor, Stated(folders, *client.time_span(data), client.remote(data))
        )
        if not self._admission.admits(self._cursor, about[0]):
            return None
        self._cursor.state = "read"
        return about

    def _store_lines(self) -> bool:
        """The lines, the cursor and the rows' versions commit together. False if the session is excluded."""
        cursor, data = self._cursor, bytes(self._lines)
        if not (data or self._seen):
            return True
        if not (about := self._admit(data)):
            return False
        for name, path in self._side_files.items():
            with suppress(FileNotFoundError), Source(str(path)) as source:
                side = Stream(cursor.stream.client, self._session, name)
                self._add(about, Cursor(side), source.chunks())
        with self._store.db.transaction():
            self._add(about, cursor, [data])
            cursor.stamp = 0
            self._cursors.put(self._file.path, cursor)
            self._cursors.put_rows(self._file.path, self._seen)
        self._lines, self._seen, self._side_files = bytearray(), {}, {}
        return True

    def _add(self, about: tuple[Session, Writer], cursor: Cursor, chunks: Iterable[bytes]) -> None:
        stream, at = cursor.stream, cursor.position
        masker = Masker(is_json=stream.is_json, fingerprints=self._admission.fingerprints, recent=cursor.recent_secrets)

        def masked() -> Iterable[bytes]:
            yield from map(masker.feed, chunks)
            yield masker.finish()

        for data in filter(None, masked()):
            masks, masker.found = self._store.masks.of_found(masker.found, cursor.offset), []
            at = self._store.add_bytes(about[0], stream, at, cut(data), about[1], masks)
        cursor.branch, cursor.offset = at
        cursor.masked, cursor.recent_secrets = dict(Counter(cursor.masked) + masker.counts), masker.recent
        self._store.masks.count(at, cursor.masked)
