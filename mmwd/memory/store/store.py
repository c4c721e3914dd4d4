"""The one way into a memory. Whatever is written here meets the tombstones and redactions first."""

from collections.abc import Iterable

import msgspec

from mmwd.clients import Stream
from mmwd.errors import MmwdError
from mmwd.masking import Fingerprint, find_fingerprints, fingerprint, other_spellings
from mmwd.memory.erasure import forks
from mmwd.memory.store import redaction
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import (
    Entry,
    ForgetNote,
    ForgetRule,
    ForgetSession,
    Note,
    NoteMark,
    NoteRedaction,
    Redaction,
    kind_of,
    session_subject,
    subject_of,
)
from mmwd.memory.store.frames import Block
from mmwd.memory.store.graft import graft
from mmwd.memory.store.ledger import Ledger, content_id
from mmwd.memory.store.model import Position, Session, Writer, check_names
from mmwd.memory.store.sql.database import Database
from mmwd.texts import tr

MIN_SECRET_BYTES = 6


class ForgottenError(MmwdError):
    def __init__(self) -> None:
        super().__init__(tr("That session was forgotten, so nothing more of it is kept."))


class Store:
    def __init__(self, db: Database, memory: str) -> None:
        self.db = db
        self.archive = Archive(db, memory)
        self.ledger = Ledger(self.archive)
        self._origins: tuple[int, frozenset[int]] = (0, frozenset())

    def add_bytes(
        self, session: Session, stream: Stream, at: Position, blocks: Iterable[Block], writer: Writer
    ) -> Position:
        check_names(stream)
        with self.archive.transaction():
            orders = self.ledger.about(session_subject(stream.client, stream.session))
            if any(isinstance(order, ForgetSession) for order in orders):
                raise ForgottenError
            end = graft(self.archive, stream, at, blocks, writer)
            self.archive.describe_session(session)
            for order in orders:
                if isinstance(order, Redaction) and order.stream == stream:
                    self._redact(order, at.offset)
            # The sender may not have known of a secret that was redacted elsewhere.
            if end.branch and (fingerprints := self.fingerprints()):
                branch = self.archive.tree(stream).branches[end.branch]
                self.add_all(redaction.find_secrets(self.archive, branch, fingerprints, at.offset))
            return end

    def count_masks(self, at: Position, counts: dict[str, int]) -> None:
        """Record how many secrets of each kind lie on the way to a position."""
        for branch in self.archive.branches("id = ?", at.branch) if counts else ():
            known = msgspec.json.decode(branch.masked)
            merged = known | {kind: max(count, known.get(kind, 0)) for kind, count in counts.items()}
            if merged != known:
                self.archive.set_branch(branch.id, masked=msgspec.json.encode(merged).decode())

    def add_all(self, entries: Iterable[Entry], source: str = "") -> None:
        with self.archive.transaction():
            for entry in entries:
                if not self.ledger.has(entry.id) and not self._is_void(entry):
                    self.ledger.insert(entry, source)
                    self._carry_out(entry, source)

    def add(self, entry: Entry) -> None:
        self.add_all([entry])

    def _is_void(self, entry: Entry) -> bool:
        if isinstance(entry, Note | NoteMark | NoteRedaction):
            return self.ledger.has_about(subject_of(entry), ForgetNote)
        return isinstance(entry, Redaction) and self.ledger.has_about(subject_of(entry), ForgetSession)

    def _carry_out(self, entry: Entry, source: str) -> None:
        match entry:
            case Note() | NoteRedaction():
                self._redact_note(subject_of(entry))
            case ForgetNote():
                if self.ledger.delete_about(entry.note, Note, NoteMark, NoteRedaction):
                    self.archive.tick(erased=True)
            case ForgetSession():
                self.ledger.delete_about(subject_of(entry), Redaction)
                self.archive.delete_session(entry.client, entry.session)
            case ForgetRule():
                sessions, notes = self.covered_by(entry)
                for session in sessions:
                    self.add_all(forks.tombstones(self.archive, session), source)
                self.add_all(map(note_tombstone, notes), source)
            case Redaction():
                self._redact(entry)

    def covered_by(self, rule: ForgetRule) -> tuple[list[Session], list[Note]]:
        sessions = [
            session
            for session in self.archive.sessions()
            if _covers(rule, session, max((b.updated for b in self.archive.branches_of(session)), default=0))
        ]
        notes = self.ledger.of_kind(Note) if rule.project else []
        latest = min(rule.issued, rule.before or rule.issued)
        return sessions, [note for note in notes if note.project == rule.project and note.created <= latest]

    def is_forgotten(self, client: str, session: str) -> bool:
        return self.ledger.has_about(session_subject(client, session), ForgetSession)

    def falls_under_rule(self, session: Session, writer: Writer) -> bool:
        """For a file met only now. Its age is judged by this machine's clock as well as the rule's."""
        return any(
            isinstance(rule, ForgetRule) and writer.written <= arrived and _covers(rule, session, writer.updated)
            for rule, _, arrived, *_ in self.ledger.select("kind = ?", kind_of(ForgetRule))
        )

    def forgotten_origins(self) -> frozenset[int]:
        erasures = self.archive.counters().erasures
        if erasures != self._origins[0]:
            found = frozenset(origin for each in self.ledger.of_kind(ForgetSession) for origin in each.origins)
            self._origins = erasures, found
        return self._origins[1]

    def _redact(self, order: Redaction, since: int = 0) -> None:
        removed = redaction.apply(self.archive, order, since)
        if order.is_secret:
            self.learn_secrets(form for raw in removed for form in other_spellings(raw))

    def _redact_note(self, note_id: str) -> None:
        entries = self.ledger.about(note_id)
        for note in (entry for entry in entries if isinstance(entry, Note)):
            orders = [entry for entry in entries if isinstance(entry, NoteRedaction)]
            for order in orders:
                note, removed = redaction.apply_to_note(note, order)
                if removed:
                    self.ledger.rewrite(note)
                    self.learn_secrets(form for raw in removed for form in other_spellings(raw))
            if (known := self.fingerprints()) and (missed := redaction.find_in_note(note, known)):
                self.add(missed)

    def fingerprints(self) -> list[Fingerprint]:
        rows = self.db.rows("SELECT body FROM fingerprints WHERE memory = ?", self.archive.memory)
        return [msgspec.msgpack.decode(body, type=Fingerprint) for (body,) in rows]

    def learn_secrets(self, secrets: Iterable[bytes]) -> None:
        """Recognise these from now on. Fingerprints never travel: each copy makes its own."""
        for secret in secrets:
            is_whole = MIN_SECRET_BYTES <= len(secret) <= redaction.MAX_SECRET_BYTES and b"****" not in secret
            if is_whole and (0, len(secret)) not in find_fingerprints(secret, self.fingerprints(), is_json=False):
                body = msgspec.msgpack.encode(fingerprint(secret))
                self.db.run("INSERT INTO fingerprints VALUES (?, ?, 0)", self.archive.memory, body)

    def unswept(self) -> list[bytes]:
        sql = "SELECT body FROM fingerprints WHERE memory = ? AND swept = 0"
        return [body for (body,) in self.db.rows(sql, self.archive.memory)]

    def sweep(self) -> int:
        """Mask newly learnt secrets in all that is stored. Gives the number of places."""
        bodies = self.unswept()
        if not bodies:
            return 0
        fingerprints, places = self.fingerprints(), 0
        for branch in self.archive.branches():
            orders = redaction.find_secrets(self.archive, branch, fingerprints)
            places += sum(len(order.spots) for order in orders)
            for order in orders:
                self.add(order)
        for note in self.ledger.of_kind(Note):
            if missed := redaction.find_in_note(note, fingerprints):
                self.add(missed)
                places += 1
        sql = "UPDATE fingerprints SET swept = 1 WHERE memory = ? AND body = ?"
        with self.archive.transaction():
            self.db.run_many(sql, [(self.archive.memory, body) for body in bodies])
        return places


def note_tombstone(note: Note) -> ForgetNote:
    return ForgetNote(content_id("forget", note.id), note.id)


def _covers(rule: ForgetRule, session: Session, updated: int) -> bool:
    is_named = bool(rule.project or rule.before) and rule.project in ("", session.project)
    return is_named and session.started <= rule.issued and (not rule.before or updated < rule.before)
