"""Which secrets have been masked, and so should be rotated. No value is stored, so none can be shown."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.memory.browse.views import hit_id
from mmwd.memory.index.catalog import id_range
from mmwd.memory.memory import Memory
from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Branch, Mask
from mmwd.memory.store.projects.scope import Scope, shows_note, shows_session

_LISTED_PLACES = 20
_UNKNOWN_KIND = "secret"
_LIKE_A_MASK = re.compile(rb"(?<![*/])\*{8,}(?![*/])")  # Not a comment's border.


class SecretPlace(msgspec.Struct):
    id: str  # Of the message or the note, for `show`; or of the session, if it has no message there.
    session: str  # Empty for a note.
    project: str
    when: str


class Secret(msgspec.Struct):
    kind: str
    length: int
    projects: list[str]
    first: str
    last: str
    times: int
    sessions: int
    notes: int
    places: list[SecretPlace]  # The latest ones, the latest first.


class _Seen(NamedTuple):
    mask: Mask
    place: SecretPlace
    is_echo: bool = False  # In a fork's copy, or in a record that only repeats a message.


def _unplaced(memory: Memory, branch: Branch, placed: list[Mask]) -> list[Mask]:
    """Format 1 kept only each file's counts.

    Where its source was gone by the upgrade, the first mask stands for all.
    """
    kinds = msgspec.json.decode(branch.masked).keys() - {each.kind for each in placed}
    offset = branch.fork
    for chunk in memory.archive.chunks(memory.archive.path(branch), offset) if kinds and not branch.parent else ():
        for found in _LIKE_A_MASK.finditer(chunk):
            if not any(each.start <= offset + found.start() < each.start + each.size for each in placed):
                return [Mask(offset + found.start(), 0, kind, branch.id) for kind in sorted(kinds)]
        offset += len(chunk)
    return []


def _in_sessions(memory: Memory, scope: Scope) -> Iterator[_Seen]:
    archive, masks, projects = memory.archive, memory.store.masks, memory.store.projects()
    branches = {each.id: each for each in [*archive.masked_branches(), *archive.branches_numbered(masks.branches())]}
    sessions = archive.sessions_named(each.session for each in branches.values())
    for branch in branches.values():
        if not ((session := sessions.get((branch.client, branch.session))) and shows_session(scope, session)):
            continue
        places, project = memory.index.catalog.span(*id_range(branch.id), branch.length), projects.label_of(session)
        starts, placed = [each.start for each in places], masks.between(branch.id, 0, branch.length)
        for mask in (*placed, *_unplaced(memory, branch, placed)):
            if not places:
                yield _Seen(mask, SecretPlace(branch.session, branch.session, project, clock.to_iso(branch.updated)))
                continue
            near = places[starts.index(starts[max(0, bisect_right(starts, mask.start) - 1)])]
            place = SecretPlace(hit_id(near.id), branch.session, project, clock.to_iso(near.when))
            yield _Seen(mask, place, bool(near.is_copy) or not near.start <= mask.start < near.start + near.size)


def _in_notes(memory: Memory, scope: Scope) -> Iterator[_Seen]:
    for note in (each for each in memory.store.ledger.of_kind(Note) if not each.fact and shows_note(scope, each)):
        is_from_format_1 = not note.masks and _LIKE_A_MASK.search(note.text.encode())
        for mask in [Mask(0, 0, _UNKNOWN_KIND, note.created)] if is_from_format_1 else note.masks:
            yield _Seen(
                mask, SecretPlace(note.id, "", memory.store.projects().label(note.folder), clock.to_iso(note.created))
            )


def list_secrets(memory: Memory, scope: Scope = None) -> list[Secret]:
    """The latest first. A secret that leaked on two machines is listed for each."""
    groups: dict[tuple[str, int], list[_Seen]] = defaultdict(list)
    for seen in (*_in_sessions(memory, scope), *_in_notes(memory, scope)):
        groups[seen.mask.kind, seen.mask.tag].append(seen)
    secrets = []
    for (kind, _), group in groups.items():
        said = [each for each in group if not each.is_echo] or group
        places = sorted({each.place.id: each.place for each in said}.values(), key=lambda each: each.when, reverse=True)
        secrets.append(
            Secret(
                kind=kind,
                length=min(each.mask.size for each in group),
                projects=list(dict.fromkeys(filter(None, (each.project for each in places)))),
                first=places[-1].when,
                last=places[0].when,
                times=len(places),
                sessions=len({each.session for each in places} - {""}),
                notes=sum(not each.session for each in places),
                places=places[:_LISTED_PLACES],
            )
        )
    return sorted(secrets, key=lambda each: each.last, reverse=True)
