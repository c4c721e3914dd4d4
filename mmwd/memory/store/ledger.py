"""One memory's entries, as rows."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

import msgspec

from mmwd import clock
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import ERASURE_KINDS, Entry, Note, NoteMark, kind_of, subject_of
from mmwd.memory.store.model import content_id
from mmwd.memory.store.sql.database import placeholders

_KEPT_REPORTS = 20
E = TypeVar("E", bound=Entry)
_decode = msgspec.msgpack.Decoder(Entry).decode


class Stored(NamedTuple):
    entry: Entry
    seq: int
    arrived: int  # By this copy's own clock.
    source: str  # The account it was pulled from, if any.
    size: int


class Verdict(IntEnum):
    """Where this copy stands with a rule, or with a tombstone that a rule has left."""

    UNHEARD = 0  # It has yet to be judged.
    DONE = 1
    SPARED = 2  # This copy keeps that session only locally.
    AGAIN = 3  # The session's file has been read anew since.


class Erased(NamedTuple):
    """What one device's orders took from this copy."""

    at: int
    device: str
    sessions: int
    notes: int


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

    def _select(self, where: str, *arguments: object) -> list[Stored]:
        sql = f"SELECT body, seq, arrived, source FROM entries WHERE memory = ? AND {where}"
        rows = self._db.rows(sql, self._memory, *arguments)
        return [Stored(_decode(body), seq, arrived, source, len(body)) for body, seq, arrived, source in rows]

    def _entries(self, kind: type[E], where: str, *arguments: object) -> list[E]:
        return [each.entry for each in self._select(where, *arguments) if isinstance(each.entry, kind)]

    def about(self, subject: str) -> list[Entry]:
        return [stored.entry for stored in self._select("subject = ?", subject)]

    def of_kind(self, kind: type[E]) -> list[E]:
        """In the order of their arrival."""
        return self._entries(kind, "kind = ? ORDER BY seq", kind_of(kind))

    def between(self, after: int, upto: int, kinds: Sequence[str] = (), limit: int = 1 << 60) -> list[Stored]:
        among = f"AND kind IN ({placeholders(kinds)})" if kinds else ""
        return self._select(f"seq > ? AND seq <= ? {among} ORDER BY seq LIMIT ?", after, upto, *kinds, limit)

    def notes_at(self, numbers: Sequence[int]) -> dict[int, Note]:
        """By their change numbers."""
        found = self._select(f"seq IN ({placeholders(numbers)})", *numbers) if numbers else []
        return {each.seq: each.entry for each in found if isinstance(each.entry, Note)}

    def notes_named(self, ids: Sequence[str]) -> list[Note]:
        return self._entries(Note, f"id IN ({placeholders(ids)})", *ids)

    def notes_starting(self, start: str) -> list[Note]:
        """In the order of their arrival."""
        found = sorted(self._select("id >= ? AND id < ?", start, f"{start}~"), key=lambda each: each.seq)
        return [each.entry for each in found if isinstance(each.entry, Note)]

    def notes_on(self, topic: str) -> list[Note]:
        """In the order of their arrival."""
        found = sorted(self._select("topic = ?", topic), key=lambda each: each.seq)
        return [each.entry for each in found if isinstance(each.entry, Note)]

    def marks_on(self, topic: str) -> list[NoteMark]:
        among = "subject IN (SELECT id FROM entries WHERE memory = ? AND topic = ?)"
        return self._entries(NoteMark, f"{among} AND kind = ?", self._memory, topic, kind_of(NoteMark))

    def marks_older_than(self, arrived: int) -> list[NoteMark]:
        return self._entries(NoteMark, "kind = ? AND arrived < ?", kind_of(NoteMark), arrived)

    def latest(self, *kinds: str) -> tuple[int, str]:
        """The number and id of the last entry of these kinds. A change that was rolled back leaves its number free."""
        last = (
            "SELECT * FROM (SELECT seq, id FROM entries WHERE memory = ? AND kind = ? ORDER BY seq DESC LIMIT 1) AS e"
        )
        arguments = [each for kind in kinds for each in (self._memory, kind)]
        number, entry_id = max(self._db.rows(" UNION ALL ".join([last] * len(kinds)), *arguments), default=(0, ""))
        return number, entry_id

    def unshared(self, account: str, after: int, limit: int, *, erasures: bool) -> list[Stored]:
        """Either the erasures or all else, of what was made here or came from this account."""
        kinds = f"kind {'' if erasures else 'NOT '}IN {ERASURE_KINDS}"
        where = f"shared = 0 AND source IN ('', ?) AND seq > ? AND {kinds} ORDER BY seq LIMIT ?"
        return self._select(where, account, after, limit)

    def shared_notes(self) -> list[Note]:
        return self._entries(Note, "kind = ? AND shared = 1", kind_of(Note))

    def is_shared(self, entry_id: str) -> bool:
        return bool(self._db.value("SELECT shared FROM entries WHERE memory = ? AND id = ?", self._memory, entry_id))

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

    def _count_erased(self, note_id: str) -> bool:
        number = self._db.value("SELECT seq FROM entries WHERE memory = ? AND id = ?", self._memory, note_id)
        return bool(number and self._archive.count_erasure([number]))

    def rewrite(self, note: Note) -> None:
        sql = "UPDATE entries SET topic = ?, body = ? WHERE memory = ? AND id = ?"
        self._db.run(sql, topic_of(note), msgspec.msgpack.encode(note), self._memory, note.id)
        self._count_erased(note.id)

    def delete_about(self, subject: str, *kinds: type[Entry]) -> bool:
        """Gives whether a note went."""
        had_note = Note in kinds and self._count_erased(subject)
        sql = "DELETE FROM entries WHERE memory = ? AND subject = ? AND kind = ?"
        self._db.run_many(sql, [(self._memory, subject, kind_of(kind)) for kind in kinds])
        return had_note

    def set_verdict(self, entry_id: str, verdict: Verdict) -> None:
        sql = "INSERT INTO verdicts VALUES (?, ?, ?) ON CONFLICT (memory, id) DO UPDATE SET verdict = excluded.verdict"
        self._db.run(sql, self._memory, entry_id, int(verdict))

    def judge_again(self, entry_id: str) -> None:
        sql = "UPDATE verdicts SET verdict = ? WHERE memory = ? AND id = ? AND verdict = ?"
        self._db.run(sql, int(Verdict.AGAIN), self._memory, entry_id, int(Verdict.DONE))

    def with_verdict(self, verdict: Verdict) -> list[Stored]:
        sql = "SELECT id FROM verdicts WHERE memory = ? AND verdict = ?"
        ids = [row[0] for row in self._db.rows(sql, self._memory, int(verdict))]
        return sorted((each for one in ids for each in self._select("id = ?", one)), key=lambda each: each.seq)

    def has_verdict(self, verdict: Verdict) -> bool:
        return bool(
            self._db.row("SELECT 1 FROM verdicts WHERE memory = ? AND verdict = ? LIMIT 1", self._memory, int(verdict))
        )

    def report_erased(self, device: str, sessions: int, notes: int) -> None:
        """What one device erases within a minute is told as one."""
        minute = clock.now() // 60_000 * 60_000
        self._db.run(
            "INSERT INTO erasure_reports VALUES (?, ?, ?, ?, ?) ON CONFLICT (memory, at, device) DO UPDATE SET "
            "sessions = erasure_reports.sessions + excluded.sessions, notes = erasure_reports.notes + excluded.notes",
            *(self._memory, minute, device, sessions, notes),
        )
        kept = "SELECT at FROM erasure_reports WHERE memory = ? ORDER BY at DESC LIMIT ?"
        sql = f"DELETE FROM erasure_reports WHERE memory = ? AND at NOT IN ({kept})"
        self._db.run(sql, self._memory, self._memory, _KEPT_REPORTS)

    def erasure_reports(self) -> list[Erased]:
        """The latest first."""
        sql = "SELECT at, device, sessions, notes FROM erasure_reports WHERE memory = ? ORDER BY at DESC"
        return list(map(Erased._make, self._db.rows(sql, self._memory)))

    def mark_shared(self, ids: list[str]) -> None:
        sql = "UPDATE entries SET shared = 1 WHERE memory = ? AND id = ?"
        self._db.run_many(sql, [(self._memory, entry_id) for entry_id in ids])
