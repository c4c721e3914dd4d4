"""Choose the messages in which an answer may stand, and read them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from mmwd.clients.work.messages import Message, Result
from mmwd.memory.browse.views import Hit, Viewer
from mmwd.memory.browse.work.conversation import undone_among
from mmwd.memory.index.catalog import Place
from mmwd.memory.index.index import PROSE, TOOL, TOOL_ROLES, tag
from mmwd.memory.index.work.rows import Turn
from mmwd.memory.search.answer.intent import Intent
from mmwd.memory.search.conditions import tagged
from mmwd.memory.search.leads import Leads
from mmwd.memory.search.ranking import best_among
from mmwd.memory.store.frames import BLOCK_BYTES
from mmwd.memory.store.projects.scope import shows_session

SAID = ("user", "agent", "assistant", "summary")
_SESSIONS, _NEARLY_AS_GOOD = 3, 0.7  # The best sessions are searched again, for their prose alone.
_CONTENDERS, _CONTENDING = 4, 0.8  # Sessions that match nearly as well as the best are named, whatever they say.
_PROSE, _PROMPTS, _COMMANDS = 16, 5, 12
_SURROUNDED, _BEFORE, _AFTER = 4, 3, 14  # So many of the best matches are read with the prose so far around them.
_FOLLOWED = 4
_RESULT_WITHIN = 6  # Messages after its call.
_SHORT_LINE = 3000  # Bytes. A longer call writes a file, and a longer result is no refusal.
_READ_PER_HIT = 4
_BLOCKS_PER_HIT = 0.6  # Unpacking is what reading costs, so messages in a block that is open anyway are nearly free.


@dataclass(slots=True, eq=False)
class Candidate:
    place: Place
    message: Message | None  # None for a note, or a passage of an item.
    note: Hit | None = None
    result: Result | None = None
    is_undone: bool = False
    passages: list[str] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # One for each passage.
    matches: list[bool] = field(default_factory=list)  # Whether it has a clue, or stands beside one that has.
    best: int = 0  # The passage to show first.

    def hit(self, viewer: Viewer) -> Hit:
        hit = viewer.hit(self.place, self.message) if self.message else self.note
        assert hit is not None
        if self.result:
            hit.outcome, hit.exit_code = self.result.outcome, self.result.exit_code
        hit.undone, hit.text = self.is_undone, self.passages[self.best].strip()
        return hit


class Surroundings:
    """What lies around the best matches: the rest of their turns, and their sessions' prose on the matter."""

    def __init__(self, leads: Leads, best: list[Place], intent: Intent) -> None:
        self._leads, self._intent, self.best = leads, intent, best
        top = max(leads.scores.get(place.id, 0) for place in best) or 1
        self.strength = {place.id: leads.scores.get(place.id, top) / top for place in best}
        self.sessions: dict[int, float] = {}  # By branch, the strength of its best match.
        for place in best:
            self.sessions[place.branch] = max(self.sessions.get(place.branch, 0), self.strength[place.id])
        said = list(dict.fromkeys(place.branch for place in best if place.size))
        self._closest = [each for each in said[:_SESSIONS] if self.sessions[each] > _NEARLY_AS_GOOD]
        firsts = {place.branch: place for place in reversed(best)}
        self.contenders = [firsts[each] for each in said if self.sessions[each] >= _CONTENDING][:_CONTENDERS]
        self._turns: list[Turn] = []
        self._follows_output = intent.wants_sequel and best[0].role in (*TOOL_ROLES, "user")  # It may be an error.
        self.own_words: dict[int, float] = {}

    def turn_of(self, place: Place) -> Turn | None:
        known = (turn for turn in self._turns if turn.branch == place.branch and turn.first <= place.id <= turn.last)
        if not (turn := next(known, None)) and place.size and self.sessions.get(place.branch, 0) > _NEARLY_AS_GOOD:
            turn = self._leads.viewer.index.catalog.work.turn_holding(place.branch, place.start)
            self._turns += filter(None, [turn])
        return turn

    def session_of(self, place: Place) -> float:
        """The strength of its session's best match. A sub-agent's file counts for the session that holds it."""
        if (strength := self.sessions.get(place.branch)) is None:
            source, viewer = self._leads.viewer.source(place.branch), self._leads.viewer
            kin = viewer.files_of(source.session).branches if source else []
            strength = max((self.sessions.get(each.id, 0) for each in kin), default=0)
        return strength

    def is_minor(self, place: Place) -> bool:
        source = self._leads.viewer.source(place.branch)
        return bool(place.is_copy or place.is_aside or (source and source.overview.is_agent))

    @property
    def is_said(self) -> bool:
        """Whether any match is in a transcript. Notes have nothing around them."""
        return any(place.size for place in self.best)

    @property
    def is_work(self) -> bool:
        """Whether tools were used. In mere talk, the messages that match best are the ones that answer."""
        return any((turn := self.turn_of(place)) and turn.calls for place in self.best[:_SURROUNDED])

    def _search_again(self) -> None:
        leads, intent = self._leads, self._intent
        sources = filter(None, map(leads.viewer.source, self._closest))
        within = tagged({tag("s", each.session.session) for each in sources})
        searches = [(PROSE, SAID, _PROSE), *[(PROSE, ("user",), _PROMPTS)] * intent.wants_own_words]
        for where, roles, most in [*searches, *[(TOOL, ("tool_input",), _COMMANDS)] * intent.wants_command]:
            narrowed = [tagged(roles)] if roles != SAID else []
            self.own_words = best_among(leads.searcher, leads.question, where, most, within, *narrowed) | self.own_words

    def places(self, limit: int) -> list[Place]:
        """The likeliest first, as many as are cheap to read."""
        self._leads.viewer.look_up(place.branch for place in [*self.best[:_SURROUNDED], *self.contenders])
        self._search_again()
        spoken = [place for place in self.best[_SURROUNDED:] if place.role in SAID]
        around: list[int] = []
        for place in (place for place in [*self.best[:_SURROUNDED], *spoken[:1]] if place.size):
            turn = self.turn_of(place)
            around += [*range(place.id - _BEFORE, place.id + _AFTER), *((turn.prompt, turn.answer) if turn else ())]
        searched = sorted(self.own_words, key=self.own_words.__getitem__, reverse=True)
        around += [id + step for id in searched[:_FOLLOWED] for step in (1, 2, 3)]
        wanted = [*searched[: _PROSE // 2], *around, *searched[_PROSE // 2 :]]
        found = self._leads.allowed_among(self._leads.viewer.index.catalog.places(wanted))
        known = {place.id: place for place in found if self._may_answer(place)}
        others = [known[id] for id in wanted if id in known]
        notes = [place for place in self.best[:limit] if not place.size]
        return notes + _affordable(
            [*self.best[:_SURROUNDED], *self.contenders, *spoken[:2], *others, *self.best[:limit], *spoken], limit
        )

    def _may_answer(self, place: Place) -> bool:
        if place.role == "tool_input":
            return place.size < _SHORT_LINE and (self._intent.wants_command or self._follows_output)
        return place.role in SAID


def _affordable(places: Iterable[Place], limit: int) -> list[Place]:
    """Each message once, and an original rather than its copy. Further blocks are opened only to make up `limit`."""
    cheap: dict[int, Place] = {}
    dear: dict[int, Place] = {}
    blocks: set[tuple[int, int]] = set()
    for place in (each for each in places if each.size):
        block, key = (place.branch, place.start // BLOCK_BYTES), place.key or place.id
        if key in cheap and (place.is_copy or not cheap[key].is_copy):
            continue
        if block in blocks or len(blocks) < _BLOCKS_PER_HIT * limit:
            cheap[key] = place
            blocks.add(block)
        else:
            dear.setdefault(key, place)
    spare = [place for key, place in dear.items() if key not in cheap][: max(0, limit - len(cheap))]
    return [*cheap.values(), *spare][: _READ_PER_HIT * limit]


def read(viewer: Viewer, places: list[Place]) -> list[Candidate]:
    """In the same order, without what may not be shown. A call comes with its result, if that tells of trouble."""
    calls = {place.id for place in places if place.role == "tool_input"}
    after = viewer.index.catalog.places([call + 1 + step for call in calls for step in range(_RESULT_WITHIN)])
    results = {each.call: each for each in after if each.call in calls and (each.has_failed or each.size < _SHORT_LINE)}
    lines = [place for place in places if place.size]
    undone, messages = undone_among(viewer, lines), viewer.read([*lines, *results.values()])
    found = []
    for place in places:
        if not place.size:
            note = viewer.notes.at(place.branch) if place.role == "note" else None
            hit = viewer.note(note) if note else viewer.message(place)
            found += [Candidate(place, None, hit)] if hit and not (hit.hidden or hit.overruled) else []
        elif (message := messages.get(place.id)) and not (place.is_copy and _is_converted(viewer, place)):
            result = messages.get(results[place.id].id) if place.id in results else None
            found.append(
                Candidate(place, message, None, result if isinstance(result, Result) else None, place.id in undone)
            )
    return found


def _is_converted(viewer: Viewer, copy: Place) -> bool:
    """Whether another client took it from a session that is kept. It then has no key in common with its original."""
    source = viewer.source(copy.branch)
    parents = {each.parent for each in viewer.files_of(source.session).overviews.values()} if source else ()
    originals = viewer.archive.sessions_named(parents).values()
    return bool(
        source and any(each.client != source.session.client and shows_session(viewer.scope, each) for each in originals)
    )
