"""Find everything to mask in a buffer: scan for triggers, confirm them, and name each secret."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .escapes import Span, unescape
from .fingerprints import Fingerprint, matches
from .guard import Guard
from .lines import Hit, by_line
from .patterns import compiled
from .recall import RECALL
from .rules import SECRET_RULES
from .scanner import Scanner

RULES = (RECALL, *SECRET_RULES)
_SCANNER = Scanner([rule.trigger for rule in RULES])
_KINDS = (*(rule.kind for rule in RULES), "redacted")
_RECALLED, _REDACTED = RULES.index(RECALL), len(RULES)


class Secret(NamedTuple):
    kind: str
    tag: int  # 16 bits of a checksum: enough to notice a repeat, at whatever depth of escaping.


class Mask(NamedTuple):
    start: int
    end: int
    counts_as: Secret | None  # Set on the first part of a secret only.


class _Finding(NamedTuple):
    start: int
    rank: int
    spans: list[Span]


def find_masks(data: bytes, fingerprints: Sequence[Fingerprint], *, is_json: bool) -> Iterator[Mask]:
    """The ranges to overwrite. They may overlap."""
    hits = [(end - 1, end, rank) for end, rank in _SCANNER.scan(data)]
    hits += [(*span, _REDACTED) for span in matches(data, fingerprints)]
    for offset, line, line_hits in by_line(data, sorted(hits), is_json=is_json):
        guard = Guard(line, is_json=is_json)
        covered = 0
        for _, rank, spans in sorted(_confirmed(line, line_hits)):
            secret = None if rank == _RECALLED else Secret(_KINDS[rank], _tag(line, spans))
            for start, end in (part for span in spans for part in guard.maskable(*span)):
                yield Mask(offset + start, offset + end, secret if start >= covered else None)
                secret, covered = None, max(covered, end)


def _tag(line: bytes, spans: list[Span]) -> int:
    return zlib.crc32(unescape(b"".join(line[start:end] for start, end in spans)).encode()) & 0xFFFF


def _confirmed(line: bytes, hits: list[Hit]) -> Iterator[_Finding]:
    # No rule looks again at what it has tried or covered, which keeps the time linear.
    resume_at: dict[int, int] = {}
    recalled_until = 0
    for start, end, rank in hits:
        if rank == _REDACTED:
            yield _Finding(start, rank, [(start, end)])
            continue
        rule = RULES[rank]
        position = max(resume_at.get(rank, 0), recalled_until, end - rule.longest_trigger)
        while position < end and (trigger := compiled(rule.trigger).search(line, position, end)):
            spans = rule.confirm(line, trigger.start())
            position = resume_at[rank] = max(trigger.start() + 1, spans[-1][1] if spans else 0)
            if spans:
                yield _Finding(spans[0][0], rank, spans)
            if rule is RECALL:
                recalled_until = position
