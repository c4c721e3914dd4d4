"""The one way into a memory. Whatever is written here meets the tombstones and redactions first."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec

from mmwd.clients import Stream
from mmwd.errors import MmwdError, NotFoundError
from mmwd.masking import RULES_VERSION, Fingerprint, find_fingerprints, fingerprint, other_spellings
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import (
    ERASURE_KINDS,
    Entry,
    ForgetNote,
    ForgetPast,
    ForgetSession,
    KnownSecret,
    Note,
    NoteMark,
    NoteRedaction,
    Redaction,
    Regrouping,
    Rule,
    Sighting,
    Tombstone,
    kind_of,
    session_subject,
    subject_of,
)
from mmwd.memory.store.frames import Block
from mmwd.memory.store.graft import graft
from mmwd.memory.store.ledger import Ledger, Verdict
from mmwd.memory.store.model import Checkout, Mask, Position, Session, Writer, check_names, content_id, is_pulled
from mmwd.memory.store.projects.areas import Coverage
from mmwd.memory.store.projects.grouping import Projects, sighting_of
from mmwd.memory.store.secrets import note_redaction, redaction
from mmwd.memory.store.secrets.masks import Masks
from mmwd.memory.store.sql.database import Database
from mmwd.texts import tr

MIN_SECRET_BYTES = 6
_fingerprint = lru_cache(8192)(msgspec.msgpack.Decoder(Fingerprint).decode)


class ForgottenError(MmwdError):
    def __init__(self) -> None:
        super().__init__(tr("That session was forgotten, so nothing more of it is kept."))


class Forgotten(NamedTuple):
    """What the tombstones tell a fork."""

    origins: dict[int, Tombstone]
    sessions: frozenset[str]


class Store:
    def __init__(self, db: Database, memory: str) -> None:
        self.db = db
        self.archive = Archive(db, memory)
        self.ledger, self.masks = Ledger(self.archive), Masks(self.archive)
        self._forgotten = (0, ""), Forgotten({}, frozenset())
        self._projects = (0, ""), Projects([], [])
        self._coverage = Coverage(self._projects[1])

    def add_bytes(
        self,
        session: Session,
        stream: Stream,
        at: Position,
        blocks: Iterable[Block],
        writer: Writer,
        masks: Sequence[Mask] = (),
        rules: int = RULES_VERSION,
    ) -> Position:
        """`rules` is the version by which the bytes were masked."""
        check_names(stream)
        with self.archive.transaction():
            orders = self.ledger.about(session_subject(stream.client, stream.session))
            if any(isinstance(order, ForgetSession) for order in orders):
                raise ForgottenError
            end = graft(self.archive, stream, at, blocks, writer)
            if masks:
                self.masks.add(self.archive.tree(stream), end, masks)
            self.describe_session(session, writer.source if is_pulled(writer.source) else "")
            for order in orders:
                if isinstance(order, ForgetPast) and not at.offset and writer.source.startswith("/"):
                    self.ledger.judge_again(order.id)  # Other copies send only what they have judged.
                if isinstance(order, Redaction) and order.stream == stream:
                    self._redact(order, at.offset)
            # The sender may not have known of a secret that was redacted elsewhere.
            if end.branch and (fingerprints := self.fingerprints()):
                branch = self.archive.tree(stream).branches[end.branch]
                self.add_all(redaction.find_secrets(self.archive, branch, fingerprints, at.offset, end.offset))
            if end.branch and rules < RULES_VERSION:
                branch = self.archive.tree(stream).branches[end.branch]
                self.add_all(redaction.find_missed(self.archive, self.masks, branch, at.offset, end.offset))
            return end

    def describe_session(self, session: Session, source: str = "") -> None:
        with self.archive.transaction():
            self.add_all((sighting_of(each.checkout) for each in self.archive.describe_session(session)), source)

    def projects(self, here: Checkout | None = None) -> Projects:
        """`here` is a caller's checkout, which may never have been seen before."""
        latest = self.ledger.latest(kind_of(Sighting), kind_of(Regrouping))
        if latest != self._projects[0]:
            self._projects = latest, Projects(self.ledger.of_kind(Sighting), self.ledger.of_kind(Regrouping))
        return self._projects[1].including(here) if here else self._projects[1]

    def coverage(self) -> Coverage:
        if self._coverage.projects is not (projects := self.projects()):
            self._coverage = Coverage(projects)
        return self._coverage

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
                if isinstance(entry, Note) and entry.folder:
                    self.add_all([sighting_of(entry.folder.checkout)], source)
            case ForgetNote():
                if self.ledger.delete_about(entry.note, Note, NoteMark, NoteRedaction) and entry.device:
                    self.ledger.report_erased(entry.device, 0, 1)
            case ForgetSession():
                self.ledger.delete_about(subject_of(entry), Redaction)
                if session := self.archive.session(entry.client, entry.session):
                    self.archive.delete_streams(session)
                    self.ledger.report_erased(entry.device, 1, 0)
            case Rule() | ForgetPast():
                self.ledger.set_verdict(entry.id, Verdict.UNHEARD)
            case Redaction():
                self._redact(entry)
            case KnownSecret():
                with suppress(ValueError):  # It is another copy's word, and stops nothing else.
                    self.learn(msgspec.msgpack.decode(entry.fingerprint, type=Fingerprint))

    def erase_again(self) -> None:
        """For an archive that was put together from parts, some of which may be older than an erasure."""
        with self.archive.transaction():
            for order, _, _, source, _ in self.ledger.between(0, 1 << 60, ERASURE_KINDS):
                if isinstance(order, ForgetPast):
                    self.ledger.judge_again(order.id)
                elif not isinstance(order, Rule):
                    self._carry_out(order, source)
            self.db.run("UPDATE fingerprints SET swept = 0 WHERE memory = ?", self.archive.memory)

    def is_forgotten(self, client: str, session: str) -> bool:
        return self.ledger.has_about(session_subject(client, session), ForgetSession)

    def forgotten(self) -> Forgotten:
        latest = self.ledger.latest(kind_of(ForgetSession), kind_of(ForgetPast))
        if latest != self._forgotten[0]:
            whole = self.ledger.of_kind(ForgetSession)
            tombstones: list[Tombstone] = [*self.ledger.of_kind(ForgetPast), *whole]
            origins = {origin: each for each in tombstones for origin in each.origins}
            self._forgotten = latest, Forgotten(origins, frozenset(each.session for each in whole))
        return self._forgotten[1]

    def _redact(self, order: Redaction, since: int = 0) -> None:
        removed = redaction.apply(self.archive, self.masks, order, since)
        if order.is_secret:
            self.learn_secrets(form for raw in removed for form in other_spellings(raw))

    def _redact_note(self, note_id: str) -> None:
        entries = self.ledger.about(note_id)
        for note in (entry for entry in entries if isinstance(entry, Note)):
            orders = [entry for entry in entries if isinstance(entry, NoteRedaction)]
            for order in orders:
                note, removed = note_redaction.apply(note, order, self.masks)
                if removed:
                    self.ledger.rewrite(note)
                if removed and (note.item or not order.masks):  # Facts repeat an item's words without their label.
                    self.learn_secrets(form for raw in removed for form in other_spellings(raw))
            known = self.fingerprints()
            if missed := (known and note_redaction.find_named(note, known)) or note_redaction.find_missed(
                note, self.masks
            ):
                self.add(missed)

    def fingerprints(self) -> list[Fingerprint]:
        rows = self.db.rows("SELECT body FROM fingerprints WHERE memory = ?", self.archive.memory)
        return [_fingerprint(body) for (body,) in rows]

    def learn_secrets(self, secrets: Iterable[bytes]) -> None:
        """Recognise these from now on."""
        for secret in secrets:
            is_whole = MIN_SECRET_BYTES <= len(secret) <= redaction.MAX_SECRET_BYTES and b"****" not in secret
            if is_whole and (0, len(secret)) not in find_fingerprints(secret, self.fingerprints(), is_json=False):
                self.learn(fingerprint(secret))

    def learn(self, secret: Fingerprint) -> None:
        if MIN_SECRET_BYTES <= secret.length <= redaction.MAX_SECRET_BYTES and secret.anchor and len(secret.salt) == 16:
            sql = "INSERT INTO fingerprints VALUES (?, ?, 0) ON CONFLICT DO NOTHING"
            self.db.run(sql, self.archive.memory, msgspec.msgpack.encode(secret))

    def publish_secrets(self) -> None:
        """For a hub, which learns only of secrets that it has held. What a device alone knows stays there."""
        bodies = list(map(msgspec.msgpack.encode, self.fingerprints()))
        if new := [KnownSecret(content_id(body), body) for body in bodies if not self.ledger.has(content_id(body))]:
            self.add_all(new)

    def unswept(self) -> list[bytes]:
        sql = "SELECT body FROM fingerprints WHERE memory = ? AND swept = 0"
        return [body for (body,) in self.db.rows(sql, self.archive.memory)]

    def has_old_masks(self) -> bool:
        return self.masks.rules() != RULES_VERSION

    def remask(self) -> Iterator[int]:
        """Mask all that is stored by today's rules.

        Gives the bytes of each branch, and goes on where it was stopped.
        """
        if not self.has_old_masks():
            return
        if not (done := self.masks.remasked()):
            self.add_all(
                filter(None, (note_redaction.find_missed(each, self.masks) for each in self.ledger.of_kind(Note)))
            )
        for branch in filter(
            None, map(self.archive.branch, (each for each in self.archive.branch_ids() if each > done))
        ):
            with suppress(NotFoundError):  # Forgotten meanwhile.
                missed = redaction.find_missed(self.archive, self.masks, branch)
                with self.archive.transaction():
                    self.add_all(missed)
                    self.masks.mark_remasked(branch.id)
            yield branch.size
        self.masks.mark_current()

    def sweep(self) -> int:
        """Mask newly learnt secrets in all that is stored. Gives the number of places."""
        bodies = self.unswept()
        if not bodies:
            return 0
        fingerprints, places = self.fingerprints(), 0
        for branch in self.archive.branches():
            try:
                orders = redaction.find_secrets(self.archive, branch, fingerprints)
            except NotFoundError:  # Forgotten meanwhile.
                continue
            places += sum(len(order.spots) for order in orders)
            for order in orders:
                self.add(order)
        for note in self.ledger.of_kind(Note):
            if missed := note_redaction.find_named(note, fingerprints):
                self.add(missed)
                places += 1
        sql = "UPDATE fingerprints SET swept = 1 WHERE memory = ? AND body = ?"
        with self.archive.transaction():
            self.db.run_many(sql, [(self.archive.memory, body) for body in bodies])
        return places


def note_tombstone(note: Note, device: str = "") -> ForgetNote:
    return ForgetNote(content_id("forget", note.id), note.id, device)
