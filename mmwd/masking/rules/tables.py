"""Columns of credentials: in tables under a telling header, in SQL's INSERT and in .pgpass."""

import re
from collections.abc import Iterator

from mmwd.masking.escapes import Span, string_end, string_start, unescape
from mmwd.masking.judging.names import Name, names_in
from mmwd.masking.judging.values import is_chosen, is_expression
from mmwd.masking.patterns import BAR, LINE_NUMBER, NEWLINE, QUOTE, TAB, compiled, none_of, one_of
from mmwd.masking.rule import Rule

_LONGEST_HEADER, _LONGEST_ROW = 1024, 4096
_LONGEST_TABLE = 256 * 1024
_BLANKS = " {2,}+"
_DELIMITERS = (BAR, TAB, ",(?! )", ";(?! )", _BLANKS)
_LINE_END = r"\r?\n|(?:\\++r)?(?P<escape>\\++)n"
_HEADING = r"[#*\ufeff]{0,2} ?[^\W\d](?!.*  )[\w ./()#%?-]{0,40}\*{0,2}|[#№]"
_REST_OF_HEADER = rf"""(?:[\w |./()#*%?`\t\x80-\xff-]|[,;](?! )|\\*+"|\\++[tu/])*+(?P<end>{_LINE_END})"""
_RULER = r"[\d\s]*[|+:=─-╿-][\s|+:=─-╿-]{3,}"
_PGPASS = (
    rf":(?:\d{{4,5}}|\*):(?:[A-Za-z_][\w-]*+|\*):(?P<user>[A-Za-z_][\w.@-]*+):(?P<value>{none_of('')}{{4,128}}+)(?! )"
)
_INSERT = r"(?P<columns>[^()]{0,512}+)\)(?:\s|\\++[rn]){0,16}+(?i:values)"
_APOSTROPHE = one_of("'")
_SQL_VALUE = rf"(?:\s|\\++[rn])*+(?:{_APOSTROPHE}(?P<text>[^'\n]{{0,512}}?){_APOSTROPHE}|[\w.-]++(?:\(\))?) *+[,)]"


def _cells(line: bytes, start: int, end: int, delimiter: str) -> list[Span]:
    # `cat -n` and the Read tool put a tab after the number, so in a table of tabs it counts as a cell.
    number = compiled(r" *+\d++(?:\t|\\++t|\xe2\x86\x92|\\++u2192)").match(line, start, end)
    start = number.end() if number and delimiter != TAB else start
    cells = []
    for border in compiled(f'(?P<border>{delimiter})|\\\\*+"[^"]{{0,256}}+"|\\\\++').finditer(line, start, end):
        if border["border"]:
            cells.append((start, border.start()))
            start = border.end()
    cells.append((start, end))
    return [cell for cell in cells if cell[0] < cell[1]] if delimiter == _BLANKS else cells


def _trimmed(line: bytes, start: int, end: int) -> Span:
    padded = line[start:end]
    start, end = end - len(padded.lstrip(b" ")), start + len(padded.rstrip(b" "))
    quoted = compiled(f"{QUOTE}(?P<text>.+?){QUOTE}").fullmatch(line, start, end) if end - start < 512 else None
    return quoted.span("text") if quoted else (start, max(start, end))


def _text(line: bytes, span: Span) -> str:
    return unescape(line[slice(*_trimmed(line, *span))])


def _rows(line: bytes, position: int, depth: int) -> Iterator[Span]:
    limit = position + _LONGEST_TABLE
    while position < limit:
        newline = compiled(_LINE_END).search(line, position, position + _LONGEST_ROW)
        end = string_end(line, position, newline.start() if newline else position + _LONGEST_ROW, depth)
        yield position, end
        if not newline or end < newline.start():
            return
        position = newline.end()


def _name_in(line: bytes, cell: Span) -> Name | None:
    is_about_one = re.search(r"(?i)\b(?:id|name|type|length|hash|expir\w+|last)\b", _text(line, cell))
    return None if is_about_one else next(names_in(line, *cell), None)


