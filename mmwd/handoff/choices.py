"""The sessions that a person may mean to go on with."""

from itertools import islice

from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.sessions import Summary, describe_all, iterate_sessions
from mmwd.memory.browse.views import Hit, Viewer
from mmwd.memory.memory import Memory
from mmwd.memory.store.model import Session
from mmwd.memory.store.projects.scope import Scope
from mmwd.memory.team.team import Team

OFFERED = 10
_COLLEAGUES_SESSIONS = 3
_LOOKED_AT = 200


def latest(memory: Memory, scope: Scope, team: Team) -> list[Summary]:
    """One's own, and then colleagues'. Stubs and unused copies are offered only if there is nothing else."""
    found = islice(iterate_sessions(memory, Filters(), scope, in_batches_of=5 * OFFERED), _LOOKED_AT)
    own = [each for each in found if not each.is_agent]
    theirs = [each.about for each in team.news(0, _COLLEAGUES_SESSIONS).work]
    return [*([each for each in own if not each.is_stub] or own)[:OFFERED], *theirs]


def behind(viewer: Viewer, team: Team, hits: list[Hit]) -> list[Summary]:
    """The best first. Copied words are not searched, so each comes with the copies in which it went on."""
    keys = dict.fromkeys(
        (hit.client, hit.parent or hit.session) for hit in hits if hit.role != "note" and not hit.author
    )
    sessions = [each for key in keys if (each := viewer.session(*key)) and not each.is_memory_folder][:OFFERED]
    found = [each for session in sessions for each in (*reversed(continuations(viewer, session)), session)]
    shared = dict.fromkeys(
        f"{hit.author}:{hit.parent or hit.session}" for hit in hits if hit.role != "note" and hit.author
    )
    theirs = [team.outline(viewer, id, count=0).about for id in islice(shared, _COLLEAGUES_SESSIONS)]
    own = describe_all(viewer, list(dict.fromkeys(found))[:OFFERED])
    return [*theirs, *own] if hits and hits[0].author else [*own, *theirs]


def continuations(viewer: Viewer, session: Session) -> list[Session]:
    """Its copies in which more was said, and theirs, the latest last."""
    copies, found = viewer.index.catalog.copies(), [session]
    for known in found:
        ids = (id for id, each in copies.items() if each.copy_of == known.key and each.messages)
        found += {source.session for id in ids if (source := viewer.source(id))} - set(found)
    return sorted(found[1:], key=lambda each: each.started)
