"""Score passages by how likely each is to answer.

A score is a sum, on the scale of log odds. The weights are a regression's over model-labelled questions, rounded.
"""

import math
import re
from bisect import bisect_left
from collections import defaultdict

from mmwd.clients.work.actions import Plan, Shell
from mmwd.clients.work.messages import Call
from mmwd.memory.browse.prose import without_markdown
from mmwd.memory.browse.views import excerpt
from mmwd.memory.index.analysis import composed
from mmwd.memory.index.catalog import Place
from mmwd.memory.search.answer.gathering import Candidate, Surroundings
from mmwd.memory.search.answer.intent import Intent
from mmwd.memory.search.answer.passages import clues_in, cut
from mmwd.memory.search.query import Question
from mmwd.memory.search.snippets import snippet, window, wording_in

_OUTPUT_CHARACTERS, _COMMAND_CHARACTERS, _PURPOSE_CHARACTERS = 240, 320, 80
_LONGEST_PROSE = 12_000  # Of a longer message, only so much around the match is weighed.
# For a passage: its own clues, those of the ones before and after it, its whole message's, and how far down it stands.
_OWN, _PREVIOUS, _NEXT, _WHOLE, _DEPTH = 2.0, 0.8, 0.4, 0.8, -0.7
_REASON, _REASON_ASKED, _REMEDY = 1.2, 1.1, 0.8
# For a message.
_SESSION, _OWN_WORDS = 2.5, 1.0
_AFTER, _AFTER_ERROR, _REPLY = 1.0, 1.8, 0.5
_CONCLUSION, _CONCLUSION_ASKED = 1.0, 1.4
_PROMPT_ASKED, _COMMAND_ASKED = 3.9, 2.0
_THINKING, _TOOL, _MINOR, _UNDONE = -1.9, -2.4, -0.5, -2.0
_FADING, _FADING_BY_REPLY = 0.92, 0.6  # With each message, and with each of the model's own, since a match.
_COMMAND, _FAILED, _RETRY = 0.9, -1.3, 1.5
_ANNOUNCEMENT, _FOLLOWS = -1.2, 0.3
_REACH, _BRIEF = 40, 110
_ANNOUNCES = re.compile(r"(?:[\w ]{1,30}[!.] )?(?:Now,? )?(?:let me|let's|I'll|I will)\b|Now ", re.IGNORECASE)
_REASONS = re.compile(
    r"cause|since |so that|, so |issue is|the issue|problem|reason|instead of|rather than|why|due to"
    r"|потому|причин|из-за"
)
_REMEDIES = re.compile(r"fix|needs? to|instead|replac|chang|switch|solution|исправ|замен|нужно")


def _passages(candidate: Candidate, question: Question, intent: Intent) -> list[str]:
    """Prose is cut up. Of a call or of output, there is only the part around the match."""
    message, role = candidate.message, candidate.place.role
    if isinstance(message, Call) and isinstance(message.action, Plan) and message.action.text:
        text, role = message.action.text, "assistant"
    else:
        text = message.text if message else candidate.note.text if candidate.note else ""
    if isinstance(message, Call) and isinstance(shell := message.action, Shell):
        purpose = f"  # {excerpt(shell.purpose, _PURPOSE_CHARACTERS)}" if shell.purpose and "\n" not in text else ""
        return [window(composed(text), question.sought, _COMMAND_CHARACTERS, question.wording) + purpose]
    if role in ("tool_input", "tool_output", "event"):
        if not (intent.is_inquiry and question.is_question):
            return [snippet(text, question.sought, _OUTPUT_CHARACTERS, question.wording)]
        return cut(snippet(text, question.sought, 3 * _OUTPUT_CHARACTERS, question.wording))
    text = window(composed(text), question.sought, _LONGEST_PROSE, question.wording)
    return cut(text if role in ("user", "note") else without_markdown(text))


def _is_command(candidate: Candidate) -> bool:
    return isinstance(candidate.message, Call) and isinstance(candidate.message.action, Shell)


def _has_failed(candidate: Candidate) -> bool:
    return bool(candidate.result and candidate.result.outcome not in ("ok", "running"))


