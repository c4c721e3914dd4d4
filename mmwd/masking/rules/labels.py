"""Values that stand right after their name: assignments, config entries, long flags and rows of tables."""

import re
from collections.abc import Callable

from mmwd.masking.escapes import Span, unescape
from mmwd.masking.judging.names import Name
from mmwd.masking.judging.reading import Value, ends_line, read_value
from mmwd.masking.judging.values import is_expression, is_scrambled, looks_random
from mmwd.masking.patterns import BAR, EQUALS, LINE_BREAK, QUOTE, SPACE, TAB, compiled, one_of

_BLANKS = f"{SPACE}{{0,64}}+"
_SIGN = rf"(?::(?:{EQUALS}|-|\*\*(?= ))?|\??{EQUALS}(?:{one_of('>')}|{EQUALS}{{0,2}})|{one_of('<')}-(?= ))"
_TYPE = rf"(?:(?:: ?&?(?:'static )?| )[A-Za-z]{{3,9}} (?={EQUALS})|\[\d*\])"
_WRAPPED = rf"(?:(?<=[=dD]){LINE_BREAK}{_BLANKS}(?={QUOTE})|(?:\||{one_of('>')})-?{LINE_BREAK}{_BLANKS})"
_CONVERTED = (
    rf"(?:(?:\[\]byte|(?:new )?(?:Secret|Secure)?Str(?:ing)?(?:::from)?|Secret|Some|Buffer\.from)\((?={QUOTE}))"
)
_ASSIGNED = rf"(?:\*\*|(?P<closed>{QUOTE}\]?))?(?P<sign>{_TYPE}?{_BLANKS}{_SIGN}{_BLANKS})(?:{_WRAPPED}|{_CONVERTED})?"
_STATED = " "
_ATTRIBUTES = rf"(?: [a-z:]++{EQUALS}{QUOTE}[\w-]*+{QUOTE}){{0,3}}+"
_ELEMENT = rf"{QUOTE}?{_ATTRIBUTES}{one_of('>')}(?=[^<\r\n]{{1,256}}?{one_of('<')}\\*+/)"
_ARGUMENT = rf"(?:{QUOTE},{_BLANKS}|(?:{QUOTE}\)\.\w++)?\(|(?:{QUOTE}[\])])? (?:\|\||\?\?|\?:|or) )(?={QUOTE})"
_NEXT_CELL = rf"(?:\*\*|{QUOTE})?(?:{_BLANKS}{BAR}|{TAB}| (?= )|(?P<tight>[,;](?! )|<\\*+/t[dh]>\s*+<td>)){_BLANKS}"
_CELL_END = f"{QUOTE}?(?:{_BLANKS}{BAR}|{TAB}|  |<)"
_MASKED_START = r"\*{12,}+(?=[^*]{4})"

# Takes a line, the name in it and the match of what links the name to its value.
_Reader = Callable[[bytes, Name, re.Match[bytes]], Value | None]


