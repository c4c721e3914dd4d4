"""Find everything to mask in a buffer: scan for triggers, confirm them, and name each secret."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .colours import COLOUR_TRIGGER, Uncoloured
from .escapes import Span, unescape
from .fingerprints import Fingerprint, matches
from .guard import Guard
from .lines import Hit, by_line
from .recall import RECALL, RECALL_TAIL, RECALLED
from .rules import SECRET_RULES, base64_rules
from .scanner import Scanner
from .wrappers import WRAPPER_TRIGGER, unwrapped


class Secret(NamedTuple):
    kind: str
    tag: int  # 16 bits of a checksum: enough to notice a repeat, at whatever depth of escaping.


class Mask(NamedTuple):
    start: int
    end: int
    secret: Secret
    is_counted: bool  # True for the first part of a secret, unless another rule has found it too.


class _Finding(NamedTuple):
    start: int
    rank: int
    spans: list[Span]


def _holds_secret(text: bytes) -> bool:
    return any(mask.is_counted for mask in find_masks(text, (), is_json=False))


RULES = (RECALL, RECALL_TAIL, *SECRET_RULES, *base64_rules(_holds_secret))
_SCANNER = Scanner([*(rule.trigger for rule in RULES), COLOUR_TRIGGER, WRAPPER_TRIGGER])
_COLOUR, _WRAPPER, _REDACTED = range(len(RULES), len(RULES) + 3)
_LONGEST_ANCHOR = 48  # Of those that are shorter than their trigger.


def find_masks(data: bytes, fingerprints: Sequence[Fingerprint], *, is_json: bool) -> Iterator[Mask]:
    """The ranges to overwrite. They may overlap."""
    hits = _triggered(data) + [(*span, _REDACTED) for span in matches(data, fingerprints)]
    for offset, line, line_hits in by_line(data, sorted(hits), is_json=is_json):
        findings = list(_confirmed(line, line_hits))
        if any(rank == _WRAPPER for _, _, rank in line_hits):
            findings += _through_colours(unwrapped(line))
        elif any(rank == _COLOUR for _, _, rank in line_hits):
            findings += _through_colours(line)
        guard = Guard(line, is_json=is_json)
        covered = 0
        for _, rank, spans in sorted(findings):
            kind = "redacted" if rank == _REDACTED else RULES[rank].kind
            is_first = kind != RECALLED
            secret = Secret(kind, _tag(line, spans) if is_first else 0)
            for start, end in (part for span in spans for part in guard.maskable(*span)):
                if line[start:end].strip(b"*"):
                    yield Mask(offset + start, offset + end, secret, is_first and start >= covered)
                    is_first, covered = False, max(covered, end)


def _triggered(data: bytes) -> list[Hit]:
    return [(end - 1, end, rank) for end, rank in _SCANNER.scan(data)]


def _tag(line: bytes, spans: list[Span]) -> int:
    return zlib.crc32(unescape(b"".join(line[start:end] for start, end in spans)).encode()) & 0xFFFF


def _through_colours(line: bytes) -> Iterator[_Finding]:
    plain = Uncoloured(line)
    for _, rank, spans in _confirmed(plain.text, sorted(_triggered(plain.text))):
        in_line = [part for span in spans for part in plain.in_line(*span)]
        yield _Finding(in_line[0][0], rank, in_line)


def _confirmed(line: bytes, hits: list[Hit]) -> Iterator[_Finding]:
    # No rule looks again at what it has tried or covered, which keeps the time linear.
    resume_at: dict[object, int] = {}
    recalled_until = 0
    for start, end, rank in hits:
        if rank == _REDACTED:
            yield _Finding(start, rank, [(start, end)])
        if rank >= len(RULES):
            continue
        rule = RULES[rank]
        work = rule.confirm, rule.anchor  # Several triggers may lead to the same.
        position = max(resume_at.get(work, 0), recalled_until, end - rule.reach)
        while position < end and (anchor := rule.next_anchor(line, position, end)) is not None:
            spans = rule.confirm(line, anchor)
            # Between a name and its distant value there may be another name.
            is_covered = spans and (rule.finds_many or not rule.anchor)
            position = resume_at[work] = max(anchor + 1, spans[-1][1] if is_covered else 0)
            if spans := [span for span in spans if span[0] < span[1]]:
                for parts in [[span] for span in spans] if rule.finds_many else [spans]:
                    yield _Finding(parts[0][0], rank, parts)
            if rule is RECALL:
                recalled_until = position
        if rule.anchor:
            resume_at[work] = max(position, end - _LONGEST_ANCHOR)
