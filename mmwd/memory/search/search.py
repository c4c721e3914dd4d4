"""The one search: find the messages that match, and give the passages that answer."""

import heapq
from collections.abc import Hashable, Iterator
from itertools import chain, islice

from mmwd.clients.work.actions import Todos
from mmwd.clients.work.messages import Call
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.sessions import title_of
from mmwd.memory.browse.views import Hit, Viewer, excerpt
from mmwd.memory.browse.work.versions import versions_of
from mmwd.memory.index.index import TOOL_ROLES
from mmwd.memory.memory import Memory
from mmwd.memory.search.answer.filling import Entry, filled
from mmwd.memory.search.answer.gathering import Candidate, Surroundings, read
from mmwd.memory.search.answer.intent import intent_of
from mmwd.memory.search.answer.later_mentions import SPOKEN, Chosen, with_later_mentions
from mmwd.memory.search.answer.weighing import weigh_messages, weigh_passages
from mmwd.memory.search.leads import FIRST, Leads, varied
from mmwd.memory.search.query import without_pasted_quotes
from mmwd.memory.store.projects.scope import Scope

_LOOKED_PAST, _LATER_READ = 64, 3  # Matches beyond the first ten, in search of a reversal.
_REPEATS_PER_HIT = 4  # After so many, the search for other matches ends.
_TITLE_CHARACTERS = 100


def search(
    memory: Memory,
    text: str,
    filters: Filters,
    limit: int = 10,
    scope: Scope = None,
    asker: str = "",
    here: frozenset[str] = frozenset(),
) -> list[Hit]:
    """The best first. `asker` is the session that the question comes from, and `here` the checkouts of its project."""
    leads = Leads(memory, Viewer(memory, scope), text, filters, limit, asker, here)
    if leads.question.required and not leads.scores and (loose := without_pasted_quotes(text)):
        return search(memory, loose, filters, limit, scope, asker, here)
    return _Search(leads, text, limit).hits()


