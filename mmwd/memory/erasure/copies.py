"""Blank what a copy in another client holds of forgotten sessions.

Each copied line names its origins, so exactly those lines go. A summary that the client writes later may repeat any of
them and goes too, also in the copy's forks and sub-agents, as does what those replay without the mark.
"""

from collections.abc import Callable, Iterator

from mmwd.clients.work.copies import CopyMark
from mmwd.clients.work.records import digest
from mmwd.memory.erasure.blanking import blank
from mmwd.memory.index.parsing import Parsed, parse_branch
from mmwd.memory.store.entries import ForgetPast, Redaction
from mmwd.memory.store.model import Branch
from mmwd.memory.store.store import Store


def blank_marked(store: Store, branch: Branch, stands_elsewhere: Callable[[int, int], bool]) -> list[Redaction]:
    """For a branch of such a copy, or of a session that descends from one."""
    tombstones = store.forgotten().origins

    def is_forgotten(mark: CopyMark) -> bool:
        return any(
            not (isinstance(tombstone, ForgetPast) and mark.said > tombstone.through)
            and (origin == digest(tombstone.session) or not stands_elsewhere(origin, tombstone.born))
            for origin in mark.origins
            if (tombstone := tombstones.get(origin))
        )

    def judged() -> Iterator[tuple[Parsed, bool]]:
        is_gone, has_marks, may_repeat = False, False, True
        for parsed in parse_branch(store.archive, branch):
            messages = [each.message for each in parsed.messages]
            if parsed.mark:
                is_gone = is_forgotten(parsed.mark)
                has_marks, may_repeat = True, is_gone or (has_marks and may_repeat)
            elif messages:  # Lines with none repeat the ones before them, and share their fate.
                is_gone = may_repeat and all(
                    each.role == "summary" or (each.is_copy and not has_marks) for each in messages
                )
            yield parsed, is_gone

    return blank(store.archive, branch, judged())
