"""Read a diff whose lines carry their numbers, as pi and Cline show an edit."""

import re

from mmwd.clients.work.messages import Span

_RUN = re.compile(r"(?:^[+-] *\d{1,9}[ :].*\n?)+", re.MULTILINE)
_CHANGED = re.compile(r"^([+-]) *(\d{1,9})", re.MULTILINE)


def spans_in_numbered(diff: str) -> list[Span]:
    """A removed line has its number in the old file, and an added line in the new."""
    spans, shift = [], 0
    for run in _RUN.findall(diff):
        lines = _CHANGED.findall(run)
        added = [int(number) for sign, number in lines if sign == "+"]
        spans.append(Span(added[0] if added else int(lines[0][1]) + shift, len(added), len(lines) - len(added)))
        shift += spans[-1].added - spans[-1].removed
    return spans