def columns_under(line: bytes, name: Name) -> list[Span]:
    """If the name is in a table's header, the secrets in all of its columns."""
    newline = compiled(_REST_OF_HEADER).match(line, name.end, name.end + _LONGEST_HEADER)
    if not newline:
        return []
    # The backslashes of its newline tell how deeply JSON has nested the table.
    depth = len(newline["escape"] or b"").bit_length()
    first = max(0, name.end - _LONGEST_HEADER)
    first = max(first, line.rfind(b"\n", first, name.end) + 1, line.rfind(b"\\n", first, name.end) + 2 * bool(depth))
    first = string_start(line, first, name.end, depth)
    for delimiter in _DELIMITERS:
        header = _cells(line, first, newline.start("end"), delimiter)
        headings = [text for cell in header if (text := _text(line, cell)) and not text.isdigit()]
        if (len(headings) > 1 or delimiter == _BLANKS) and all(re.fullmatch(_HEADING, text) for text in headings):
            names = [_name_in(line, cell) for cell in header]
            return sorted(_under(line, names, _rows(line, newline.end(), depth), delimiter)) if any(names) else []
    return []


def _under(line: bytes, names: list[Name | None], rows: Iterator[Span], delimiter: str) -> Iterator[Span]:
    is_ruled = False
    for start, end in rows:
        yield start, start
        if re.fullmatch(_RULER, unescape(line[start:end])):
            is_ruled = True
            continue
        cells = _cells(line, start, end, delimiter)
        extra = len(cells) - len(names)
        if not 0 <= extra <= 3 or (len(names) == 1 and (extra or not is_ruled)):
            return
        for column, name in enumerate(names):
            if name and (span := _secret_among(line, name, cells[column : column + extra + 1])):
                yield span


def _secret_among(line: bytes, name: Name, cells: list[Span]) -> Span | None:
    """A row is wider than the header when the secret holds the delimiter, or when an index has no heading."""
    for span in dict.fromkeys(((cells[0][0], cells[-1][1]), cells[0], cells[-1])):
        text = _text(line, span)
        if "***" in text:
            break
        if name.fits_anywhere(text) and not is_expression(text) and not text.isdigit():
            return _trimmed(line, *span)
    return None


def _inserted(line: bytes, start: int) -> list[Span]:
    statement = compiled(rf"[^(]{{0,128}}+\({_INSERT}").match(line, start)
    if not statement:
        return []
    names = [_name_in(line, cell) for cell in _cells(line, *statement.span("columns"), ",")]
    spans: list[Span] = []
    position = statement.end()
    while any(names) and (row := compiled(r"(?:[\s,]|\\++[rn]){0,32}+\(").match(line, position)):
        position = row.end()
        for name in names:
            if not (value := compiled(_SQL_VALUE).match(line, position)):
                return spans
            position = value.end()
            if name and value["text"] and name.fits_literal(unescape(value["text"])):
                spans.append(value.span("text"))
    return spans


def _pgpass(line: bytes, start: int) -> list[Span]:
    entry = compiled(_PGPASS).match(line, start)
    host = compiled(rf'(?:\A|{NEWLINE}{LINE_NUMBER}?|[\s"\'])(?:[\w.-]++|\*)\Z').search(
        line[max(0, start - 128) : start]
    )
    if not entry or not host or compiled("[0-9a-fA-F]{1,4}").fullmatch(entry["user"]):  # That is an IPv6 address.
        return []
    return [entry.span("value")] if is_chosen(unescape(entry["value"])) else []


_LAST_COLUMNS = r"""(?i:password|pwd|key|token|secret)[\w, `"\\]*\)[\s\\n]*[Vv][Aa]"""

TABLE_RULES = (
    Rule("password", _LAST_COLUMNS, _inserted, "into ", 640, finds_many=True),
    Rule("password", r":(?:54[0-9][0-9]|6432|6543|15432|25060|26257|\*):[\w*-]+:[A-Za-z_][\w.@-]*:", _pgpass),
)
