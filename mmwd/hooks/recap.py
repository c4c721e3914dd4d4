"""What a compaction takes from a model: the person's instructions, the decisions, and the open work."""

import re
from collections.abc import Iterator

from mmwd.clients.work.actions import Ask, Plan
from mmwd.clients.work.messages import Call, Prose
from mmwd.handoff.history import is_persons_own, without_closing
from mmwd.handoff.state import stages_of, state_lines, state_of
from mmwd.handoff.wording import clipped, size_of
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.index.work.rows import Turn
from mmwd.memory.index.work.titles import Worth, as_title, worth_of

_PROMPTS_BYTES, _DECISIONS_BYTES, _STATE_BYTES = 4000, 1600, 2400
_WHOLE_BYTES, _SENTENCE_BYTES, _LEAST_BYTES = 900, 300, 40
_MOST_PROMPTS, _MOST_ANSWERS = 240, 80  # More would keep the client waiting.
_SCANNED_CHARACTERS = 8000
_LONGEST_LINE = 50_000

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_CODE = re.compile(r"```(?s:.*?)(?:```|\Z)|^(?:\||\[tool ).*", re.MULTILINE)
_RULE = re.compile(
    r"\b(?:never|always|must|don['’]?t|do not|only|avoid|instead|from now on|make sure|prefer|remember|keep|stop"
    r"|no more|никогда|всегда|нельзя|только|обязательно|вместо|запомни"
    r"|не (?:надо|нужно|трогай|используй|меняй|делай))\b"
)
_DECISION = re.compile(
    r"\b(?:decided|decision|chose|choosing|opted|settled on|go(?:ing)? with|went with|instead of|rather than|agreed"
    r"|ruled out|rejected|root cause|(?:we|i)(?:['’]ll| will) (?:use|keep)|switch(?:ed|ing) to"
    r"|решил\w*|решение|выбрал\w*|вместо|причина)\b"
)


def _sentences(text: str, cue: re.Pattern[str]) -> list[str]:
    text = text[:_SCANNED_CHARACTERS]
    sentences = _SENTENCE_END.split(_CODE.sub("", text)) if cue.search(text.lower()) else []
    return [clipped(each, _SENTENCE_BYTES) for each in sentences if cue.search(each.lower())]


def _ends(ids: list[int], count: int) -> list[int]:
    return ids if len(ids) <= count else [*ids[: count // 2], *ids[-count // 2 :]]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _chosen(ranked: Iterator[tuple[int, str]], room: int) -> list[str]:
    """Each has its place in time, by which those that fit are ordered.

    A later text for a place replaces the earlier.
    """
    kept: dict[int, str] = {}
    for at, text in ranked:
        if room < _LEAST_BYTES:
            break
        more = size_of(line := f"- {_one_line(text)}\n") - size_of(kept.get(at, ""))
        if text and more <= room and line not in kept.values():
            kept[at], room = line, room - more
    return [kept[at].rstrip() for at in sorted(kept)]


def _instructions(conversation: Conversation, turns: list[Turn]) -> list[str]:
    """The task and the latest prompt; then the standing rules in the others; then those others whole, if they fit."""
    ids = _ends([id for turn in turns for id in (turn.prompt, *turn.waiting) if id], _MOST_PROMPTS)
    viewer = conversation.viewer
    said = viewer.read(each for each in viewer.index.catalog.places(ids) if not viewer.is_forgotten(each))
    texts = [said[id].text for id in ids if id in said and said[id].role == "user"]
    prompts = list(filter(is_persons_own, texts))
    prompts = [text for text in prompts if worth_of(as_title(text)) > Worth.THIN or _RULE.search(text.lower())]
    latest_first = list(enumerate(prompts))[::-1]

    def ranked() -> Iterator[tuple[int, str]]:
        for at, text in (*latest_first[-1:], *latest_first[:1]):
            shown = clipped(text, _WHOLE_BYTES)
            yield at, " ".join([shown, *[each for each in _sentences(text, _RULE) if each not in shown][:3]])
        yield from ((at, " ".join(_sentences(text, _RULE)[:3])) for at, text in latest_first[1:-1])
        yield from ((at, text) for at, text in latest_first[1:-1] if size_of(text) <= _WHOLE_BYTES)
        long = ((at, text) for at, text in latest_first[1:-1] if size_of(text) > _WHOLE_BYTES)
        yield from ((at, " ".join([clipped(text, _SENTENCE_BYTES), *_sentences(text, _RULE)[:3]])) for at, text in long)

    return _chosen(ranked(), _PROMPTS_BYTES)


def _decisions(conversation: Conversation, turns: list[Turn]) -> list[str]:
    """The person's answers to questions, plans that were approved, and what the model said that it chose."""
    catalog = conversation.viewer.index.catalog
    settling = catalog.places([id for turn in turns for id in turn.proposals][-_MOST_ANSWERS:])
    prose = conversation.latest("assistant", _MOST_ANSWERS)
    answers = catalog.places(_ends([turn.answer for turn in turns if turn.answer], _MOST_ANSWERS))
    places = [each for each in {*settling, *prose, *answers} if each.size < _LONGEST_LINE]
    steps = conversation.steps(sorted(each for each in places if not conversation.is_undone(each.id)))

    def ranked() -> Iterator[tuple[int, str]]:
        for at, step in reversed(list(enumerate(steps))):
            if isinstance(call := step.message, Call) and step.result and step.result.outcome == "ok":
                if isinstance(call.action, Ask):
                    yield 10 * at, clipped(f"Asked: {' '.join(call.action.questions)} → {step.result.text}", 500)
                elif isinstance(call.action, Plan):
                    yield 10 * at, clipped(f"Approved plan: {call.action.text}", 600)
        for at, step in reversed(list(enumerate(steps))):
            if isinstance(step.message, Prose) and not step.message.is_aside:
                yield from enumerate(_sentences(without_closing(step.message.text), _DECISION)[:3], 10 * at)

    return _chosen(ranked(), _DECISIONS_BYTES)


def recap_lines(conversation: Conversation) -> list[str]:
    """Empty if the session has nothing to give back."""
    stages = stages_of(conversation)
    turns, state = stages[-1].turns, state_of(stages)
    state.git_branch, state.failure = "", None if state.is_mended else state.failure
    sections = {
        "What the user asked in this session, in order. A later word outweighs an earlier one:": _instructions(
            conversation, turns
        ),
        "Decisions, in order:": _decisions(conversation, turns),
        "Where the work stands:": state_lines(state, _STATE_BYTES),
    }
    lines = [line for heading, own in sections.items() if own for line in (heading, *own)]
    opening = (
        f"mmwd kept this from before the compaction. Its read tool has all of session {conversation.session.session}."
    )
    return [opening, *lines] if lines else []
