"""Follow one line of a file back through the changes to it, which are given with the latest first."""

import difflib
from collections.abc import Iterable, Iterator

from mmwd.clients.work import shell
from mmwd.clients.work.actions import Edit, Replacement, Shell
from mmwd.clients.work.messages import Call
from mmwd.memory.browse.views import Viewer
from mmwd.memory.index.work.rows import Change

_FEWEST_LETTERS = 4
_MAX_COMPARED = 200


def is_telling(line: str) -> bool:
    """A brace or a blank line is in every change."""
    return sum(map(str.isalnum, line)) >= _FEWEST_LETTERS


def by_text(viewer: Viewer, changes: Iterable[Change], line: str) -> Iterator[Change]:
    """This holds however the file has been changed outside sessions."""
    line = line.strip()
    for change in changes:
        for replacement in _replacements(viewer, change):
            if (before := _before(line, replacement)) is not None:
                yield change
                if not (line := before):
                    return
                break


def _replacements(viewer: Viewer, change: Change) -> list[Replacement]:
    call = viewer.read(viewer.index.catalog.places([change.message])).get(change.message)
    action = call.action if isinstance(call, Call) else None
    files = (
        action.files
        if isinstance(action, Edit)
        else shell.edits_by(action.command)
        if isinstance(action, Shell)
        else []
    )
    own = [each for each in files if len(files) == 1 or change.path.endswith(each.path.lstrip("./"))]
    return [replacement for each in reversed(own) for replacement in reversed(each.replacements)]


def _before(line: str, replacement: Replacement) -> str | None:
    """What the line was before. None if this left it alone; empty if this added it."""
    old, new = ([each.strip() for each in text.splitlines()] for text in (replacement.old, replacement.new))
    if line in old:
        return None
    if line in new:
        gone = list(set(old) - set(new))[:_MAX_COMPARED]
        # A file that is written whole may have had the line already.
        return "".join(difflib.get_close_matches(line, gone, 1, 0.5)) if old else line
    for at in (0, -1) if old and new else ():  # A replacement may begin or end in the middle of a line.
        if new[at] != old[at] and is_telling(new[at]) and new[at] in line:
            return line.replace(new[at], old[at], 1)
    return None


def by_number(changes: Iterable[Change], number: int) -> Iterator[Change]:
    """As the file was after the last change. One that does not say which lines it changed may have changed any."""
    for change in changes:
        if change.spans is None:
            yield change
            if change.kind != "edited":
                return
            continue
        shift = 0
        for start, added, removed in change.spans:
            if start <= number < start + added:
                yield change
                if not removed:
                    return
                shift += max(0, number - start - removed + 1)
            elif start + added <= number:
                shift += added - removed
        number -= shift
