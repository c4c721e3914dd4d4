"""Notes: saving them, their conflicts, and their flags. A note's text never changes."""

import os
from typing import Any, Literal

import msgspec

from mmwd import clock
from mmwd.errors import NotFoundError, UsageError
from mmwd.masking import mask_text
from mmwd.memory.store.entries import Note, NoteMark, kind_of
from mmwd.memory.store.ledger import topic_of
from mmwd.memory.store.model import as_label
from mmwd.memory.store.store import Store, note_tombstone
from mmwd.texts import tr

MAX_NOTE_CHARACTERS = 100_000
MAX_LABEL_CHARACTERS = 512
HIDDEN_DAYS = 30
Flag = Literal["hidden", "stale", "overruled"]


class Draft(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    content: str
    workspace: str = "default"
    fact_key: str = ""
    source_id: str = ""
    source_hash: str = ""


class Provenance(msgspec.Struct, frozen=True):
    device: str = ""
    client: str = ""
    session: str = ""
    project: str = ""


class Notes:
    def __init__(self, store: Store) -> None:
        self._store, self._ledger = store, store.ledger

    def _marks(self, note_id: str) -> dict[Flag, NoteMark]:
        marks = [entry for entry in self._ledger.about(note_id) if isinstance(entry, NoteMark)]
        return {mark.flag: mark for mark in sorted(marks, key=lambda mark: (mark.turn, mark.id))}

    def flags(self, note: Note) -> set[Flag]:
        return {flag for flag, mark in self._marks(note.id).items() if mark.value}

    def set_flag(self, note: Note, flag: Flag, value: bool) -> None:
        with self._store.archive.transaction():
            last = self._marks(note.id).get(flag)
            if bool(last and last.value) != value:
                turn = last.turn + 1 if last else 1
                self._store.add(
                    NoteMark(id=os.urandom(12).hex(), note=note.id, flag=flag, value=value, turn=turn, at=clock.now())
                )

    def _select(self, where: str, *arguments: object) -> list[Note]:
        found = self._ledger.select(where, *arguments)
        ordered = sorted(((e.created, e.id, e) for e, *_ in found if isinstance(e, Note)), reverse=True)
        return [note for *_, note in ordered]

    def all(self) -> list[Note]:
        """The newest first."""
        return self._select("kind = ?", kind_of(Note))

    def at(self, seq: int) -> Note | None:
        return next(iter(self._select("seq = ?", seq)), None)

    def find(self, note_id: str) -> Note | None:
        """By its id, or a unique start of it."""
        start = note_id.strip().lower()
        found = self._select("id >= ? AND id < ? LIMIT 2", start, f"{start}~") if start.startswith("n-") else []
        if len(found) > 1:
            raise UsageError(tr("More than one note starts with {start!r}. Give more of its id.", start=start))
        return found[0] if found else None

    def get(self, note_id: str) -> Note:
        if note := self.find(note_id):
            return note
        raise NotFoundError(
            tr("There is no note {note_id!r}. A note's id starts with n-; a search shows it.", note_id=note_id[:60])
        )

    def versions(self, note: Note) -> list[Note]:
        """All the notes on the same fact, the newest first."""
        return self._select("topic = ?", topic_of(note)) if note.fact_key else [note]

    def _stands(self, note: Note) -> bool:
        return not self.flags(note) & {"hidden", "overruled"}

    def conflicts(self, note: Note) -> list[Note]:
        if not (note.fact_key and self._stands(note)):
            return []
        return [other for other in self.versions(note) if other.text != note.text and self._stands(other)]

    def remember(self, draft: Draft, by: Provenance) -> Note:
        """Saving what already stands, word for word, gives that note again."""
        given = {name: value.strip() for name, value in msgspec.structs.asdict(draft).items()}
        for name, value in given.items():
            if len(value) > (limit := MAX_NOTE_CHARACTERS if name == "content" else MAX_LABEL_CHARACTERS):
                raise UsageError(
                    tr(
                        "A note's {name} may have {limit:,} characters; this has {count:,}. Shorten it.",
                        name=name,
                        limit=limit,
                        count=len(value),
                    )
                )
        if not given["content"]:
            raise UsageError(tr("The note is empty. Give the text to remember."))
        fingerprints = self._store.fingerprints()
        given = {name: mask_text(value, fingerprints) for name, value in given.items()}
        text, workspace = given.pop("content"), given.pop("workspace") or "default"
        given |= {"workspace": workspace, **msgspec.structs.asdict(by)}
        labels: dict[str, Any] = {name: as_label(value) for name, value in given.items()}
        note = Note(f"n-{os.urandom(6).hex()}", text, clock.now(), **labels)
        with self._store.archive.transaction():
            if note.fact_key and (earlier := self.versions(note)):
                last = earlier[0]
                is_same = (last.text, last.source_id, last.source_hash) == (text, note.source_id, note.source_hash)
                if is_same and not self.flags(last):
                    return last
                # A correction sorts after what it corrects, whatever the clocks say.
                note = msgspec.structs.replace(note, created=max(note.created, last.created + 1))
            self._store.add(note)
        return note

    def from_source(self, source_id: str) -> list[Note]:
        wanted = mask_text(source_id.strip())
        return [note for note in self.all() if wanted and note.source_id == wanted and "hidden" not in self.flags(note)]

    def validate(self, source_id: str, current_hash: str) -> dict[str, int]:
        """A note that was saved with no hash cannot be judged, and stays as it is."""
        notes = self.from_source(source_id)
        current = mask_text(current_hash.strip()).casefold()
        for note in notes:
            if note.source_hash:
                self.set_flag(note, "stale", note.source_hash.casefold() != current)
        stale = sum("stale" in self.flags(note) for note in notes)
        return {"checked": len(notes), "stale": stale, "conflicts": sum(bool(self.conflicts(n)) for n in notes)}

    def settle(self, winner: Note) -> list[Note]:
        """Let one note stand for its fact. Gives the notes that this overruled."""
        with self._store.archive.transaction():
            self.set_flag(winner, "overruled", False)
            self.set_flag(winner, "hidden", False)
            losers = self.conflicts(winner)
            for loser in losers:
                self.set_flag(loser, "overruled", True)
        return losers

    def erase_long_hidden(self) -> None:
        """Counted from when this copy heard of it too, so that another's wrong clock cannot cut it short."""
        limit = clock.now() - HIDDEN_DAYS * clock.DAY
        for mark, *_ in self._ledger.select("kind = ? AND arrived < ?", kind_of(NoteMark), limit):
            if isinstance(mark, NoteMark) and mark.value and mark.at < limit:
                is_current = self._marks(mark.note).get("hidden") == mark
                if is_current and (note := self.find(mark.note)):
                    self._store.add(note_tombstone(note))
