"""Read the value that follows a label or a flag, quoted or bare."""

from typing import NamedTuple

from mmwd.masking.escapes import Span, quote_depth, string_end, unescape
from mmwd.masking.patterns import (
    AFTER_JSON_STRING,
    DOUBLE_QUOTE,
    EQUALS,
    LONGEST_TOKEN,
    QUOTE,
    compiled,
    none_of,
    one_of,
)

_LONGEST_PASSWORD = 256
# Only what reads as one token may be longer than a password.
_TOKEN_CHARACTER = rf"(?:[\w.~-]|{one_of('+/')})"
_LONG_TOKEN = f"{_TOKEN_CHARACTER}{{128,{LONGEST_TOKEN}}}+(?:{EQUALS}{_TOKEN_CHARACTER}{{0,1024}}+){{0,4}}+"
_NEXT_FIELD = rf"{one_of(';&,')}(?:[A-Za-z][A-Za-z_ ]{{2,32}}+{EQUALS}|{one_of('&')}\s)|,[a-z]{{2,32}}+:"
_TRAILING_PUNCTUATION = b",;.)]}"


class Value(NamedTuple):
    span: Span
    text: str
    is_quoted: bool


def read_value(line: bytes, position: int, *, ends_at: str = "") -> Value | None:
    """A bare value ends at a blank, at a quote or at one of the characters `ends_at`."""
    opening = compiled(f"[bru@]?(?P<quote>{QUOTE})").match(line, position)
    span = _quoted(line, opening.end(), opening["quote"]) if opening else _bare(line, position, ends_at)
    return Value(span, unescape(line[span[0] : span[1]]), is_quoted=bool(opening)) if span else None


def _bare(line: bytes, start: int, ends_at: str) -> Span | None:
    other = none_of("'`" + ends_at)
    character = f"(?:[A-Za-z0-9]|(?!{_NEXT_FIELD}){other})"
    bare = compiled(f"{character}{{1,{_LONGEST_PASSWORD}}}+(?!{character})|{_LONG_TOKEN}").match(line, start)
    if not bare:
        return None
    # An ellipsis stays in, since it shows that the value is only a sample.
    return start, start + len(bare[0] if b"..." in bare[0] else bare[0].rstrip(_TRAILING_PUNCTUATION))


def _quoted(line: bytes, start: int, quote: bytes) -> Span | None:
    if quote.endswith((b'"', b"u0022")) and compiled(AFTER_JSON_STRING).match(line, start):
        return None  # The quote ends the string that holds the label.
    token = compiled(_LONG_TOKEN).match(line, start)
    limit = min(len(line), (token.end() if token else start) + 4 * _LONGEST_PASSWORD)
    if quote.endswith(b'"'):
        end = string_end(line, start, limit, quote_depth(len(quote) - 1) + 1)
        leaves_its_place = r"[\r\n]|\\n"
    else:
        end = line.find(quote, start, limit)
        leaves_its_place = rf"[\r\n]|\\n|(?<!\\){DOUBLE_QUOTE}{AFTER_JSON_STRING}"
    if start < end < limit and not compiled(leaves_its_place).search(line, start, end):
        return start, end
    return token.span() if token else None