def weigh_passages(candidates: list[Candidate], question: Question, intent: Intent) -> None:
    """By their words. A clue counts for less if most of these passages have it, as a project's name would."""
    for each in candidates:
        each.passages = _passages(each, question, intent)
    lowered = [passage.lower() for each in candidates for passage in each.passages]
    owners = [number for number, each in enumerate(candidates) for _ in each.passages]
    own, whole = [0.0] * len(lowered), [0.0] * len(candidates)
    for clue, holders in zip(question.sought, clues_in(lowered, question.sought), strict=True):
        worth = math.sqrt(clue.worth) * math.log(1 + len(lowered) / (len(holders) + 1))
        for number in holders:
            own[number] += worth
        for number in {owners[each] for each in holders}:
            whole[number] += clue.worth
    best, fullest, start = max(own, default=0) or 1, max(whole, default=0) or 1, 0
    reason = _REASON + _REASON_ASKED * intent.wants_reason
    for each, covered in zip(candidates, whole, strict=True):
        end = start + len(each.passages)
        shares = [0, *(worth / best for worth in own[start:end]), 0]
        each.matches = [any(shares[at : at + 3]) for at in range(end - start)]
        each.scores = [
            _OWN * shares[at + 1]
            + _PREVIOUS * shares[at]
            + _NEXT * shares[at + 2]
            + _WHOLE * covered / fullest
            + (_DEPTH * math.log(1 + at) * (1 - shares[at + 1]) if intent.is_inquiry else 0)
            + (reason if intent.is_inquiry and _REASONS.search(text) else 0)
            + (_REMEDY if intent.is_inquiry and intent.wants_sequel and _REMEDIES.search(text) else 0)
            for at, text in enumerate(lowered[start:end])
        ]
        each.best = _best_passage(each, shares[1:-1], question)
        start = end


def _best_passage(candidate: Candidate, shares: list[float], question: Question) -> int:
    """The one with the query's very words, if the message has them."""
    if question.wording and len(shares) > 1:
        for at, passage in enumerate(candidate.passages):
            if shares[at] and wording_in(passage, question.wording):
                return at
    return candidate.scores.index(max(candidate.scores))


def weigh_messages(candidates: list[Candidate], around: Surroundings, intent: Intent) -> None:
    """Add to each passage what its message earns by its kind, and by its place in the work."""
    matches: dict[int, list[Place]] = defaultdict(list)
    concluded: dict[int, float] = {}
    read = {each.place.branch for each in candidates}
    for place in around.best:
        matches[place.branch].append(place)
        if place.branch in read and (turn := around.turn_of(place)):
            concluded[turn.answer] = max(concluded.get(turn.answer, 0), around.strength[place.id] ** 2)
    own_words, failed = around.own_words, {each.place.id for each in candidates if _has_failed(each)}
    replies = sorted(each.place.id for each in candidates if each.place.role == "assistant")
    for each in candidates:
        place, after, reply = each.place, 0.0, 0.0
        for match in matches[place.branch]:
            if 0 < (steps := place.id - match.id) < _REACH:
                strength = around.strength[match.id] ** 3
                after = max(after, strength * _FADING**steps)
                if place.role == "assistant" and match.role in ("user", "tool_output"):
                    between = bisect_left(replies, place.id) - bisect_left(replies, match.id)
                    reply = max(reply, strength * _FADING_BY_REPLY**between)
        earned = (
            _SESSION * around.session_of(place)
            + _OWN_WORDS * own_words.get(place.id, 0)
            + (_AFTER + _AFTER_ERROR * intent.wants_sequel) * after
            + _REPLY * reply
            + _FOLLOWS * max([own_words.get(place.id - step, 0) for step in (1, 2, 3)])
            + (_CONCLUSION + _CONCLUSION_ASKED * intent.wants_outcome) * concluded.get(place.id, 0)
            + _RETRY
            * (_is_command(each) and not _has_failed(each) and not failed.isdisjoint(range(place.id - 4, place.id)))
            + _by_kind(each, intent)
            + _MINOR * around.is_minor(place)
            + _UNDONE * each.is_undone
        )
        each.scores = [score + earned for score in each.scores]


def _by_kind(candidate: Candidate, intent: Intent) -> float:
    message = candidate.message
    if _is_command(candidate):
        return _COMMAND + _COMMAND_ASKED * intent.wants_command + _FAILED * _has_failed(candidate)
    if isinstance(message, Call) and isinstance(message.action, Plan):
        return 0
    match candidate.place.role:
        case "user":
            return _PROMPT_ASKED * intent.wants_own_words
        case "assistant" if len(text := candidate.passages[0]) < _BRIEF and _ANNOUNCES.match(text):
            return _ANNOUNCEMENT
        case "summary" if len(candidate.passages[0]) < _BRIEF:  # A title, which the reply has anyway.
            return _TOOL
        case "thinking":
            return _THINKING
        case "tool_input" | "tool_output" | "event":
            return _TOOL
    return 0
