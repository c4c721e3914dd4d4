"""Forgetting by project or date.

A rule reaches each copy once, in the order of changes. That copy judges it by what it then holds, and leaves a
tombstone for the past of each session that it covers. Sessions that begin later are never looked at, whatever any clock
says. Time only narrows this, for what was written between the rule's issue and a device's hearing of it.
"""

from itertools import groupby
from typing import NamedTuple, Protocol

from mmwd import clock
from mmwd.memory.erasure import forks
from mmwd.memory.erasure.blanking import blank
from mmwd.memory.index.parsing import parse_branch
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import ForgetPast, Note, Rule, kind_of
from mmwd.memory.store.ledger import Verdict
from mmwd.memory.store.model import Branch, Session, Tree, content_id, is_pulled
from mmwd.memory.store.projects.areas import key_of
from mmwd.memory.store.secrets import redaction
from mmwd.memory.store.store import Store, note_tombstone

ORIGINS_PER_ENTRY = 5000  # 45 kB. An entry travels whole, and proxies limit the size of a body.


class Keeper(Protocol):
    """What a device holds that the hub never will, and that no other device's rule may take."""

    def keeps_session(self, session: Session) -> bool: ...

    def keeps_note(self, note: Note) -> bool: ...


class Past(NamedTuple):
    """What a rule covers of one session."""

    session: Session
    through: int
    files: list[Branch]  # Its side files.


class Covered(NamedTuple):
    sessions: list[Past]
    notes: list[Note]


def _times(archive: Archive, branches: list[Branch]) -> set[int]:
    transcripts = [each for each in branches if each.stream.is_transcript]
    found = {parsed.when for each in transcripts for parsed in parse_branch(archive, each)} - {0}
    return found or {each.updated for each in transcripts}


def _file_key(session: Session, branch: Branch) -> int:
    """A memory file is written again under its name. Any other side file is not."""
    return key_of(branch.name, *((branch.length, branch.crc) if session.is_memory_folder else ()))


def _past(archive: Archive, session: Session, before: int, cutoff: int) -> Past | None:
    branches, limit = archive.branches_of(session), min(cutoff + 1, before or cutoff + 1)
    files = [each for each in branches if not each.stream.is_transcript]
    if len(files) == len(branches):
        late = {each.name for each in files if each.written >= limit}
        files = [each for each in files if each.name not in late]
        return Past(session, 0, files) if files else None
    if session.started >= limit:
        return None
    times = _times(archive, branches)
    if before and any(before <= each <= cutoff for each in times):
        return None
    through = max((each for each in times if each <= cutoff), default=0)
    return Past(session, through, [each for each in files if each.written <= cutoff or through == max(times)])


def covered(store: Store, rule: Rule, cutoff: int = clock.LATEST) -> Covered:
    """What is held now, and was written by `cutoff`."""
    area, coverage = frozenset(rule.area), store.coverage()
    sessions = [each for each in store.archive.sessions() if not area or coverage.covers(area, each.folders)]
    stored = store.ledger.between(0, 1 << 60, [kind_of(Note)]) if area else []
    notes = [each.entry for each in stored if isinstance(each.entry, Note) and each.arrived <= cutoff]
    notes = [note for note in notes if not rule.before or note.created < rule.before]
    return Covered(
        [past for each in sessions if (past := _past(store.archive, each, rule.before, cutoff))],
        [note for note in notes if note.folder and coverage.covers(area, [note.folder])],
    )


def carry_out(store: Store, rule: Rule, doomed: Covered) -> None:
    """Leave the tombstones, each erasing in a transaction of its own."""
    for session, through, files in doomed.sessions:
        origins, keys = (
            forks.own_origins(store.archive, session, through),
            sorted({_file_key(session, b) for b in files}),
        )
        window = (rule.before, rule.issued) if rule.before else (0, 0)
        parts = [origins[at : at + ORIGINS_PER_ENTRY] for at in range(0, len(origins), ORIGINS_PER_ENTRY)] or [[]]
        tombstones = [
            ForgetPast(
                content_id(rule.id, session.key, through, part, keys),
                *(*session.key, part, forks.birth_of(session), rule.device, through, [] if number else keys, window),
            )
            for number, part in enumerate(parts)
        ]
        with store.archive.transaction():
            store.add_all(tombstones)
            _erase(store, tombstones[0], session)
            for each in tombstones:
                store.ledger.set_verdict(each.id, Verdict.DONE)
    store.add_all(note_tombstone(note, rule.device) for note in doomed.notes)


