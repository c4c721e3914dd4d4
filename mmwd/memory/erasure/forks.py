"""Whose a message is when several sessions hold it.

It belongs to the session that had it first. Another is known to be a later copy if its client marked the message as
copied, or if its file was made after a file that the first message itself began. Any other holder keeps the message.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mmwd import clock
from mmwd.clients.base import LISTING
from mmwd.clients.work.records import Overview, digest
from mmwd.memory.erasure.blanking import blank
from mmwd.memory.erasure.copies import blank_marked
from mmwd.memory.index.catalog import Catalog
from mmwd.memory.index.parsing import Parsed, Parser, origin_of, parse_branch
from mmwd.memory.index.work.lineage import spoilt_branches
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.entries import ForgetPast, Redaction
from mmwd.memory.store.model import Branch, Session
from mmwd.memory.store.store import Store

_FIRST_LINE_MS = 5000  # A client makes a session's file within this time of its first message.
_FORKING_MS = 250  # Nobody forks a session sooner than this, whereas a copied folder's files are made at once.


class Holders(NamedTuple):
    """The other sessions that hold some of a session's own messages."""

    copies: list[Session]
    unclear: list[Session]


def birth_of(session: Session) -> int:
    """0 unless its file is as old as its first message, as no fork's is."""
    return session.born if abs(session.born - session.started) < _FIRST_LINE_MS else 0


def _is_younger(session: Session, birth: int) -> bool:
    return bool(birth) and session.born > birth + _FORKING_MS


def holders(archive: Archive, catalog: Catalog, session: Session) -> Holders:
    prompts = (place for branch in archive.branches_of(session) for place in catalog.prompts_in(branch.id))
    are_marked: dict[int, bool] = defaultdict(lambda: True)
    for place in catalog.prompts({place.origin for place in prompts if not place.is_copy}):
        are_marked[place.branch] &= bool(place.is_copy)
    found: dict[Session, bool] = {}
    for branch in archive.branches_numbered(are_marked):
        if (other := archive.session(branch.client, branch.session)) and other.key != session.key:
            found[other] = found.get(other, True) and (are_marked[branch.id] or _is_younger(other, birth_of(session)))
    children = archive.branches_numbered(catalog.children(session.session))
    marked = (id for id, each in catalog.copies().items() if digest(session.session) in each.copied_origins)
    converted = [*(each for each in children if each.name == LISTING), *archive.branches_numbered(marked)]
    conversions = archive.sessions_named(each.session for each in converted)
    found |= dict.fromkeys(conversions.values(), True)
    earlier = {other for other in found if _is_younger(session, birth_of(other))}
    return Holders(
        [other for other, is_later in found.items() if is_later],
        [other for other, is_later in found.items() if not is_later and other not in earlier],
    )


def own_origins(archive: Archive, session: Session, through: int = 1 << 60) -> list[int]:
    """Of the messages that the session had first, up to a time."""
    found = {digest(session.session)}  # A copy in another client knows all of them by this too.
    for branch in (each for each in archive.branches_of(session) if not each.name):
        parser = Parser(branch.stream)
        said = [
            (parsed.line.offset, origin_of(each.message))
            for parsed in parse_branch(archive, branch, parser)
            for each in parsed.messages
            if each.message.origin and not each.message.is_copy and each.when <= through
        ]
        found |= {origin for offset, origin in said if offset >= parser.overview.copied_until}
    return sorted(found)


def blank_copies(store: Store, catalog: Catalog, branch: Branch, session: Session) -> list[Redaction]:
    """Blank what a later copy holds of forgotten sessions, with the lines among and just after it."""
    archive, forgotten = store.archive, store.forgotten()
    known = catalog.overviews([branch.id]).get(branch.id, Overview())
    if branch.name == LISTING:
        return _blank_conversion(store, session, known.parent)

    def stands_elsewhere(origin: int, birth: int) -> bool:
        owners = archive.branches_numbered({place.branch for place in catalog.prompts([origin]) if not place.is_copy})
        others = archive.sessions_named(each.session for each in owners if each.session != branch.session)
        return any(not _is_younger(other, birth) for other in others.values())

    def judged() -> Iterator[tuple[Parsed, bool]]:
        # A fork may have copied later lines than the forgetting device ever saw. They follow those that it did see.
        is_gone, stands, follows = False, False, known.parent in forgotten.sessions
        for parsed in parse_branch(archive, branch):
            is_gone &= not parsed.mark
            for message in (said.message for said in parsed.messages if said.message.origin and not parsed.mark):
                tombstone = forgotten.origins.get(origin := origin_of(message))
                birth = tombstone.born if tombstone else 0
                is_copy = message.is_copy or parsed.line.offset < known.copied_until or _is_younger(session, birth)
                is_meant = tombstone.session != branch.session if tombstone else follows
                if is_copy and is_meant and message.role in ("user", "agent", "summary"):
                    stands = stands_elsewhere(origin, birth)  # And with a prompt, the rest of its turn.
                is_gone = is_copy and is_meant and not stands
                follows |= is_gone and bool(tombstone and tombstone.session in forgotten.sessions)
            yield parsed, is_gone

    is_spoilt = branch.stream.is_transcript and branch.id in spoilt_branches(store, catalog)
    marked = blank_marked(store, branch, stands_elsewhere) if is_spoilt else []
    return [*marked, *blank(archive, branch, judged())]


def _blank_conversion(store: Store, session: Session, source: str) -> list[Redaction]:
    """Another client's import of a session has ids of its own. It marks what it took, and its list names the source."""
    archive, forgotten = store.archive, store.forgotten()
    pasts = (
        each.through for each in forgotten.origins.values() if isinstance(each, ForgetPast) and each.session == source
    )
    through = clock.LATEST if source in forgotten.sessions else max(pasts, default=0)

    def judged(branch: Branch) -> Iterator[tuple[Parsed, bool]]:
        is_gone = branch.name == LISTING  # It is named after its source.
        for parsed in parse_branch(archive, branch):
            for said in () if branch.name == LISTING else parsed.messages:
                is_gone = said.message.is_copy and said.when <= through
            yield parsed, is_gone

    transcripts = [each for each in archive.branches_of(session) if each.stream.is_transcript and through]
    return [order for branch in transcripts for order in blank(archive, branch, judged(branch))]
