"""What an app adds to a memory: versions of items, the facts drawn from them, and their removal."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from mmwd import clock
from mmwd.masking import Masker, mask_text
from mmwd.memory.store.entries import Claim, Fact, Item, Note
from mmwd.memory.store.model import content_id
from mmwd.memory.store.passages import Passage, named_passage, passages_of
from mmwd.memory.store.store import Store, note_tombstone

Kind = Literal["message", "document", "note"]
Reason = Literal["forgotten", "expired"]
_PAGE = 100
_FACTS = "f_"


class NewItem(msgspec.Struct, kw_only=True):
    id: str
    text: str
    kind: Kind
    at: int
    zone: int = 0
    expires: int | None = None
    session: str = ""
    author: str = ""
    role: str = ""
    title: str = ""
    about: Sequence[str] = ()
    metadata: dict[str, Any] | None = None


class Version(NamedTuple):
    event: str
    key: str
    thread: str
    at: int
    seq: int
    added: int
    size: int
    is_current: int
    expires: int | None
    due: int | None
    attempts: int


class Finding(NamedTuple):
    """A fact before it is stored."""

    passage: Passage
    text: str
    claim: Claim


def key_of(item_id: str) -> str:
    return content_id("item", item_id)


def thread_of(kind: str, session: str) -> str:
    return f"th_{content_id(kind, session)[:16]}"


def _masked(text: str) -> str:
    return text and mask_text(text)


def _masked_json(value: object) -> str:
    masker = Masker(is_json=True)
    return (masker.feed(msgspec.json.encode(value) + b"\n") + masker.finish()).decode().strip()


def prepare(new: NewItem) -> Note:
    """Masking is the slow part of adding, so it is done before the transaction."""
    key = key_of(new.id)
    item = Item(
        key=key,
        id=_masked(new.id),
        version=1,
        kind=new.kind,
        thread=thread_of(new.kind, new.session or key),
        zone=new.zone,
        author=_masked(new.author),
        role=_masked(new.role),
        title=_masked(new.title),
        about=tuple(map(_masked, new.about)),
        metadata=_masked_json(new.metadata) if new.metadata else "",
    )
    return Note(f"ev_{os.urandom(8).hex()}", mask_text(new.text), new.at, session=_masked(new.session), item=item)


def item_of(note: Note) -> Item:
    assert note.item is not None
    return note.item


def fact_of(note: Note) -> Fact:
    assert note.fact is not None
    return note.fact


def _fact_prefix(event: str) -> str:
    return f"{_FACTS}{event.removeprefix('ev_')}_"


class Items:
    def __init__(self, store: Store) -> None:
        self.store, self._db, self._memory = store, store.db, store.archive.memory

    def _versions(self, where: str, *arguments: object) -> list[Version]:
        sql = f"SELECT {', '.join(Version._fields)} FROM items WHERE memory = ? AND {where}"
        return [Version(*row) for row in self._db.rows(sql, self._memory, *arguments)]

    def version(self, event: str) -> Version | None:
        return next(iter(self._versions("event = ?", event)), None)

    def versions(self, key: str) -> list[Version]:
        return self._versions("key = ? ORDER BY seq", key)

    def in_thread_ever(self, thread: str) -> list[Version]:
        return self._versions("thread = ?", thread)

    def current_in(self, thread: str) -> list[Version]:
        return self._versions("thread = ? AND is_current = 1 ORDER BY at, seq", thread)

    def due(self, limit: int) -> list[Version]:
        """Those whose facts are to be drawn."""
        return self._versions("due <= ? ORDER BY due, seq LIMIT ?", clock.now(), limit)

    def current(self, key: str) -> Version | None:
        return next(iter(self._versions("key = ? ORDER BY seq DESC LIMIT 1", key)), None)

    def is_current(self, event: str) -> bool:
        return any(version.is_current for version in self._versions("event = ?", event))

    def notes(self, ids: Sequence[str]) -> Iterator[Note]:
        """In the order given, a page at a time. What is gone is left out."""
        for start in range(0, len(ids), _PAGE):
            page = ids[start : start + _PAGE]
            found = {note.id: note for note in self.store.ledger.notes_named(page)}
            yield from (found[each] for each in page if each in found)

    def note(self, note_id: str) -> Note | None:
        return next(self.notes([note_id]), None)

    def in_thread(self, thread: str, kind: str) -> Iterator[Note]:
        return self._live("thread = ? AND kind = ? ORDER BY at, seq", thread, kind)

    def newest(self, after: int = -(1 << 60), before: int = 1 << 60, limit: int = 1 << 60) -> Iterator[Note]:
        return self._live("at >= ? AND at < ? ORDER BY at DESC, seq DESC LIMIT ?", after, before, limit)

    def beside(self, version: Version, width: int, *, earlier: bool) -> Iterator[Note]:
        """Other items of its thread, the nearest first."""
        side = "< (?, ?) ORDER BY at DESC, seq DESC" if earlier else "> (?, ?) ORDER BY at, seq"
        where = f"thread = ? AND key <> ? AND (at, seq) {side} LIMIT ?"
        return self._live(where, version.thread, version.key, version.at, version.seq, width)

    def _live(self, where: str, *arguments: object) -> Iterator[Note]:
        """Current versions."""
        sql = f"SELECT event FROM items WHERE memory = ? AND is_current = 1 AND {where}"
        return self.notes([row[0] for row in self._db.rows(sql, self._memory, *arguments)])

    def passage(self, name: str) -> Passage | None:
        if (named := named_passage(name)) and (note := self.note(named[0])):
            return next(iter(passages_of(note)[named[1] :]), None)
        return None

    def threads(self, kind: str | None = None) -> list[str]:
        where, arguments = ("kind = ?", [kind]) if kind else ("TRUE", [])
        sql = f"SELECT DISTINCT thread FROM items WHERE memory = ? AND is_current = 1 AND {where} ORDER BY thread"
        return [row[0] for row in self._db.rows(sql, self._memory, *arguments)]

    def counts(self) -> dict[str, int]:
        sums = "sum(is_current), count(*), sum(passages)"
        row = self._db.row(f"SELECT {sums} FROM items WHERE memory = ?", self._memory)
        sql = "SELECT count(*) FROM entries WHERE memory = ? AND id >= ? AND id < ?"
        records = self._db.value(sql, self._memory, _FACTS, f"{_FACTS}z")
        numbers = (int(number or 0) for number in (*row, records))
        return dict(zip(("items", "events", "passages", "records"), numbers, strict=True))

    def add(self, note: Note, expires: int | None) -> Note:
        """Gives the version that now stands: the earlier one, if its text is the same."""
        item = item_of(note)
        with self.store.archive.transaction():
            if (last := self.current(item.key)) and (standing := self.note(last.event)):
                if standing.text == note.text:
                    self._set(last.event, expires=expires)
                    return standing
                self._set(last.event, is_current=0, expires=None, due=None)
                item = msgspec.structs.replace(item, version=item_of(standing).version + 1)
                note = msgspec.structs.replace(note, item=item)
            self.store.add(note)
            size, now = len(msgspec.msgpack.encode(note)), clock.now()
            row = (
                note.id,
                item.key,
                item.kind,
                item.thread,
                note.created,
                self.store.archive.tick(grown=size),
                now,
                size,
            )
            sql = "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, 0)"
            self._db.run(sql, self._memory, *row, len(passages_of(note)), expires, now)
            self._db.run("DELETE FROM removed_items WHERE memory = ? AND key = ?", self._memory, item.key)
        return note

    def _set(self, event: str, **columns: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        sql = f"UPDATE items SET {assignments} WHERE memory = ? AND event = ?"
        self._db.run(sql, *columns.values(), self._memory, event)

    def facts(self, event: str = "") -> list[Note]:
        """Those of one version, or all; in the order in which they were drawn."""
        return self.store.ledger.notes_starting(_fact_prefix(event) if event else _FACTS)

    def finish_reading(self, note: Note, findings: Iterable[Finding]) -> None:
        """Nothing is stored if the item was removed or replaced while it was being read."""
        item = item_of(note)
        with self.store.archive.transaction():
            if not any(version.due is not None for version in self._versions("event = ?", note.id)):
                return
            for number, (passage, text, claim) in enumerate(findings):
                fact = Fact(item.key, item.thread, note.id, passage.number, passage.path, claim)
                when = clock.from_iso(f"{claim.since}T00:00Z")
                self.store.add(Note(f"{_fact_prefix(note.id)}{number}", f"{claim.since}: {text}", when, fact=fact))
            self._set(note.id, due=None)

    def postpone_reading(self, version: Version, wait_ms: int) -> None:
        sql = "UPDATE items SET due = ?, attempts = attempts + 1 WHERE memory = ? AND event = ? AND due IS NOT NULL"
        self._db.run(sql, clock.now() + wait_ms, self._memory, version.event)

    def remove(self, keys: Iterable[str], reason: Reason) -> list[Version]:
        """Erase items with all their versions and facts."""
        removed = []
        with self.store.archive.transaction():
            for key in keys:
                versions = self._versions("key = ?", key)
                for version in versions:
                    doomed = [*self.notes([version.event]), *self.facts(version.event)]
                    self.store.add_all(map(note_tombstone, doomed))
                    self.store.archive.tick(grown=-version.size)
                if versions:
                    self._db.run("DELETE FROM items WHERE memory = ? AND key = ?", self._memory, key)
                    self._db.run(
                        "INSERT INTO removed_items VALUES (?, ?, ?, ?)", self._memory, key, clock.now(), reason
                    )
                removed += versions
        return removed

    def removal(self, key: str) -> tuple[int, Reason] | None:
        row = self._db.row("SELECT at, reason FROM removed_items WHERE memory = ? AND key = ?", self._memory, key)
        return (row[0], row[1]) if row else None

    def expire(self) -> bool:
        if not self._versions("expires <= ? LIMIT 1", clock.now()):
            return False
        with self.store.archive.transaction():
            self.remove([version.key for version in self._versions("expires <= ?", clock.now())], "expired")
        return True
