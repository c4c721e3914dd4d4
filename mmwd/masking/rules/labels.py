"""Values that their name gives away: assignments, config entries, long flags and plain statements."""

import re
from collections.abc import Callable

from mmwd.masking.escapes import Span, unescape
from mmwd.masking.judging.names import KEY_WORD, PASSWORD_WORD, Name, name_before
from mmwd.masking.judging.reading import Value, read_value
from mmwd.masking.judging.values import is_identifier_path, looks_random
from mmwd.masking.patterns import AFTER_JSON_STRING, EQUALS, LINE_BREAK, NEWLINE, QUOTE, SPACE, compiled, one_of
from mmwd.masking.rule import Rule

_BLANKS = f"{SPACE}{{0,40}}+"
_SIGN = rf"(?::(?:{EQUALS}|-|\*\*(?= ))?|{EQUALS}(?:{one_of('>')}|{EQUALS}{{0,2}}))"
_TYPE = f"(?:: ?&?[A-Za-z]{{3,9}} (?={EQUALS}))"
_WRAPPED = f"(?:(?<=[=dD]){LINE_BREAK}{_BLANKS}(?={QUOTE}))"
_ASSIGNED = rf"(?:\*\*|(?P<closed>{QUOTE}\]?))?(?P<sign>{_TYPE}?{_BLANKS}{_SIGN}{_BLANKS}){_WRAPPED}?"
_STATED = "(?: (?:is|was):?)? "
_ELEMENT = rf"{one_of('>')}(?=[^<\r\n]{{1,256}}?{one_of('<')}\\*+/)"
_ARGUMENT = rf"(?:{QUOTE}, ?|\()(?={QUOTE})"
_VALUE_FIELD = f"{QUOTE}?,?(?:{LINE_BREAK})?{_BLANKS}{QUOTE}?[Vv]alue{QUOTE}?{_SIGN} ?"

# Triggers match more loosely than the patterns that confirm them, which keeps their automata small.
_ANY_BLANKS = r"(?:[ \t]|\\+t)*"
_ANY_SIGN = r"(?:[:=]|\\+u003[dD])"
_PASSWORD_START = r"""[^\s"'`]{4}"""
_KEY_START = r"[\w+/=.~:|%!@#$^&*\\-]{8}"
_NOT_A_WORD = (
    r"[A-Za-z_+/.~:|*-]*(?:[0-9][\w!@#$%^&+/.-]|[A-Za-z_-][0-9!@#$%^&]|\\+[/u])"
    r"|[A-Z]*[a-z]+[A-Z]|[a-z]+-[a-z]+-[a-z]+-"
)


# Takes a line, the name in it and the match of what links the name to its value.
_Reader = Callable[[bytes, Name, re.Match[bytes]], Value | None]


