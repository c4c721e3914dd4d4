"""A field that is merely called "value", in a record whose other fields say that it is a credential."""

from mmwd.masking.escapes import Span
from mmwd.masking.judging.names import names_in
from mmwd.masking.judging.reading import read_value
from mmwd.masking.judging.values import is_expression, is_generated, is_like_a_password
from mmwd.masking.patterns import EQUALS, QUOTE, SPACE, UNUSUAL_WORD, compiled, one_of
from mmwd.masking.rule import Rule

_REACH = 240
_SIGN = f"{QUOTE}?{SPACE}{{0,24}}+(?::|{EQUALS}){SPACE}{{0,24}}+"
_OPENS = f"(?:[Vv]alue|[Dd]efault){_SIGN}|(?<=--)value |(?<![A-Za-z]{3})(?P<element>string|[Vv]alue){one_of('>')}"
_SENSITIVE = (
    f"(?i:sensitive|secret|secured?|masked){_SIGN}true|(?i:type){_SIGN}{QUOTE}?(?:SecureString|secret|CONCEALED)"
)
# The name is the whole of a field's value, or it opens the record.
_NAME_ENDS = rf"{QUOTE}(?!: ?{QUOTE})|{one_of('<')}|:?\r?\n|:?\\++[rn]|,| --| {EQUALS} \{{"
_ANOTHER_RECORD = (
    rf"\}}|\\*+/{one_of('>')}|(?:[\s\"'<-]|\\[nt]|Parameter)(?:[Nn]ame|[Kk]ey|[Vv]alue)(?:{_SIGN}|{one_of('>')})"
)


def _is_announced(line: bytes, start: int, end: int, value: str) -> bool:
    """Whether a field between these offsets announces such a value."""
    if compiled(_SENSITIVE).search(line, start, end):
        return is_generated(value) or is_like_a_password(value)
    for name in names_in(line, start, end):
        is_whole = name.words != ["key"] and not name.has_suffix and compiled(_NAME_ENDS).match(line, name.end)
        if is_whole and (name.fits_anywhere(value) or (name.is_surely_a_key and is_like_a_password(value))):
            return True
    return False


def _record_around(line: bytes, start: int, end: int) -> Span:
    """As far as the nearest name on the left; on the right only inside braces, where the order is free."""
    first = max(0, start - _REACH)
    borders = [*compiled(_ANOTHER_RECORD).finditer(line, first, start)]
    first = borders[-1].end() if borders else first
    closing = compiled(r"[^{}]{0,160}+\}").match(line, end)
    return first, closing.end() if closing and b"{" in line[max(0, start - _REACH) : start] else end


def _confirm(line: bytes, start: int) -> list[Span]:
    field = compiled(_OPENS).match(line, start)
    value = field and read_value(line, field.end(), ends_at="<" if field["element"] else "")
    if not field or not value:
        return []
    if len(value.text) < 6 or (not value.is_quoted and (b'"' in field[0] or is_expression(value.text))):
        return []  # A JSON number, or code.
    first, last = _record_around(line, start, value.span[1])
    is_announced = _is_announced(line, first, start, value.text) or _is_announced(line, value.span[1], last, value.text)
    return [value.span] if is_announced else []


_ANY_SIGN = r"""(?:[ "'\\:=>]|u00..)+"""

FIELD_RULES = (
    Rule(
        "secret",
        f"(?:[Vv]alue|[Dd]efault|<string|u003[cC]string){_ANY_SIGN}{UNUSUAL_WORD}",
        _confirm,
        "value|default|string",
    ),
)
