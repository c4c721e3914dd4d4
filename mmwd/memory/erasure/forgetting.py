"""A person's orders to forget: what they would cover, and carrying them out."""

import os
from collections import defaultdict

import msgspec

from mmwd import clock
from mmwd.clients import Stream
from mmwd.errors import NotFoundError, UsageError
from mmwd.masking import spellings
from mmwd.memory.browse.dates import parse_bound
from mmwd.memory.browse.filters import match_projects
from mmwd.memory.browse.sessions import find_session
from mmwd.memory.erasure.forks import tombstones
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import Entry, ForgetRule, Note, NoteRedaction, Redaction, kind_of
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.redaction import MAX_SECRET_BYTES
from mmwd.memory.store.store import MIN_SECRET_BYTES, Store, note_tombstone
from mmwd.texts import tr


class Doomed(msgspec.Struct):
    sessions: list[Session]
    notes: list[Note]
    rule: ForgetRule | None = None


def by_id(memory: Memory, wanted: str) -> Doomed:
    """A note; or a session, with the sub-agents that it started."""
    if note := Notes(memory.store).find(wanted):
        return Doomed([], [note])
    archive = memory.archive
    sessions = [find_session(archive, wanted)]
    outlines = memory.index.catalog.outlines()
    parents = {
        (branch.client, branch.session): outline.parent
        for branch in archive.branches("name = ''")
        if (outline := outlines.get(branch.id)) and outline.is_agent and outline.parent
    }
    for session in sessions:
        children = (archive.session(*child) for child, parent in parents.items() if parent == session.session)
        sessions += [child for child in children if child and child not in sessions]
    return Doomed(sessions, [])


def by_rule(store: Store, names: list[str], before: str, elsewhere: list[str]) -> Doomed:
    """`names` are what the project may be called, the likeliest first; `elsewhere`, projects only on the hub."""
    project = ""
    if names:
        known = sorted({*store.archive.projects(), *elsewhere, *(note.project for note in Notes(store).all())} - {""})
        matches = next(filter(None, (match_projects(known, name, exact=True) for name in names)), [])
        if not matches:
            raise NotFoundError(
                tr("There is no project {names!r}. `mmwctl sessions` shows their names.", names=names[0])
            )
        if len(matches) > 1:
            raise UsageError(
                tr(
                    "That names {count} projects: {matches}. Give one in full.",
                    count=len(matches),
                    matches=", ".join(matches[:5]),
                )
            )
        project = matches[0]
    limit = parse_bound(before, "--before").start if before else 0
    rule = ForgetRule(os.urandom(12).hex(), clock.now(), project, max(limit, bool(before)))
    return Doomed(*store.covered_by(rule), rule)


def forget(store: Store, doomed: Doomed, account: str) -> None:
    """A rule is bound to the account that it was issued under: it must not empty the next one."""
    for session in doomed.sessions:
        store.add_all(tombstones(store.archive, session))
    store.add_all(map(note_tombstone, doomed.notes))
    if doomed.rule:
        store.add_all([doomed.rule], account)


class _OnHub:
    """What the hub is known to hold at this moment."""

    def __init__(self, store: Store) -> None:
        self._notes = {each.entry.id for each in store.ledger.select("kind = ? AND shared = 1", kind_of(Note))}
        self._branches: dict[Stream, list[Branch]] = defaultdict(list)
        for branch in store.archive.branches():
            self._branches[branch.stream].append(branch)

    def holds_secret_of(self, entry: Entry) -> bool:
        if isinstance(entry, Redaction) and entry.is_secret:
            return any(self._holds(entry.stream, spot.ranges[-1][1]) for spot in entry.spots)
        return isinstance(entry, NoteRedaction) and entry.note in self._notes

    def _holds(self, stream: Stream, end: int) -> bool:
        shared = [branch.shared for branch in self._branches[stream] if branch.fork < end <= branch.length]
        return min(shared, default=0) >= end


def redact(store: Store, secret: str) -> tuple[int, bool]:
    """Gives the number of places at which the secret stood, and whether the hub holds one of them.

    Only ranges travel, so from no other place can the hub learn the secret.
    """
    secret = secret.replace("\r\n", "\n").strip().removeprefix("\ufeff")
    if not MIN_SECRET_BYTES <= len(secret.encode()) <= MAX_SECRET_BYTES // 4 or "****" in secret:
        raise UsageError(
            tr(
                "A secret to redact has {min_secret_bytes} to {max_secret_bytes:,} bytes and is not a mask. "
                "Give all of it; for more text than that, use `mmwctl forget`.",
                min_secret_bytes=MIN_SECRET_BYTES,
                max_secret_bytes=MAX_SECRET_BYTES // 4,
            )
        )
    on_hub, before = _OnHub(store), store.archive.counters().seq
    store.learn_secrets(spellings(secret))
    places = store.sweep()
    return places, any(on_hub.holds_secret_of(each.entry) for each in store.ledger.select("seq > ?", before))