def _assigned(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    sign = unescape(link["sign"])
    is_field = sign == "=" and name.preceded_by in ("?", "&", ";")
    is_setting = sign == "=" and (name.is_variable or name.is_flag) and name.preceded_by not in ("(", ",")
    value = read_value(line, link.end(), ends_at="&;" if is_field and name.preceded_by != ";" else "")
    if not value or (name.words == ["pwd"] and value.text.startswith("/")):
        return None
    if line.endswith((b"`", b"u0060"), 0, value.span[0]):  # More often Markdown than a string.
        return value if name.words != ["pass"] and name.fits_anywhere(value.text) else None
    if value.is_quoted:
        return value if name.fits_literal(value.text) else None
    if link["closed"] or ("==" in sign and not name.is_variable):
        return None  # After a quoted name stands code, or a JSON number, which cannot hold a mask.
    if name.words == ["pass"] and not (is_field or is_setting) and name.is_variable:
        return None  # A test runner's `PASS: test_2`.
    if name.preceded_by == "/" or sign == ":" == name.preceded_by:
        return None  # A path, or a part of a resource's name, as in `arn:aws:…:secret:db-4f2a`.
    if masked := compiled(_MASKED_START).match(line, *value.span):
        # Version 1 of the rules stopped at the first bracket in a key.
        is_rest = value.text[len(masked[0])] in "&;,()<>[]{}" and is_scrambled(value.text.lstrip("*"))
        return value._replace(span=(masked.end(), value.span[1])) if is_rest else None
    is_in_code = name.preceded_by in ("(", ",", "{", ";", ")", "}", "!", "|") and not is_field
    if is_in_code or not (name.is_password or is_scrambled(value.text)):
        value = read_value(line, link.end(), ends_at="&;,()<>[]{}")
    if not value or (_is_code(line, value) and not (is_setting and is_scrambled(value.text))):
        return None
    is_in_yaml = sign == ": " and name.is_variable and value.text.islower() and ends_line(line, value)
    if is_field and name.words == ["key"]:  # In a URL, a key is no look-up key.
        name = name._replace(words=["api", "key"], has_suffix=True)
    fits = name.fits_literal if is_field or is_setting or is_in_yaml else name.fits_anywhere
    return value if fits(value.text) else None


def _is_code(line: bytes, value: Value) -> bool:
    end = value.span[1]
    return not value.is_quoted and is_expression(value.text, unescape(line[end : end + 1]))


def _stated(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`--token VALUE`, `ENV DB_PASSWORD VALUE`, SQL's `PASSWORD 'VALUE'`."""
    is_setting = "_" in name.text or name.is_flag
    is_sql = name.text in ("PASSWORD", "password") and compiled(one_of("'")).match(line, link.end())
    value = read_value(line, link.end()) if is_setting or is_sql else None
    if not value or _is_code(line, value) or (value.text.startswith("-") and not looks_random(value.text)):
        return None
    is_surely_sql = is_sql and (name.is_variable or line.endswith(b"with password", 0, name.end))
    fits = name.fits_literal if (name.is_flag or is_surely_sql) and value.is_quoted else name.fits_anywhere
    return value if fits(value.text) else None


def _element(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`<password>VALUE</password>`."""
    value = read_value(line, link.end(), ends_at="<") if name.preceded_by in ("<", ":", '"') else None
    return value if value and name.fits_literal(value.text) else None


def _argument(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`setPassword("VALUE")`, `getenv("DB_PASSWORD", "VALUE")`, `env.TOKEN || "VALUE"`, `["--token", "VALUE"]`."""
    if link[0] == b"(":
        is_setter = bool({"set", "with"} & {*name.words}) or len(name.words) == 1 or name.is_surely_a_key
        is_setter &= not name.has_suffix
    else:
        is_setter = name.is_variable or name.is_flag or len(name.words) > 1 or name.is_password
    value = read_value(line, link.end()) if is_setter else None
    if not value or compiled(f"{QUOTE}:").match(line, value.span[1]):  # That is the next field's name.
        return None
    # In a list of names, another name follows.
    careful = name._replace(has_suffix=not (name.is_variable or name.is_flag or link[0] == b"("))
    return value if careful.fits_anywhere(value.text) else None


def _next_cell(line: bytes, name: Name, link: re.Match[bytes]) -> Value | None:
    """`| password | VALUE |`, and columns that are lined up with blanks."""
    if name.text == "PASS" or (link["tight"] and name.preceded_by not in ("", "\n", '"', ">")):
        return None
    value = read_value(line, link.end(), ends_at="<,;" if link["tight"] else "")
    if not value or is_expression(value.text):
        return None
    is_whole_cell = ends_line(line, value) or compiled(_CELL_END).match(line, value.span[1])
    return value if is_whole_cell and name.fits_anywhere(value.text) else None


_READERS: tuple[tuple[str, _Reader], ...] = (
    (_ASSIGNED, _assigned),
    (_ARGUMENT, _argument),
    (_NEXT_CELL, _next_cell),
    (_ELEMENT, _element),
    (_STATED, _stated),
)


def labelled(line: bytes, name: Name) -> Span | None:
    for link, read in _READERS:
        if linked := compiled(link).match(line, name.end):
            value = read(line, name, linked)
            return value.span if value else None
    return None