def judge_heard(store: Store, keeper: Keeper | None = None, behind_ms: int = 0) -> None:
    """Carry out what other copies have ordered. `behind_ms` is how far this copy's clock is behind the hub's."""
    for order, _, _, source, _ in store.ledger.with_verdict(Verdict.UNHEARD):
        verdict = Verdict.DONE
        if isinstance(order, Rule):
            sessions, notes = covered(store, order, order.issued - max(0, behind_ms))
            if keeper:
                sessions = [each for each in sessions if not keeper.keeps_session(each.session)]
                notes = [each for each in notes if not keeper.keeps_note(each)]
            carry_out(store, order, Covered(sessions, notes))
        elif isinstance(order, ForgetPast) and (session := store.archive.session(order.client, order.session)):
            if keeper and is_pulled(source) and keeper.keeps_session(session):
                verdict = Verdict.SPARED
                for branch in store.archive.branches_of(session):
                    store.archive.set_branch(branch.id, shared=0, remote=0)
            else:
                _erase(store, order, session)
        store.ledger.set_verdict(order.id, verdict)


def judge_again(store: Store) -> None:
    """For sessions whose files were read anew, with their forgotten past."""
    for order, *_ in store.ledger.with_verdict(Verdict.AGAIN):
        with store.archive.transaction():
            if isinstance(order, ForgetPast) and (session := store.archive.session(order.client, order.session)):
                _erase(store, order, session, is_repeat=True)
            store.ledger.set_verdict(order.id, Verdict.DONE)


def _erase(store: Store, order: ForgetPast, session: Session, *, is_repeat: bool = False) -> None:
    archive, (first, last) = store.archive, order.window
    with archive.transaction():
        branches, gone = archive.branches_of(session), set()
        is_old = all(each.updated < first for each in branches if each.stream.is_transcript)
        goes_on = first and not is_old and any(first <= each <= last for each in _times(archive, branches))
        for name, group in groupby(sorted(() if goes_on else branches, key=lambda b: b.name), lambda b: b.name):
            leaves = Tree(list(group)).leaves()
            if leaves[0].stream.is_transcript:
                gone |= set() if _blank_past(store, leaves, order.through) else {name}
            elif all(_file_key(session, each) in order.files or each.written <= order.through for each in leaves):
                gone.add(name)
        if gone:
            archive.delete_streams(session, gone)
            if not is_repeat:
                store.ledger.report_erased(order.device, 1, 0)
        for branch in archive.branches_of(session):  # Copies that held only its past have let it go.
            archive.touch(branch, shared=0, remote=0)


def _blank_past(store: Store, leaves: list[Branch], through: int) -> bool:
    """If anything was said afterwards. Gives whether it was."""
    archive = store.archive
    ends = {leaf.id: _end_of_past(archive, leaf, through) for leaf in leaves}
    if all(end is None for end in ends.values()):
        return False
    for leaf in leaves:
        end = leaf.length if ends[leaf.id] is None else ends[leaf.id] or 0
        lines = ((parsed, parsed.line.offset < end) for parsed in parse_branch(archive, leaf))
        for order in blank(archive, leaf, lines):
            redaction.apply(archive, store.masks, order)
        for branch, reach in archive.path(leaf):
            store.masks.drop(branch.id, 0, min(end, reach))
    return True


def _end_of_past(archive: Archive, leaf: Branch, through: int) -> int | None:
    """Where the later lines begin; None if they hold no message.

    The last line of the very time that was erased settles it, even if the clock has since been set back.
    """
    lines = [(each.line.offset, each.when, bool(each.messages)) for each in parse_branch(archive, leaf)]
    exact = [number for number, (_, when, _) in enumerate(lines) if when == through]
    rest = lines[exact[-1] + 1 :] if exact else lines
    later = [(offset, has_messages) for offset, when, has_messages in rest if when and (exact or when > through)]
    return later[0][0] if any(has_messages for _, has_messages in later) else None