class _Search:
    def __init__(self, leads: Leads, text: str, limit: int) -> None:
        self._leads, self._viewer, self._question = leads, leads.viewer, leads.question
        self._limit, self._wanted = limit, max(limit, FIRST)
        self._rest = leads.best_first(self._wanted)
        self._best = list(islice(self._rest, self._wanted + self._wanted // 2))
        self._intent = intent_of(text, self._question, has_failed=any(each.has_failed for each in self._best[:1]))
        self._entries: dict[int, Entry] = {}

    def hits(self) -> list[Hit]:
        if not self._best:
            return []
        around = Surroundings(self._leads, self._best, self._intent) if self._intent.is_inquiry else None
        if around and around.is_said and (around.is_work or self._intent.wants_sequel):
            chosen = self._answering(around)
        else:
            chosen = self._matching()
        first = with_later_mentions(chosen[:FIRST], self._question, self._said_since)
        entries = {each.hit.id: self._entries[each.place.id] for each in first + chosen[FIRST:]}
        shown = [each._replace(is_sure=each.is_sure or each.hit.later) for each in entries.values()][: self._limit]
        _add_titles(self._viewer, shown)
        return filled(shown, self._question, self._intent, self._limit)

    def _chosen(self, candidate: Candidate, *, is_sure: bool) -> Chosen:
        place, hit = candidate.place, candidate.hit(self._viewer)
        self._entries[place.id] = Entry(hit, candidate, is_sure)
        return Chosen(hit, place, place.branch in self._leads.askers)

    def _is_exact(self, candidate: Candidate) -> bool:
        place = candidate.place
        return place.id in self._leads.ranked.worded and not (candidate.is_undone or place.branch in self._leads.askers)

    def _matching(self) -> list[Chosen]:
        """The matches themselves, in their order. Repeats only fill what is left."""
        self._viewer.look_up(place.branch for place in self._best[: self._wanted])
        places = varied(self._viewer, chain(self._best, self._rest))
        firsts: dict[Hashable, Candidate] = {}
        repeats: list[Candidate] = []
        while len(repeats) < _REPEATS_PER_HIT * self._wanted and (
            more := list(islice(places, self._wanted - len(firsts)))
        ):
            repeats += [each for each in read(self._viewer, more) if firsts.setdefault(_gist(each), each) is not each]
        found = [*firsts.values(), *repeats][: self._wanted]
        weigh_passages(found, self._question, self._intent)
        found.sort(key=lambda each: (not self._is_exact(each), each.is_undone))
        return [self._chosen(each, is_sure=True) for each in found]

    def _answering(self, around: Surroundings) -> list[Chosen]:
        """The messages with the likeliest passages. An exact match leads, and a note keeps its place."""
        found = read(self._viewer, around.places(self._wanted))
        weigh_passages(found, self._question, self._intent)
        weigh_messages(found, around, self._intent)
        ranks = {place.id: number for number, place in enumerate(self._best)}
        matches = sorted((each for each in found if each.place.id in ranks), key=lambda each: ranks[each.place.id])
        standing = [each for each in matches if self._intent.wants_sequel and not each.is_undone]
        leading = [*filter(self._is_exact, matches), *standing][:1]
        likeliest = sorted((each for each in found if each.message), key=lambda each: -max(each.scores))
        ordered = _without_repeats([*leading, *likeliest])
        sure = {each.place.id for each in leading}
        for each in (each for each in matches if each.note and each not in leading):
            ordered.insert(max(len(leading), ranks[each.place.id]), each)
            sure.add(each.place.id)
        for branch in (each.branch for each in around.contenders):
            sure.update([each.place.id for each in ordered if each.place.branch == branch][:1])
        spare = [each.place.id for each in ordered if each.place.id not in sure][: max(0, self._wanted - len(sure))]
        return [
            self._chosen(each, is_sure=each.place.id in sure) for each in ordered if each.place.id in {*sure, *spare}
        ]

    def _said_since(self, moment: int) -> Iterator[Chosen]:
        scores = self._leads.scores
        left = heapq.nlargest(_LOOKED_PAST, scores.keys() - self._entries.keys(), key=scores.__getitem__)
        later = [
            each
            for each in self._viewer.index.catalog.places(left)
            if each.when > moment and each.role in SPOKEN and not each.is_copy and self._leads.passes(each)
        ]
        found = read(self._viewer, heapq.nlargest(_LATER_READ, later, key=lambda place: scores[place.id]))
        weigh_passages(found, self._question, self._intent)
        return (self._chosen(each, is_sure=True) for each in found)


def _gist(candidate: Candidate) -> Hashable:
    """Equal for what a session's tools say again. A list of todos is written out whole at each change."""
    message, place = candidate.message, candidate.place
    if not message or place.role not in TOOL_ROLES:
        return place.id
    return place.branch, Todos if isinstance(message, Call) and isinstance(message.action, Todos) else message.text


def _without_repeats(candidates: list[Candidate]) -> list[Candidate]:
    """An agent runs the same command, or says the same thing, again and again. Each session shows it once."""
    firsts: dict[tuple[int, str], Candidate] = {}
    for each in candidates:
        said = each.message.text if isinstance(each.message, Call) else each.passages[each.best]
        firsts.setdefault((each.place.branch, said), each)
    return list(firsts.values())


def _add_titles(viewer: Viewer, entries: list[Entry]) -> None:
    titles: dict[tuple[str, str], str] = {}
    for hit, candidate, _ in entries:
        if candidate.message and (source := viewer.source(candidate.place.branch)):
            if (session := source.session).key not in titles:
                parts = next(iter(versions_of(*viewer.files_of(session))), [])
                titles[session.key] = excerpt(title_of(viewer, session, parts), _TITLE_CHARACTERS)
            hit.title = titles[session.key]
