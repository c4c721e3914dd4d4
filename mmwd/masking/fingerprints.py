"""Recognise a secret that a person asked to redact, without keeping the secret."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec

from .escapes import Span
from .guard import Guard
from .lines import by_line
from .scanner import Scanner

_COMMON_BYTES = b' \\"etaoinsrlcdu0:,_'


class Fingerprint(msgspec.Struct, frozen=True):
    length: int
    salt: bytes
    digest: bytes
    anchor: bytes  # At most three bytes of the secret, so that few places need hashing.
    anchor_offset: int


def fingerprint(raw: bytes) -> Fingerprint:
    """Describe exactly these bytes. `spellings` gives the forms that a secret takes in a transcript."""
    if not raw:
        raise ValueError("Cannot redact an empty text. Name at least one character.")
    size = max(1, min(3, len(raw) - 1))  # A shorter anchor would send most of a text to be hashed.
    offset = min(range(len(raw) - size + 1), key=lambda at: _commonness(raw[at : at + size]))
    salt = os.urandom(16)
    return Fingerprint(len(raw), salt, _digest(raw, salt), raw[offset : offset + size], offset)


def spellings(secret: str) -> list[bytes]:
    """The distinct raw forms of a secret: plain, and JSON-escaped one to three times."""
    forms = level = [secret]
    for _ in range(3):
        level = [json.dumps(form, ensure_ascii=only)[1:-1] for form in level for only in (False, True)]
        forms = forms + level
    return list(dict.fromkeys(form.encode(errors="surrogatepass") for form in forms))


def other_spellings(raw: bytes) -> list[bytes]:
    """The same, from one form of it, at whatever depth."""
    secret = raw.decode(errors="replace")
    with suppress(ValueError):  # It cannot be unescaped further.
        for _ in range(3):
            secret = json.loads(f'"{secret}"')
    return list(dict.fromkeys([raw, *spellings(secret)]))


def find_fingerprints(data: bytes, fingerprints: Sequence[Fingerprint], *, is_json: bool) -> list[Span]:
    """The sorted, disjoint ranges to overwrite with `*` in a buffer of whole lines."""
    ranges: list[Span] = []
    hits = [(*span, 0) for span in matches(data, fingerprints)]
    for offset, line, line_hits in by_line(data, hits, is_json=is_json):
        guard = Guard(line, is_json=is_json)
        for start, end in sorted(part for hit in line_hits for part in guard.maskable(*hit[:2])):
            start, end = offset + start, offset + end
            if ranges and start <= ranges[-1][1]:
                ranges[-1] = (ranges[-1][0], max(end, ranges[-1][1]))
            else:
                ranges.append((start, end))
    return ranges


def matches(data: bytes, fingerprints: Sequence[Fingerprint]) -> list[Span]:
    """Every place that holds one of the secrets, sorted, with no regard for JSON."""
    if not fingerprints:
        return []
    scanner, groups = _anchor_scanner(tuple(fingerprints))
    found = set()
    for end, number in scanner.scan(data):
        for known in groups[number]:
            start = end - len(known.anchor) - known.anchor_offset
            candidate = data[start : start + known.length]
            if start >= 0 and _digest(candidate, known.salt) == known.digest and candidate.strip(b"*\r\n"):
                found.add((start, start + known.length))
    return sorted(found)


@lru_cache(maxsize=64)  # A hub has one set for each account.
def _anchor_scanner(fingerprints: tuple[Fingerprint, ...]) -> tuple[Scanner, list[list[Fingerprint]]]:
    """Finds all anchors in one pass. It is never cached on disk, since anchors are parts of secrets."""
    by_anchor: dict[bytes, list[Fingerprint]] = {}
    for known in fingerprints:
        by_anchor.setdefault(known.anchor, []).append(known)
    literals = ["".join(f"\\x{byte:02x}" for byte in anchor) for anchor in by_anchor]
    return Scanner(literals, is_cached=False), list(by_anchor.values())


def _digest(raw: bytes, salt: bytes) -> bytes:
    return hashlib.blake2b(raw, digest_size=16, salt=salt).digest()


def _commonness(anchor: bytes) -> int:
    return sum(byte in _COMMON_BYTES for byte in anchor) - len(set(anchor))
