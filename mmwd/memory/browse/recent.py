"""What was last worked on."""

from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.sessions import Summary, iterate_sessions
from mmwd.memory.browse.standing import Standing, standing_of
from mmwd.memory.browse.views import Viewer
from mmwd.memory.memory import Memory
from mmwd.memory.store.projects.scope import Scope

_PASSED_OVER = 200


def recent(memory: Memory, filters: Filters, limit: int, scope: Scope, asker: str = "") -> list[Standing]:
    """Headless runs fill half of the list at most, and stubs only what is left, while others are not too far back."""
    chosen: list[Summary] = []
    held: list[Summary] = []
    for about in iterate_sessions(memory, filters, scope, in_batches_of=2 * limit):
        if not about.is_agent and about.session != asker:
            is_crowding = about.is_headless and sum(each.is_headless for each in chosen) >= limit // 2
            (held if is_crowding or _is_empty(about) else chosen).append(about)
            if len(chosen) == limit or len(held) == _PASSED_OVER:
                break
    spare = [each for each in held if not _is_empty(each)]
    latest = sorted((chosen + spare or held)[:limit], key=lambda each: each.updated, reverse=True)
    viewer = Viewer(memory, scope)
    return [standing_of(viewer, about) for about in latest]


def _is_empty(about: Summary) -> bool:
    """A stub, or what a client's helpers said with nobody asking."""
    return about.is_stub or not (about.turns or about.copied)


def asking_session(memory: Memory, named: str, device: str) -> str:
    """A client may go on naming a session that the person has since cleared.

    One that asks has just been written to. So if it has been silent since another began by clearing, in its folder and
    on its device, that other is the one.
    """
    viewer, own = Viewer(memory), [each.id for each in memory.archive.branches_named([named]) if not each.name]
    if not (source := viewer.source(max(own)) if own else None):
        return named
    silent_since = max((each.last_said for each in memory.index.catalog.overviews(own).values()), default=0)
    viewer.look_up(later := memory.index.catalog.begun_by_clear(silent_since))
    heirs = [
        each
        for each in filter(None, map(viewer.source, later))
        if each.branch.device == device and not set(each.session.checkouts).isdisjoint(source.session.checkouts)
    ]
    return max(heirs, key=lambda each: each.overview.latest, default=source).session.session
