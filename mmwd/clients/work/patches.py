"""Read the two forms in which clients give changes to files: unified diffs, and the patches of `apply_patch`."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from mmwd.clients.work.actions import ChangeKind, FileEdit, Replacement
from mmwd.clients.work.messages import Span

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)\n?(?:\*\*\* Move to: (.+)\n?)?", re.MULTILINE)
_KINDS: dict[str, ChangeKind] = {"Add": "written", "Update": "edited", "Delete": "deleted"}
_HUNK = re.compile(r"^@@(?: -[\d,]{1,20} \+(\d{1,9}))?.*\n?", re.MULTILINE)


def edits_in_patch(patch: str) -> list[FileEdit]:
    pieces = _FILE.split(patch.partition("\n*** End Patch")[0])
    return [
        edit
        for verb, path, moved_to, body in zip(*(pieces[start::4] for start in range(1, 5)), strict=True)
        for edit in file_edits(path.strip(), _KINDS[verb], replacements_in(body), (moved_to or "").strip())
    ]


def file_edits(path: str, kind: ChangeKind, replacements: list[Replacement], moved_to: str = "") -> list[FileEdit]:
    if moved_to:
        return [FileEdit(path, "deleted"), FileEdit(moved_to, kind, replacements)]
    return [FileEdit(path, kind, replacements)]


def replacements_in(diff: str) -> list[Replacement]:
    """One for each hunk, with its context on both sides."""

    def side(hunk: str, sign: str) -> str:
        return "\n".join(line[1:] for line in hunk.splitlines() if line[:1] in (sign, " ", ""))

    return [Replacement(side(hunk, "-"), side(hunk, "+")) for hunk in _HUNK.split(diff)[::2] if hunk]


def spans_in(diff: str) -> list[Span]:
    pieces = _HUNK.split(diff)
    hunks = zip(pieces[1::2], pieces[2::2], strict=True)
    return [span for start, hunk in hunks if start for span in spans_in_hunk(int(start), hunk.split("\n"))]


def spans_in_hunk(start: int, lines: Iterable[str]) -> Iterator[Span]:
    """`start` is the number of its first line in the new file."""
    for is_changed, run in groupby((line[:1] for line in lines if line[:1] != "\\"), lambda sign: sign in ("+", "-")):
        signs = list(run)
        if is_changed:
            yield Span(start, signs.count("+"), signs.count("-"))
        start += len(signs) - signs.count("-")
