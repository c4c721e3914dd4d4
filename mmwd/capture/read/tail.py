"""Read what is new in one file, mask it, and store it together with the file's cursor."""

import zlib
from collections import Counter
from collections.abc import Iterator

import msgspec

from mmwd.capture.exclusion import Exclusions
from mmwd.capture.read.admission import Admission, Stated
from mmwd.capture.read.rows import capture_rows
from mmwd.capture.read.source import CHUNK_BYTES, Source
from mmwd.capture.roots import SourceFile
from mmwd.clients import CLIENTS, Client, Stream
from mmwd.clients.base import HEAD_BYTES
from mmwd.clients.lines import read_line
from mmwd.masking import Masker
from mmwd.memory.store.device.cursors import Cursor, Cursors
from mmwd.memory.store.frames import cut
from mmwd.memory.store.model import Session, Writer, check_names
from mmwd.memory.store.store import ForgottenError, Store


class Tailer:
    """Serves one round of work, from any number of threads."""

    def __init__(self, store: Store, device: str, exclusions: Exclusions) -> None:
        self._store, self._admission = store, Admission(store, device, exclusions)
        self._cursors = Cursors(store.db)

    def capture(self, file: SourceFile, *, check_whole: bool = False) -> None:
        client = CLIENTS[file.tree.root.client]
        if not file.loose and client.holds_rows(file.relative):
            capture_rows(self._store, self._admission, file)
            return
        with Source(file.path) as source:
            old = self._cursors.get(file.path)
            old = None if old and ((file.loose and old.stream != file.loose) or self._admission.has_lost(old)) else old
            if old and self._admission.still_excludes(old):  # Or every append would have it read from its start.
                self._cursors.put(file.path, msgspec.structs.replace(old, stamp=file.stamp))
                return
            head = b""
            if old and _still_holds(old, source, check_whole):
                cursor = old
            else:
                head = b"".join(source.chunks(0, HEAD_BYTES))
                stream = file.loose or client.identify(file.relative, head)
                stream = stream or (old.stream if old else Stream(client.name, ""))
                if not stream.session:  # Marked as done, or it would be queued again by every scan.
                    self._cursors.put(file.path, Cursor(stream, file.stamp, is_torn=bool(head) and b"\n" not in head))
                    return
                check_names(stream)
                cursor = Cursor(stream)
            cursor.size = source.size
            try:
                self._follow(client, file, source, cursor, head)
            except ForgottenError:
                cursor = Cursor(cursor.stream, state="forgotten")
            if cursor.state in ("excluded", "forgotten"):
                cursor.stamp = file.stamp
                self._cursors.put(file.path, cursor)
            elif old and cursor is not old:
                self._note_rewrite(file, old, cursor)

    def _follow(self, client: Client, file: SourceFile, source: Source, cursor: Cursor, head: bytes) -> None:
        stream = cursor.stream
        self._admission.refuse_forgotten(stream)
        session, writer = self._survey(client, file, source, cursor, head)
        if not self._admission.admits(cursor, session):
            return
        masker = Masker(is_json=stream.is_json, fingerprints=self._admission.fingerprints, recent=cursor.recent_secrets)
        counted, at = Counter(cursor.masked), cursor.position
        crc, base, cursor.stamp = cursor.crc, cursor.offset, 0
        for raw, is_last in _whole_lines(client, source, cursor):
            # The masker keeps the end of a torn line: it could be the first half of a secret.
            masked = masker.feed(raw) + (masker.finish() if is_last and not cursor.is_torn else b"")
            blocks = list(cut(masked))
            for block in blocks:
                block.pack()  # Before the transaction, so that other threads can write meanwhile.
            crc = zlib.crc32(raw, crc)
            with self._store.db.transaction():
                if blocks:
                    masks, masker.found = self._store.masks.of_found(masker.found, base), []
                    at = self._store.add_bytes(session, stream, at, blocks, writer, masks)
                # Inside a long line the archive runs ahead of the cursor; the graft skips that next time.
                if (is_last and not cursor.is_torn) or (stream.is_json and raw.endswith(b"\n")):
                    cursor.has_shrunk &= at == cursor.position
                    cursor.branch, cursor.offset, cursor.crc, cursor.edges = *at, crc, source.edges(at.offset)
                    cursor.masked, cursor.recent_secrets = dict(counted + masker.counts), masker.recent
                    self._store.masks.count(at, cursor.masked)
                cursor.stamp = file.stamp if is_last else 0
                self._cursors.put(file.path, cursor)

    def _survey(
        self, client: Client, file: SourceFile, source: Source, cursor: Cursor, head: bytes
    ) -> tuple[Session, Writer]:
        """Learn where and when the session worked, before any of it is stored."""
        folders: dict[str, None] = {}
        destinations: list[str] = []
        first = last = 0
        overlap = b""
        for chunk in source.chunks(cursor.offset) if cursor.stream.is_transcript else ():
            data = overlap + chunk if overlap else chunk
            folders |= dict.fromkeys(client.folders(data))
            destinations += client.destinations(data)
            times = client.time_span(data)
            first, last, overlap = first or times[0], times[1] or last, chunk[-8192:]
        return self._admission.describe(
            file, cursor, Stated(list(folders), first, last, client.remote(head), destinations)
        )

    def _note_rewrite(self, file: SourceFile, old: Cursor, new: Cursor) -> None:
        """The file's present form becomes the session's latest version, unless it is only cut short."""
        tree = self._store.archive.tree(new.stream)
        before = tree.branches.get(old.branch)
        if before and tree.leads_through(before, new.position) and (new.offset < old.offset or old.has_shrunk):
            new.has_shrunk = new.offset < before.length
            self._cursors.put(file.path, new)
        elif before and new.branch not in (0, old.branch):
            self._store.archive.touch(tree.branches[new.branch], written=max(before.written + 1, file.written))


def _still_holds(cursor: Cursor, source: Source, check_whole: bool) -> bool:
    """Whether the bytes behind the cursor are the ones that were read."""
    if not cursor.offset or source.is_compressed or source.size < cursor.offset:
        return False
    if not cursor.stream.is_json:  # A secret in plain text may span what was read and what is new.
        return False
    if source.size > cursor.size and not check_whole:
        cursor.state = "excluded" if cursor.state == "excluded" else "appended"
        return source.edges(cursor.offset) == cursor.edges
    cursor.state = "excluded" if cursor.state == "excluded" else "read"
    return source.crc(0, cursor.offset) == cursor.crc


def _whole_lines(client: Client, source: Source, cursor: Cursor) -> Iterator[tuple[bytes, bool]]:
    """Chunks that end where a line does, unless it is very long. An unfinished last line is held back."""
    ready, held, is_long = b"", b"", False
    for chunk in source.chunks(cursor.offset):
        if ready:
            yield ready, False
        data = held + chunk if held else chunk
        end = data.rfind(b"\n") + 1
        is_long = not end and (is_long or len(data) > CHUNK_BYTES)
        if is_long or not cursor.stream.is_json:
            end = len(data)
        ready, held = data[:end], data[end:]
    if held.isspace() or _is_record(client, cursor.stream, held):
        ready, held = ready + held, b""
    cursor.is_torn = bool(held) or (is_long and cursor.stream.is_json)
    yield ready, True


def _is_record(client: Client, stream: Stream, line: bytes) -> bool:
    """A file that was saved with no final line break still ends in a whole record."""
    if not line.rstrip(b"\0 \t\r").endswith(b"}"):
        return False
    records, damaged = read_line(client, line.strip(b"\0"))
    return not stream.is_transcript or (bool(records) and not damaged)
