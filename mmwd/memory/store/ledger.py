"""One memory's entries, as rows."""

import hashlib
from typing import NamedTuple, TypeVar

import msgspec

from mmwd import clock
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import Entry, Note, kind_of, subject_of

E = TypeVar("E", bound=Entry)
_decode = msgspec.msgpack.Decoder(Entry).decode


class Stored(NamedTuple):
    entry: Entry
    seq: int
    arrived: int  # By this copy's own clock.
    source: str  # The account it was pulled from, if any.
    size: int


def content_id(*content: object) -> str:
    """Copies that work out the same entry apart give it the same id."""
    return hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()[:24]


def topic_of(entry: Entry) -> str:
    """Equal for notes that state the same fact, and for the items of one thread."""
    if not isinstance(entry, Note):
        return ""
    if entry.item:
        return entry.item.thread
    if entry.fact:
        return content_id("claim", entry.fact.claim.subject.casefold(), entry.fact.claim.attribute)
    return content_id(entry.workspace.casefold(), entry.fact_key.casefold()) if entry.fact_key else ""


class Ledger:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._db, self._memory = archive.db, archive.memory

    def select(self, where: str = "TRUE", *arguments: object) -> list[Stored]:
        sql = f"SELECT body, seq, arrived, source FROM entries WHERE memory = ? AND {where}"
        rows = self._db.rows(sql, self._memory, *arguments)
        return [Stored(_decode(body), seq, arrived, source, len(body)) for body, seq, arrived, source in rows]

    def about(self, subject: str) -> list[Entry]:
        return [stored.entry for stored in self.select("subject = ?", subject)]

    def of_kind(self, kind: type[E]) -> list[E]:
        found = self.select("kind = ? ORDER BY seq", kind_of(kind))
        return [stored.entry for stored in found if isinstance(stored.entry, kind)]

    def first_on(self, topic: str) -> int:
        rows = self._db.rows("SELECT seq FROM entries WHERE memory = ? AND topic = ?", self._memory, topic)
        return min((int(row[0]) for row in rows), default=0)

    def has(self, entry_id: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM entries WHERE memory = ? AND id = ?", self._memory, entry_id))

    def has_about(self, subject: str, kind: type[Entry]) -> bool:
        sql = "SELECT kind FROM entries WHERE memory = ? AND subject = ?"
        return (kind_of(kind),) in self._db.rows(sql, self._memory, subject)

    def insert(self, entry: Entry, source: str) -> None:
        self._db.run(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?)",
            self._memory,
            entry.id,
            kind_of(entry),
            subject_of(entry),
            self._archive.tick(),
            clock.now(),
            source,
            topic_of(entry),
            msgspec.msgpack.encode(entry),
        )

    def rewrite(self, note: Note) -> None:
        sql = "UPDATE entries SET topic = ?, body = ? WHERE memory = ? AND id = ?"
        self._db.run(sql, topic_of(note), msgspec.msgpack.encode(note), self._memory, note.id)
        self._archive.tick(erased=True)

    def delete_about(self, subject: str, *kinds: type[Entry]) -> bool:
        sql = "DELETE FROM entries WHERE memory = ? AND subject = ? AND kind = ?"
        return bool(sum(self._db.run(sql, self._memory, subject, kind_of(kind)) for kind in kinds))

    def mark_shared(self, ids: list[str]) -> None:
        sql = "UPDATE entries SET shared = 1 WHERE memory = ? AND id = ?"
        self._db.run_many(sql, [(self._memory, entry_id) for entry_id in ids])