def _assigned(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    sign = unescape(link["sign"])
    is_field = sign == "=" and name.preceded_by in ("?", "&", ";")
    is_setting = sign == "=" and (name.is_variable or name.is_flag) and name.preceded_by not in ("(", ",")
    ends_at = "&;" if is_field else "" if name.is_password else "&;,()<>[]{}"
    value = read_value(line, link.end(), ends_at=ends_at)
    if not value or (name.words == ["pwd"] and value.text.startswith("/")):
        return None
    if line.endswith((b"`", b"u0060"), 0, value.span[0]):  # More often Markdown than a string.
        return value if name.words != ["pass"] and name.fits_anywhere(value.text) else None
    if value.is_quoted:
        return value if name.fits_literal(value.text) else None
    if link["closed"] or "==" in sign or _is_expression(line, value):
        return None  # After a quoted name stands code, or a JSON number, which cannot hold a mask.
    if name.words == ["pass"] and not (is_field or is_setting):
        return None  # A test runner's `PASS: test_2`.
    if sign == ":" == name.preceded_by:
        return None  # A part of a resource's name, as in `arn:aws:…:secret:db-4f2a`.
    is_in_yaml = sign == ": " and name.is_variable and value.text.islower() and _ends_line(line, value)
    fits = name.fits_literal if is_field or is_setting or is_in_yaml else name.fits_anywhere
    return value if fits(value.text) else None


def _is_expression(line: bytes, value: Value) -> bool:
    end = value.span[1]
    call = re.match(r"[-!&*@]?[A-Za-z_$][\w.$:>-]*(?=[(\[<])|[(\[{]", value.text + unescape(line[end : end + 1]))
    # A generated password may hold a bracket too, but rarely after something that reads as a name.
    is_call = call and not (looks_random(value.text) and re.search(r"[!#%^&@~]|\d[A-Za-z]", value.text[1:]))
    return bool(is_call) or is_identifier_path(value.text)


def _ends_line(line: bytes, value: Value) -> bool:
    return bool(compiled(rf'{NEWLINE}|\\*+"{AFTER_JSON_STRING}|\Z').match(line, value.span[1]))


def _stated(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`--token VALUE`, `ENV DB_PASSWORD VALUE`, `my key is VALUE`."""
    value = read_value(line, link.end())
    if not value or value.text.startswith("-") or (name.words == ["pass"] and not name.is_flag):
        return None
    if not value.is_quoted and _is_expression(line, value):
        return None
    if name.is_flag and value.is_quoted:
        return value if name.fits_literal(value.text) else None
    is_setting = (name.is_variable and "_" in name.text) or name.words[0] == "aws"
    is_announced = link[0] != b" " or name.is_flag or is_setting
    is_plainly_random = len(value.text) >= 16 and re.search("[A-Z]", value.text) and looks_random(value.text)
    return value if (is_announced or is_plainly_random) and name.fits_anywhere(value.text) else None


def _element(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`<password>VALUE</password>`."""
    value = read_value(line, link.end(), ends_at="<") if name.preceded_by in ("<", ":") else None
    return value if value and name.fits_literal(value.text) else None


def _argument(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`setPassword("VALUE")`, `getenv("DB_PASSWORD", "VALUE")`, `["--token", "VALUE"]`."""
    if link[0] == b"(":
        is_setter = name.words[0] in ("set", "with") or len(name.words) == 1
    else:
        is_setter = name.is_variable or name.is_flag or name.text.lower().startswith("x-")
    value = _value_field(line, name, link) if is_setter else None
    is_next_name = value and compiled(f"{QUOTE}:").match(line, value.span[1])
    return None if is_next_name else value


def _value_field(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`name: DB_PASSWORD`, then `value: VALUE`, as in Kubernetes manifests and .NET settings."""
    value = read_value(line, link.end())
    is_number = value and not value.is_quoted and b'"' in link[0][-4:]
    return value if value and not is_number and name.fits_anywhere(value.text) else None


def _rule(kind: str, word: str, trigger: str, link: str, read: _Reader) -> Rule:
    def confirm(line: bytes, start: int) -> list[Span]:
        keyword = compiled(word).match(line, start)
        linked = keyword and compiled(link).match(line, keyword.end())
        name = linked and name_before(line, linked.start())
        value = linked and name and read(line, name, linked)
        return [value.span] if value else []

    return Rule(kind, f"{word}(?:{trigger})", confirm)


def _rules(kind: str, word: str, value_start: str) -> tuple[Rule, ...]:
    quoted = f"[bru@]?{QUOTE}{value_start}"
    sign = rf"{QUOTE}?[\]*]*(?:: ?&?[A-Za-z]+ )?{_ANY_BLANKS}{_ANY_SIGN}[=>*]*{_ANY_BLANKS}"
    value_field = r"""(?:[\\"', \trnt0-9]|\xe2\x86\x92|u2192)+[Vv]alue[\\":=]|["']?\r?\n"""
    return (
        _rule(kind, word, rf"{sign}(?:{quoted}|{value_start})| {EQUALS}(?:\r?\n|\\+[rn])", _ASSIGNED, _assigned),
        _rule(kind, word, f"{_STATED}(?:{quoted}|{_NOT_A_WORD})", _STATED, _stated),
        _rule(kind, word, f"{one_of('>')}{value_start}", _ELEMENT, _element),
        _rule(kind, word, rf"(?:{QUOTE}, ?|\(){quoted}", _ARGUMENT, _argument),
        _rule(kind, word, value_field, _VALUE_FIELD, _value_field),
    )


LABEL_RULES = (*_rules("password", PASSWORD_WORD, _PASSWORD_START), *_rules("secret", KEY_WORD, _KEY_START))
