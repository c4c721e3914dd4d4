"""Answer one reader's question from the memories of the colleagues who share a project with them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain
from typing import Any, TypeVar

from msgspec.structs import replace

from mmwd.errors import NotFoundError, UsageError
from mmwd.hub.accounts.accounts import Access
from mmwd.hub.hub import Hub
from mmwd.hub.refusals import RefusalError
from mmwd.hub.team.shares import Offer
from mmwd.hub.team.showing import Shown
from mmwd.logs import describe, log
from mmwd.memory.browse.views import Hit, message_id
from mmwd.memory.memory import Memory
from mmwd.memory.store.notes import MAX_RIVALS
from mmwd.memory.team import questions
from mmwd.memory.team.attribution import Attribution, told_of
from mmwd.memory.team.choosing import Probe
from mmwd.memory.team.granting import Stated, rivals
from mmwd.memory.team.merging import merged
from mmwd.memory.team.questions import Ask, Question, Reply, split_id
from mmwd.memory.team.team import Team
from mmwd.sync.wire import Share
from mmwd.texts import tr

T = TypeVar("T")
_IN_FULL, _HITS_EACH = 3, 3  # So many memories are searched in full: more for a long list, or if they have too little.
_PATIENCE_S = 0.6  # A device waits a second.
_ACTIONS: dict[type[Question], str] = {
    questions.Search: "search",
    questions.Latest: "recent",
    questions.Listed: "recent",
    questions.StandingNotes: "notes",
    questions.Changed: "blame",
    questions.Read: "read",
    questions.Versions: "read",
    questions.Skim: "outline",
    questions.Copy: "copy",
}


def limits_of(access: Access) -> tuple[Share, ...] | None:
    """What a limited key or app reaches of its own account."""
    return tuple(Share(each, access.reads_transcripts) for each in access.projects) or None


def offers_to(hub: Hub, access: Access) -> list[Offer]:
    """As far as this key or app reaches."""

    def reached(offer: Offer) -> Offer:
        shares = (
            share if access.reads_transcripts else replace(share, sessions=False)
            for share in offer.shares
            if not access.projects or any(each.among(share.extent.names) for each in access.projects)
        )
        return offer._replace(shares=tuple(shares))

    offers = hub.storage.shares.offered_to(access.account) if access.reads else []
    return [each for each in map(reached, offers) if each.shares]


class _InProcess:
    def __init__(self, hub: Hub, access: Access, aside: Callable[[], AbstractContextManager[None]]) -> None:
        self._hub, self._access, self._aside = hub, access, aside

    def ask(self, ask: Ask, kind: type[T]) -> Callable[[], Reply[T]]:
        def reply() -> Reply[T]:
            with self._aside():
                return Inquiry(self._hub, self._access, ask).reply()

        return reply


def team_of(hub: Hub, access: Access, aside: Callable[[], AbstractContextManager[None]] = nullcontext) -> Team:
    """For the hub's own tools and pages, which are in no project. `aside` lets go of the reader's own index, or two
    colleagues who asked at once would wait for each other."""
    names = frozenset(name for offer in offers_to(hub, access) for each in offer.shares for name in each.extent.names)
    return Team(_InProcess(hub, access, aside), names, names, may_roam=True)


class Inquiry:
    def __init__(self, hub: Hub, access: Access, ask: Ask) -> None:
        self._hub, self._access, self._question, names = hub, access, ask.question, set(ask.names)
        offers = (
            each._replace(shares=tuple(share for share in each.shares if not names.isdisjoint(share.extent.names)))
            for each in offers_to(hub, access)
        )
        self._offers = [each for each in offers if each.shares]
        self._missing: set[str] = set()
        self._deadline = time.monotonic() + _PATIENCE_S

    def reply(self) -> Reply[Any]:
        question = self._question
        try:
            found = self._found()
        except UsageError as error:
            return Reply(error=str(error))
        with_notes = isinstance(question, questions.Search | questions.StandingNotes | questions.Versions)
        conflicts = self._mark_conflicts(found) if with_notes else {}
        reader, credential = self._access.account.name, self._access.credential
        self._hub.storage.audit.record_reads(reader, credential, _ACTIONS[type(question)], told_of(found))
        return Reply(found, conflicts, sorted(self._missing))

    def _found(self) -> list[Any]:
        match question := self._question:
            case questions.Search():
                return self._search(question)
            case questions.AboutId():
                return self._by_id(question)
            case questions.Latest():
                latest = self._best_first(lambda _, shown: shown.latest)[: question.limit]
                found = chain.from_iterable(map(self._answer, latest))
                return sorted(found, key=lambda each: each.about.updated, reverse=True)[: question.limit]
            case questions.Listed():
                question.filters.project = ""
                found = chain.from_iterable(map(self._answer, self._offers))
                return sorted(found, key=lambda each: each.updated, reverse=True)[: question.limit]
            case questions.StandingNotes():
                found = chain.from_iterable(map(self._answer, self._offers if question.limit else ()))
                return sorted(found, key=lambda each: each.when, reverse=True)[: question.limit]
        blames = [each for offer in self._offers for each in self._answer(offer)]
        times = sorted((change.when for each in blames for change in each.changes), reverse=True)[: question.limit]
        for each in blames:  # Only what is shown counts as read.
            kept = [change for change in each.changes if times and change.when >= times[-1]]
            each.changes, each.more = kept, each.more + len(each.changes) - len(kept)
        return blames

    def _with_memory(self, offer: Offer, work: Callable[[Memory, Shown], T]) -> Iterator[T]:
        """Gives nothing if it cannot be read now. One memory's fault stops no other's answer."""
        hub, owner = self._hub, offer.owner
        hub.warmer.keep_warm(owner.id)
        patience_s = max(0, self._deadline - time.monotonic())
        try:
            with hub.indexes.reading(owner.id, patience_s) as reading:
                if not reading.is_complete:
                    self._missing.add(owner.name)
                    return
                result = work(reading.memory, hub.showing.shown(reading.memory, offer.shares, offer.held))
        except NotFoundError:
            return
        except (UsageError, RefusalError):
            raise
        except Exception as error:
            log("colleague_unread", "error", memory=owner.id, error=describe(error))
            hub.janitor.suspect()
            self._missing.add(owner.name)
            return
        yield result

    def _answer(self, offer: Offer) -> list[Any]:
        def answer(memory: Memory, shown: Shown) -> list[Any]:
            attribution = Attribution(offer.owner.name, shown.only, shown.names)
            return list(filter(attribution.sign, self._question.answer(memory, shown.scope)))

        return next(self._with_memory(offer, answer), [])

    def _best_first(self, worth: Callable[[Memory, Shown], Any]) -> list[Offer]:
        scored = [(score, offer) for offer in self._offers for score in self._with_memory(offer, worth)]
        return [offer for _, offer in sorted(scored, key=lambda each: each[0], reverse=True)]

    def _search(self, question: questions.Search) -> list[Hit]:
        offers, question.filters.project = self._offers, ""
        in_full = max(_IN_FULL, question.limit // _HITS_EACH)
        if len(offers) > in_full:
            probe = Probe(question.text, question.filters)
            offers = self._best_first(lambda memory, shown: (probe.score(memory, shown.scope), shown.latest))
        lists: list[list[Hit]] = []
        for offer in offers[: 3 * in_full]:
            if len(lists) < in_full or sum(map(len, lists)) < question.limit // 2:
                lists.append(self._answer(offer))
        return merged(question.text, lists, question.limit)

    def _by_id(self, question: questions.AboutId) -> list[Any]:
        author, id = split_id(question.id)
        if not id or (message_id(id) is not None and not author):
            return []
        answers = [
            found for offer in self._offers if author in ("", offer.owner.name) if (found := self._answer(offer))
        ]
        if len({told[2] for found in answers for told in told_of(found[0])}) > 1 and len(answers) > 1:
            raise UsageError(tr("Several colleagues have an id that starts with {id!r}. Give more of it.", id=id))
        return answers[0] if answers else []

    def _mark_conflicts(self, hits: list[Hit]) -> dict[str, list[str]]:
        """Marks these hits, and gives the rivals of the reader's own notes."""
        hub, access = self._hub, self._access
        topics: dict[str, list[Stated]] = defaultdict(list)
        theirs: dict[str, Stated] = {}
        for offer in self._offers:
            with suppress(NotFoundError):
                for fact in hub.showing.facts(hub.storage.store(offer.owner.id), offer.shares):
                    named = fact._replace(id=f"{offer.owner.name}:{fact.id}")
                    theirs[named.id] = named
                    topics[named.topic].append(named)
        own = hub.showing.facts(hub.storage.store(access.account.id), limits_of(access)) if theirs else []
        for hit in (each for each in hits if each.id in theirs):
            fact = theirs[hit.id]
            others = [*(each for each in own if each.topic == fact.topic), *topics[fact.topic]]
            hit.conflict = rivals(fact, others)[:MAX_RIVALS]
        return {each.id: found[:MAX_RIVALS] for each in own if (found := rivals(each, topics.get(each.topic, ())))}
