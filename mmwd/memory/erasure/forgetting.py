"""A person's order to forget: what it would take, and giving it."""

import os
from collections.abc import Collection, Iterable

import msgspec

from mmwd import clock
from mmwd.errors import UsageError
from mmwd.memory.browse.dates import parse_bound
from mmwd.memory.browse.sessions import find_session
from mmwd.memory.browse.views import Viewer, message_id
from mmwd.memory.erasure import forks, rules
from mmwd.memory.erasure.rules import ORIGINS_PER_ENTRY, Covered
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import ForgetSession, Note, Rule
from mmwd.memory.store.ledger import Verdict
from mmwd.memory.store.model import Session, content_id
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.projects.areas import Area
from mmwd.memory.store.store import Store, note_tombstone
from mmwd.texts import tr


class Doomed(msgspec.Struct):
    rule: Rule  # With no area and no date, it only names the order and its device, and is not stored.
    sessions: list[Session] = []  # With whatever is written to them later.
    pasts: list[rules.Past] = []
    notes: list[Note] = []

    @property
    def all_sessions(self) -> list[Session]:
        return [*self.sessions, *(each.session for each in self.pasts)]

    def only(self, ids: Collection[str]) -> "Doomed":
        """What a person was shown, without whatever has come since."""
        return Doomed(
            self.rule,
            [each for each in self.sessions if each.session in ids],
            [each for each in self.pasts if each.session.session in ids],
            [each for each in self.notes if each.id in ids],
        )


def new_rule(device: str, area: Area = frozenset(), before: str = "", issued: int = 0) -> Rule:
    limit = max(1, parse_bound(before, "--before").start) if before else 0
    return Rule(os.urandom(12).hex(), issued or clock.now(), sorted(area), limit, device)


def with_agents(memory: Memory, sessions: Iterable[Session]) -> list[Session]:
    archive, found = memory.archive, list(dict.fromkeys(sessions))
    for session in found:
        agents = (branch for branch, is_agent in memory.index.catalog.children(session.session).items() if is_agent)
        children = archive.sessions_named(branch.session for branch in archive.branches_numbered(agents))
        found += [child for child in children.values() if child not in found]
    return found


def _session_named(memory: Memory, id: str) -> Session:
    """A message's id is not taken for its session's, since far more would go than was named."""
    places = memory.index.catalog.places([message]) if (message := message_id(id)) is not None else []
    if source := next((Viewer(memory).source(place.branch) for place in places), None):
        raise UsageError(
            tr(
                "{id} is one message, and only a whole session can be forgotten. Its session is {session}. To take "
                "out only a secret, run `mmwctl redact`.",
                id=id,
                session=source.session.session,
            )
        )
    return find_session(memory.archive, id)


def by_ids(memory: Memory, ids: Iterable[str], device: str) -> Doomed:
    """Notes; and sessions, with the sub-agents that they started. One id that is wrong stops them all."""
    notes, archive = Notes(memory.store), memory.archive
    named = {each: notes.find(each) for each in ids}
    sessions = with_agents(memory, [_session_named(memory, each) for each, note in named.items() if not note])
    return Doomed(
        new_rule(device),
        [each for each in sessions if not each.is_memory_folder],
        [rules.Past(each, 0, archive.branches_of(each)) for each in sessions if each.is_memory_folder],
        list({note.id: note for note in named.values() if note}.values()),
    )


def by_rule(store: Store, rule: Rule) -> Doomed:
    return Doomed(rule, [], *rules.covered(store, rule))


def tombstones(store: Store, session: Session, device: str) -> list[ForgetSession]:
    """Any one of them forgets the session; together they name all that forks may have copied."""
    origins = forks.own_origins(store.archive, session)
    parts = [origins[start : start + ORIGINS_PER_ENTRY] for start in range(0, len(origins), ORIGINS_PER_ENTRY)] or [[]]
    birth = forks.birth_of(session)
    return [ForgetSession(content_id(*session.key, part), *session.key, part, birth, device) for part in parts]


def forget(store: Store, doomed: Doomed, account: str = "") -> None:
    """A rule is bound to the account that it was issued under: it must not empty the next one."""
    rule = doomed.rule
    for session in doomed.sessions:
        store.add_all(tombstones(store, session, rule.device))
    rules.carry_out(store, rule, Covered(doomed.pasts, []))
    store.add_all(note_tombstone(note, rule.device) for note in doomed.notes)
    if rule.area or rule.before:
        with store.archive.transaction():
            store.add_all([rule], account)
            store.ledger.set_verdict(rule.id, Verdict.DONE)
