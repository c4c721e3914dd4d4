"""The reader that needs no model: sentences that name a date, and a few plain ways of stating how things are."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone

from mmwd.hub.memory_api.facts.mentions import Span, mentions
from mmwd.memory.store.entries import Claim, Note
from mmwd.memory.store.items import Finding, item_of
from mmwd.memory.store.passages import Passage

EVENT = "event"  # The attribute of what happened once, and is overturned by nothing later.
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]*")
_WHO = (
    r"(?P<who>\b(?i:I|we)|(?<![\w'])(?!(?:He|She|It|They|You|That|This|Who)\b)[A-Z][a-z]{1,20}(?: [A-Z][a-z]{1,20})?)"
)
_HELPERS = r"(?:'ve|'m|'re)?(?: (?:have|has|am|is|are|now|just|still|also|recently|finally|currently)){0,3}"
_NOT = r"(?P<negated> (?:no longer|don't|doesn't|do not|does not))?"
_VALUE = r"(?P<value>(?:[^,.;:!?()\[\]]|\.(?=\w)){1,80})"
_VERBS = {
    "residence": "lives? in|living in|moved(?: back)? to|relocated to",
    "employer": "works? (?:at|for)|working (?:at|for)|(?:started|got) a(?: new)? job at",
    "occupation": "works? as|working as",
    "preference": "prefers?",
    "tool": "uses?|switched to",
}
_STATES = [
    *((attribute, re.compile(f"{_WHO}{_HELPERS}{_NOT} (?:{verbs}) {_VALUE}")) for attribute, verbs in _VERBS.items()),
    (
        "",
        re.compile(
            r"(?P<who>\b(?i:my|our)|\b(?!(?:It|That|He|She|Here|There|What|Let)')[A-Z][a-z]{1,20}'s) (?:new |current )?"
            rf"(?P<attribute>[a-z]{{2,20}}(?: [a-z]{{2,20}})?) is(?: now)?(?P<negated> no longer| not)? {_VALUE}"
        ),
    ),
]
_TAIL = re.compile(
    r"(?: (?:and|but|because|so|since|when|which|now|anymore|yesterday|today|last|this|next|instead)\b"
    r"| (?:in|on) (?:\d|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|\w+day))| \w+ \w+ ago\b).*"
)


def replaces_earlier(claim: Claim, sentence: str) -> bool:
    return claim.attribute != "tool" or "switched to" in sentence or "instead" in sentence


def local_time(note: Note) -> datetime:
    zone = timezone(timedelta(minutes=item_of(note).zone))
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=note.created)).astimezone(zone)


def speaker_of(note: Note) -> str:
    item = item_of(note)
    return item.author or item.role or "user"


def _state(sentence: str, speaker: str, span: Span) -> Claim | None:
    for attribute, pattern in _STATES:
        if (found := pattern.search(sentence)) and (value := _TAIL.sub("", f" {found['value']}").strip()):
            who = speaker if found["who"].lower() in ("i", "we", "my", "our") else found["who"].removesuffix("'s")
            first, last = map(str, span)
            return Claim(who, attribute or found["attribute"], value, first, last, bool(found["negated"]))
    return None


def read_passage(passage: Passage) -> Iterator[Finding]:
    today, speaker = local_time(passage.note).date(), speaker_of(passage.note)
    for sentence in map(str.strip, _SENTENCE.findall(passage.text.replace("’", "'"))):
        found = list(mentions(sentence, today))
        if sentence.endswith("?") and not found:
            continue
        span, text = found[0].span if found else Span(today, today), sentence
        for end, each in reversed(found):
            text = f"{text[:end]} [{each}]{text[end:]}"
        claim = None if sentence.endswith("?") else _state(sentence, speaker, span)
        if claim or found:
            event = Claim(speaker, EVENT, text[:1000], str(span.first), str(span.last))
            yield Finding(passage, f"{speaker}: {text}", claim or event)
