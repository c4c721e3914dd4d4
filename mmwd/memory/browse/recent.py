"""What was last worked on."""

from typing import NamedTuple

from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.reading import Reader
from mmwd.memory.browse.sessions import Summary, iterate_sessions
from mmwd.memory.browse.views import Hit
from mmwd.memory.memory import Memory
from mmwd.memory.store.projects.scope import Scope

_HEADLESS_PASSED_OVER = 200


class Recent(NamedTuple):
    about: Summary
    last: list[Hit]  # The person's last words, and the assistant's.


def recent(memory: Memory, filters: Filters, limit: int, scope: Scope, asker: str = "") -> list[Recent]:
    """Headless runs fill half of the list at most, as long as other sessions are not too far back."""
    chosen: list[Summary] = []
    held: list[Summary] = []
    for about in iterate_sessions(memory, filters, scope, in_batches_of=4 * limit):
        if not about.is_agent and about.session != asker:
            is_crowding = about.is_headless and sum(each.is_headless for each in chosen) >= limit // 2
            (held if is_crowding else chosen).append(about)
            if len(chosen) == limit or len(held) == _HEADLESS_PASSED_OVER:
                break
    reader, latest = Reader(memory, scope), sorted((chosen + held)[:limit], key=lambda each: each.updated, reverse=True)
    return [Recent(about, reader.last_words(about.session)) for about in latest]
