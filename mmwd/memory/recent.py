"""What was last worked on."""

from typing import NamedTuple

from mmwd.memory.filters import Filters, Scope
from mmwd.memory.memory import Memory
from mmwd.memory.reading import Reader
from mmwd.memory.sessions import Summary, iterate_sessions
from mmwd.memory.views import Hit


class Recent(NamedTuple):
    about: Summary
    last: list[Hit]  # The person's last words, and the assistant's.


def recent(memory: Memory, filters: Filters, limit: int, scope: Scope, asker: str = "") -> list[Recent]:
    reader, found = Reader(memory, scope), []
    for about in iterate_sessions(memory, filters, scope, in_batches_of=4 * limit):
        if not about.is_agent and about.session != asker:
            found.append(Recent(about, reader.last_words(about.session)))
            if len(found) == limit:
                break
    return found
