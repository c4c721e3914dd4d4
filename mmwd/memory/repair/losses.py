"""Say exactly what has been lost."""

from collections import defaultdict

import msgspec

from mmwd import clock
from mmwd.clients import CLIENTS
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.frame_table import Hole
from mmwd.memory.store.model import Branch
from mmwd.memory.store.store import Store

_CONTEXT_BYTES = 128 << 10


class Loss(msgspec.Struct):
    """A run of bytes in one file of a session."""

    session: str
    client: str
    file: str  # Empty for the main transcript.
    project: str
    start: int
    size: int
    file_size: int
    after: str | None  # The times of the lines that are left on either side.
    before: str | None
    is_new: bool  # No repair has been tried since.


def _runs(holes: list[Hole]) -> list[Hole]:
    runs = holes[:1]
    for hole in holes[1:]:
        if hole.start == (last := runs[-1]).end:
            runs[-1] = last._replace(size=last.size + hole.size, is_accepted=last.is_accepted and hole.is_accepted)
        else:
            runs.append(hole)
    return runs


def _time_beside(archive: Archive, branch: Branch, start: int, which: int) -> str | None:
    if not (branch.stream.is_transcript and (client := CLIENTS.get(branch.client))):
        return None
    data = archive.read(archive.path(branch), max(0, start), start + _CONTEXT_BYTES)
    return clock.to_iso(when) if (when := client.time_span(data)[which]) else None


def losses(store: Store) -> list[Loss]:
    archive, by_branch, found = store.archive, defaultdict(list), []
    for hole in archive.holes():
        by_branch[hole.branch].append(hole)
    for branch in archive.branches_numbered(by_branch):
        session = archive.session(branch.client, branch.session)
        found += [
            Loss(
                session=branch.session,
                client=branch.client,
                file=branch.name,
                project=store.projects().label_of(session) if session else "",
                start=run.start,
                size=run.size,
                file_size=branch.length,
                after=_time_beside(archive, branch, run.start - _CONTEXT_BYTES, 1),
                before=_time_beside(archive, branch, run.end, 0),
                is_new=not run.is_accepted,
            )
            for run in _runs(by_branch[branch.id])
        ]
    return sorted(found, key=lambda each: (each.session, each.file, each.start))
