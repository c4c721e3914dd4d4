"""Read the value that follows a label or a flag, quoted or bare."""

from typing import NamedTuple

from .escapes import Span, quote_depth, string_end, unescape
from .patterns import AFTER_JSON_STRING, QUOTE, compiled, none_of

_LONGEST_QUOTED = 256
_LONGEST_BARE = 512
_LONGEST_TOKEN = 16 * 1024
_TOKEN = rf"(?:[\w+/=.~-]|\\++/|\\++u00(?:2[bB]|3[dD])){{{_LONGEST_QUOTED // 2},{_LONGEST_TOKEN}}}+"


class Value(NamedTuple):
    span: Span
    text: str
    is_quoted: bool


def read_value(line: bytes, position: int, *, ends_at: str = "") -> Value | None:
    """A bare value ends at a blank, at a quote or at one of the characters `ends_at`."""
    opening = compiled(f"(?:[bru]|@)?(?P<quote>{QUOTE})").match(line, position)
    if opening:
        return _quoted(line, opening.end(), opening["quote"])
    character = none_of("'`" + ends_at)
    bare = compiled(f"{character}{{1,{_LONGEST_BARE}}}+(?!{character})").match(line, position)
    bare = bare or compiled(_TOKEN).match(line, position)
    return Value(bare.span(), unescape(bare[0]), is_quoted=False) if bare else None


def _quoted(line: bytes, start: int, quote: bytes) -> Value | None:
    is_double = quote.endswith(b'"')
    if is_double and compiled(AFTER_JSON_STRING).match(line, start):
        return None  # The quote ends the string that holds the label.
    token = compiled(_TOKEN).match(line, start)
    limit = (token.end() if token else start) + _LONGEST_QUOTED
    if is_double:
        end = string_end(line, start, limit, quote_depth(len(quote) - 1) + 1)
    else:
        end = line.find(quote, start, limit)
    if not start < end < min(limit, len(line)):
        return Value(token.span(), unescape(token[0]), is_quoted=True) if token else None
    if compiled(rf"[\r\n]|\\n" if is_double else rf'[\r\n]|\\n|"{AFTER_JSON_STRING}').search(
        line, start, end
    ):
        return None
    return Value((start, end), unescape(line[start:end]), is_quoted=True)
