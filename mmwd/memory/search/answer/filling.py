"""Fill a reply of a set size with the best passages."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from mmwd.memory.browse.views import Hit
from mmwd.memory.search.answer.gathering import Candidate
from mmwd.memory.search.answer.intent import Intent
from mmwd.memory.search.query import Question
from mmwd.memory.search.snippets import window

CHARACTERS_PER_HIT = 400
TITLE_CHARACTERS = 60
_FEWEST_HITS = 4  # Fewer still get their room.
# What a reply spends on its frame, on naming a session beside its title and id, and on naming a message or a note.
_FRAME, _SESSION, _MESSAGE, _NOTE = 130, 34, 22, 120
_OMISSIONS = re.compile(r"…(?: …)+")
_OF_A_PROMPT = 3  # Passages. The rest of a long one is mostly pasted.
_NARROWEST = 120
_HOPELESS = 6.0  # So far below the best, a passage is left out even if there is room.


class Entry(NamedTuple):
    hit: Hit
    candidate: Candidate
    is_sure: bool  # It is shown, whatever its passages score.


class _Room:
    def __init__(self, limit: int) -> None:
        self.left = CHARACTERS_PER_HIT * max(limit, _FEWEST_HITS) - _FRAME
        self._named: set[tuple[str, str]] = set()

    def take(self, hit: Hit, characters: int, *, is_sure: bool = False) -> bool:
        """For a text of that hit, and for naming whatever has not yet been named."""
        session, message = (hit.author, hit.session), (hit.author, hit.id)
        if message not in self._named:
            characters += _NOTE if hit.role == "note" else _MESSAGE + len(hit.tool) + 12 * bool(hit.agent)
            if hit.role != "note" and session not in self._named:
                names = [
                    hit.session,
                    hit.title[:TITLE_CHARACTERS],
                    hit.project.rpartition("/")[2],
                    hit.client,
                    hit.device,
                ]
                characters += _SESSION + sum(map(len, names))
        if characters > self.left and not is_sure:
            return False
        self.left -= characters
        self._named |= {message} if hit.role == "note" else {message, session}
        return True


def _tight(text: str) -> str:
    """Without blank lines and indentation. Line breaks stay, since a command or a list needs them."""
    return "\n".join(filter(None, [" ".join(line.split()) for line in text.splitlines()]))


def _size(text: str) -> int:
    return len(text) + text.count("\n") + 3  # With an indent for each line, and a mark of omission.


def _joined(passages: list[str], chosen: set[int]) -> str:
    """With a mark wherever something is left out."""
    runs = groupby(range(len(passages)), chosen.__contains__)
    parts = [_tight("".join(passages[at] for at in run)) if is_chosen else "…" for is_chosen, run in runs]
    return _OMISSIONS.sub("…", " ".join(parts))


def filled(entries: list[Entry], question: Question, intent: Intent, limit: int) -> list[Hit]:
    """In the same order. For keywords, a hit grows only by passages that have a clue or stand beside one."""
    room, chosen, seen = _Room(limit), defaultdict[int, set[int]](set), set[str]()
    sure = {number: entry for number, entry in enumerate(entries) if entry.is_sure}
    for hit, *_ in sure.values():
        room.take(hit, 0, is_sure=True)
    by_length = sorted(sure.items(), key=lambda each: len(each[1].candidate.passages[each[1].candidate.best]))
    for done, (number, (hit, candidate, _)) in enumerate(by_length):  # The longest are cut to what room is left.
        text, share = _tight(candidate.passages[candidate.best]), max(_NARROWEST, room.left // (len(sure) - done))
        if (excess := _size(text) - share) > 0:
            width = max(_NARROWEST, len(text) - excess - 2)
            text = candidate.passages[candidate.best] = f"{window(text, question.sought, width, question.wording)} "
        room.take(hit, _size(text), is_sure=True)
        seen.add(_tight(text))
        chosen[number].add(candidate.best)
    ranked = sorted(
        (-score, number, at)
        for number, entry in enumerate(entries)
        for at, score in enumerate(entry.candidate.scores)
        if entry.candidate.matches[at] or intent.is_inquiry
    )
    for lack, number, at in ranked:
        if room.left < _MESSAGE or lack > ranked[0][0] + _HOPELESS:
            break
        hit, candidate, _ = entries[number]
        if hit.role == "user" and len(chosen.get(number, ())) >= _OF_A_PROMPT and not intent.wants_own_words:
            continue
        text = _tight(candidate.passages[at])
        if text and text not in seen and room.take(hit, _size(text)):
            seen.add(text)
            chosen[number].add(at)
    for number, passages in chosen.items():
        entries[number].hit.text = _joined(entries[number].candidate.passages, passages)
    return [entries[number].hit for number in sorted(chosen)]


def within_room(hits: Iterable[Hit], limit: int) -> list[Hit]:
    """For hits from several searches, the best first: those that fit one reply."""
    room = _Room(limit)
    return [hit for number, hit in enumerate(hits) if room.take(hit, _size(hit.text), is_sure=not number)][:limit]


def by_session(hits: Iterable[Hit]) -> list[list[Hit]]:
    """In the order of each session's best hit. A note stands alone.

    The best hit leads. Then comes what was said after it, such as the fix for an error, and then what was said before.
    """
    groups: dict[tuple[str, str], list[Hit]] = defaultdict(list)
    for hit in hits:
        groups[hit.author, hit.id if hit.role == "note" or not hit.session else hit.session].append(hit)
    return [
        sorted(group, key=lambda hit: (_position(hit) < _position(group[0]), _position(hit)))
        for group in groups.values()
    ]


def _position(hit: Hit) -> tuple[str, int, str]:
    return hit.when, len(hit.id), hit.id
