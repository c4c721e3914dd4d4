"""Make one list of the hits from several memories, whose own scores cannot be compared."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence

from mmwd.memory.browse.views import Hit
from mmwd.memory.index.analysis import plain, spaced, stems
from mmwd.memory.search.answer.filling import within_room
from mmwd.memory.search.stopwords import STOPWORDS

_MAX_WORDS = 24
_NEXT = 0.9  # What a hit counts for, for each one ahead of it in its own list.
_FOUND = 0.25  # A hit's text is a part of what matched, so it is worth something with no word of the query.


def telling_words(text: str) -> list[str]:
    words = list(dict.fromkeys(plain(spaced(text))))
    return ([each for each in words if each not in STOPWORDS] or words)[:_MAX_WORDS]


def merged(text: str, lists: Sequence[list[Hit]], limit: int) -> list[Hit]:
    """Each list keeps its order. The hit that has more of the query's rarer words goes first, and at a tie the one
    from the earlier list."""
    if len(lists := [each for each in lists if each]) < 2:
        return [hit for each in lists for hit in each[:limit]]
    wanted = set(stems(" ".join(telling_words(text))))
    held = [[wanted.intersection(stems(spaced(f"{hit.text} {hit.fact_key}"))) for hit in each] for each in lists]
    counts = Counter(word for each in held for words in each for word in words)
    worth = {word: math.log(1 + sum(map(len, lists)) / count) for word, count in counts.items()}
    whole = sum(worth.values()) or 1

    def scored(number: int) -> list[tuple[float, int, int]]:
        shares = [sum(map(worth.__getitem__, words)) / whole for words in held[number]]
        # Its own memory has ranked it above the later ones, so it is at least as good as they are.
        return [(-(_FOUND + max(shares[at : at + 10])) * _NEXT**at, number, at) for at in range(len(shares))]

    order = heapq.merge(*map(scored, range(len(lists))))
    return within_room((lists[number][at] for _, number, at in order), limit)
