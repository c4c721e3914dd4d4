"""Notes: saving them, their conflicts, and their flags. A note's text never changes."""

import os
from collections import defaultdict
from itertools import islice
from typing import Any, Literal

import msgspec

from mmwd import clock
from mmwd.errors import NotFoundError, UsageError
from mmwd.masking import Found, mask_text
from mmwd.memory.store.entries import Note, NoteMark
from mmwd.memory.store.ledger import topic_of
from mmwd.memory.store.model import Folder, as_label
from mmwd.memory.store.projects.scope import Scope, shows_note
from mmwd.memory.store.store import Store, note_tombstone
from mmwd.texts import tr

MAX_NOTE_CHARACTERS = 100_000
MAX_LABEL_CHARACTERS = 512
HIDDEN_DAYS = 30
MAX_RIVALS = 20  # As many of the notes in conflict with one as are named.
Flag = Literal["hidden", "stale", "overruled"]
_ASIDE: frozenset[Flag] = frozenset(["hidden", "overruled"])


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
    folder: Folder | None = None


def _newest_first(notes: list[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: (note.created, note.id), reverse=True)


class _Fact:
    """The versions of one fact, and which of them stand.

    Two machines that are offline may each put a note aside in favour of the other. Such marks undo each other, and
    the conflict is back.
    """

    def __init__(self, versions: list[Note], marks: list[NoteMark]) -> None:
        self.versions = _newest_first(versions)
        self.marks: dict[str, dict[Flag, NoteMark]] = defaultdict(dict)
        for mark in sorted(marks, key=lambda mark: (mark.turn, mark.id)):
            self.marks[mark.note][mark.flag] = mark
        self.flags = {note.id: {flag for flag, mark in self.marks[note.id].items() if mark.value} for note in versions}
        if all(flags & _ASIDE for flags in self.flags.values()):
            for note_id in self._deadlocked():
                self.flags[note_id] -= _ASIDE
        self.standing = [note for note in self.versions if not self.flags[note.id] & _ASIDE]

    def _deadlocked(self) -> set[str]:
        """The notes that gave way to each other, unless one of them was also put aside for its own sake."""
        winners = {}
        for note_id, flags in self.flags.items():
            causes = [self.marks[note_id][flag].in_favour_of for flag in flags & _ASIDE]
            winners[note_id] = set().union(*causes) & self.flags.keys() if all(causes) else set()
        while loose := {each for each, won in winners.items() if won.isdisjoint(winners)}:
            winners = {each: won for each, won in winners.items() if each not in loose}
        while losers := winners.keys() - set().union(*winners.values()):
            winners = {each: won for each, won in winners.items() if each not in losers}
        return set(winners)


class Notes:
    """It remembers what it has read until it writes, so it serves one request."""

    def __init__(self, store: Store, scope: Scope = None) -> None:
        self._store, self._ledger, self._scope = store, store.ledger, scope
        self._facts: dict[str, _Fact] = {}

    def _shown(self, notes: list[Note]) -> list[Note]:
        shown = [note for note in notes if shows_note(self._scope, note)]
        if only := self._scope and self._scope.only:  # A note may have been saved in a session that is not granted.
            ids = {id for _, id in only.sessions} if shown else ()
            shown = [note if note.session in ids else msgspec.structs.replace(note, session="") for note in shown]
        return _newest_first(shown)

    def _fact(self, note: Note) -> _Fact:
        """A fact belongs to one project, or to none."""
        if note.id in self._facts:
            return self._facts[note.id]
        if not note.fact_key:
            return _Fact([note], [each for each in self._ledger.about(note.id) if isinstance(each, NoteMark)])
        projects, topic = self._store.projects(), topic_of(note)
        groups: dict[str, list[Note]] = defaultdict(list)
        for each in {each.id: each for each in [*self._shown(self._ledger.notes_on(topic)), note]}.values():
            groups[projects.of(each.folder.checkout).id if each.folder else ""].append(each)
        marks: dict[str, list[NoteMark]] = defaultdict(list)
        for mark in self._ledger.marks_on(topic):
            marks[mark.note].append(mark)
        for versions in groups.values():
            fact = _Fact(versions, [mark for each in versions for mark in marks[each.id]])
            self._facts |= dict.fromkeys(fact.flags, fact)
        return self._facts[note.id]

    def flags(self, note: Note) -> set[Flag]:
        return self._fact(note).flags[note.id]

    def _mark(self, note: Note, flag: Flag, value: bool, in_favour_of: list[Note]) -> NoteMark:
        last = self._fact(note).marks[note.id].get(flag)
        winners = tuple(each.id for each in in_favour_of[:MAX_RIVALS])
        return NoteMark(os.urandom(12).hex(), note.id, flag, value, last.turn + 1 if last else 1, clock.now(), winners)

    def _save(self, marks: list[NoteMark]) -> None:
        self._store.add_all(marks)
        self._facts = {}

    def _undone(self, note: Note) -> list[NoteMark]:
        """Marks that make lasting what only a deadlock has undone, so that a new decision starts from what is shown."""
        fact = self._fact(note)
        return [
            self._mark(each, flag, False, [])
            for each in fact.standing
            for flag, mark in fact.marks[each.id].items()
            if mark.value and flag in _ASIDE
        ]

    def set_flag(self, note: Note, flag: Flag, value: bool) -> None:
        with self._store.archive.transaction():
            self._facts = {}
            if (flag in self.flags(note)) != value:
                self._save(self._undone(note))
                self._save([self._mark(note, flag, value, self.conflicts(note) if value and flag in _ASIDE else [])])

    def all(self) -> list[Note]:
        """The newest first."""
        return self._shown(self._ledger.of_kind(Note))

    def at(self, seq: int) -> Note | None:
        return next(iter(self._shown(list(self._ledger.notes_at([seq]).values()))), None)

    def find(self, note_id: str) -> Note | None:
        """By its id, or a unique start of it."""
        start = note_id.strip().lower()
        found = self._shown(self._ledger.notes_starting(start)) if start.startswith("n-") else []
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
        return self._fact(note).versions

    def standing(self, note: Note) -> list[Note]:
        return self._fact(note).standing

    def conflicts(self, note: Note) -> list[Note]:
        """The newest of them."""
        if not note.fact_key or self.flags(note) & _ASIDE:
            return []
        return list(islice((other for other in self._fact(note).standing if other.text != note.text), MAX_RIVALS))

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
        found: list[Found] = []
        given = {name: mask_text(value, fingerprints, found) for name, value in given.items()}
        masks = tuple(mask for each in found for mask in self._store.masks.of_found([each]))
        text, workspace = given.pop("content"), given.pop("workspace") or "default"
        given |= {"workspace": workspace, "device": by.device, "client": by.client, "session": by.session}
        labels: dict[str, Any] = {name: as_label(value) for name, value in given.items()}
        note = Note(
            f"n-{os.urandom(6).hex()}",
            text,
            clock.now(),
            folder=by.folder,
            masks=tuple({each.tag: each for each in masks}.values()),
            **labels,
        )
        with self._store.archive.transaction():
            self._facts = {}
            if earlier := [each for each in self.versions(note) if each.id != note.id]:
                last = earlier[0]
                is_same = (last.text, last.source_id, last.source_hash) == (text, note.source_id, note.source_hash)
                if is_same and not self.flags(last):
                    return last
                # A correction sorts after what it corrects, whatever the clocks say.
                note = msgspec.structs.replace(note, created=max(note.created, last.created + 1))
            self._store.add(note)
            self._facts = {}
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
            self._facts = {}
            self._save(self._undone(winner))
            self._save([self._mark(winner, flag, False, []) for flag in self.flags(winner) & _ASIDE])
            losers = [other for other in self._fact(winner).standing if other.text != winner.text]
            self._save([self._mark(loser, "overruled", True, [winner]) for loser in losers])
        return losers

    def erase_long_hidden(self) -> None:
        """Counted from when this copy heard of it too, so that another's wrong clock cannot cut it short."""
        limit = clock.now() - HIDDEN_DAYS * clock.DAY
        for mark in self._ledger.marks_older_than(limit):
            if mark.flag == "hidden" and mark.value and mark.at < limit and (note := self.find(mark.note)):  # noqa: SIM102
                if self._fact(note).marks[note.id]["hidden"] == mark and "hidden" in self.flags(note):
                    self._store.add(note_tombstone(note))
