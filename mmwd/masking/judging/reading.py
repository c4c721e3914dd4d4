"""Read the value that follows a label or a flag, quoted or bare, and the words of a sentence."""

from collections.abc import Iterator
from typing import NamedTuple

from mmwd.masking.escapes import Span, quote_depth, string_end, unescape
from mmwd.masking.patterns import (
    AFTER_JSON_STRING,
    CLOSING_TAG,
    DOUBLE_QUOTE,
    EQUALS,
    LONGEST_TOKEN,
    NEWLINE,
    QUOTE,
    STRING_END,
    compiled,
    none_of,
    one_of,
)

_LONGEST_PASSWORD = 256
# Only what reads as one token may be longer than a password.
_TOKEN_CHARACTER = rf"(?:[\w.~-]|{one_of('+/')})"
_LONG_TOKEN = f"{_TOKEN_CHARACTER}{{128,{LONGEST_TOKEN}}}+(?:{EQUALS}{_TOKEN_CHARACTER}{{0,1024}}+){{0,4}}+"
_FIELD_NAME = "(?=[A-Za-z_ ]{0,8}?(?i:[aeiou]))(?:[A-Za-z][a-z_ ]{2,32}+(?:[A-Z][a-z_ ]++)*+|[A-Z_]{3,32}+)\\d?"
_NEXT_FIELD = rf"{one_of(';&,')}(?:{_FIELD_NAME}{EQUALS}|{one_of('&')}\s)|,[a-z]{{3,32}}+:"
_TRAILING_PUNCTUATION = b",;.)]}"
# Narrower than AFTER_JSON_STRING, since a password may begin with a comma or a bracket.
_AFTER_ITS_STRING = (
    rf'(?={AFTER_JSON_STRING})[\]}}]*+(?:[,:](?:[\s"\\{{\[-]|[\d.]++(?![A-Za-z])|true|false|null|\Z)|[\s"\\]|\Z)'
)
_QUOTES = (b'"', b"'", b"`", b"u0022", b"u0027", b"u0060")
_WORD_CHARACTER = none_of("'`")
_WORD_OR_ESCAPE = rf"{CLOSING_TAG}|(?P<word>(?:[A-Za-z0-9]++|{_WORD_CHARACTER})++)|\\++(?:u[0-9a-fA-F]{{4}}|.)"
_PUNCTUATED = (
    r"(?:\*\*|[(\[]|\xc2\xab|\xe2\x80\x9c|\\++u00[aA][bB]|\\++u201[cC])?(?P<core>.*?)"
    r"(?:\*\*|[)\]]|\xc2\xbb|\xe2\x80\x9d|\\++u00[bB][bB]|\\++u201[dD])?[.,;:?]?"
)


class Value(NamedTuple):
    span: Span
    text: str
    is_quoted: bool


class Word(NamedTuple):
    span: Span
    text: str  # Without the punctuation around it.
    whole: str
    is_quoted: bool


def line_end(line: bytes, position: int, reach: int) -> int:
    """Where a line of text ends, or the JSON string that holds it."""
    end = compiled(rf"(?<!\\)(?:{NEWLINE}|{STRING_END})").search(line, position, position + reach)
    return end.start() if end else min(len(line), position + reach)


def ends_line(line: bytes, value: Value) -> bool:
    return bool(compiled(rf' *+(?:{NEWLINE}|{CLOSING_TAG}|\\*+"{AFTER_JSON_STRING}|\Z)').match(line, value.span[1]))


def words_in(line: bytes, start: int, end: int) -> Iterator[Word]:
    for found in compiled(_WORD_OR_ESCAPE).finditer(line, start, end):
        if found["word"] and (core := compiled(_PUNCTUATED).fullmatch(line, *found.span())):
            is_quoted = line.endswith(_QUOTES, 0, found.start()) and line[found.end() : found.end() + 1] in b"\"'`\\"
            span = found.span() if is_quoted else core.span("core")
            yield Word(span, unescape(line[span[0] : span[1]]), unescape(found[0]), is_quoted)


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
    if b"..." in bare[0]:  # An ellipsis stays in, since it shows that the value is only a sample.
        return bare.span()
    stripped = bare[0].rstrip(_TRAILING_PUNCTUATION)
    # In a password that is full of symbols, more of them at the end are likely its own.
    return start, max(start + len(stripped), bare.end() - 1 if compiled("[!#%^*?~].*[!#%^*?~]").search(stripped) else 0)


def _quoted(line: bytes, start: int, quote: bytes) -> Span | None:
    if quote.endswith((b'"', b"u0022")) and compiled(_AFTER_ITS_STRING).match(line, start):
        return None  # The quote ends the string that holds the label.
    token = compiled(_LONG_TOKEN).match(line, start)
    limit = min(len(line), (token.end() if token else start) + 4 * _LONGEST_PASSWORD)
    if quote.endswith(b'"'):
        end = string_end(line, start, limit, quote_depth(len(quote) - 1) + 1)
        leaves_its_place = r"[\r\n]|\\n"
    else:
        end = line.find(quote, start, limit)
        leaves_its_place = rf"[\r\n]|\\n|(?<!\\){DOUBLE_QUOTE}{AFTER_JSON_STRING}|\\\Z"
    if start < end < limit and not compiled(leaves_its_place).search(line, start, end):
        return start, end
    return token.span() if token else None
