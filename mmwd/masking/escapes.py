"""Where JSON escapes and strings begin and end in raw bytes."""

from re import Match

from .patterns import compiled

Span = tuple[int, int]

_BACKSLASH = ord("\\")
_HEX = "[0-9a-fA-F]"
_ESCAPE = rf'\\++(?:u[dD][89abAB]{_HEX}{{2}}\\++u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}}|["/bfnrt])?'
_CONTROLS = {b"b": "\b", b"f": "\f", b"n": "\n", b"r": "\r", b"t": "\t"}


def unescape(raw: bytes) -> str:
    """The text that `raw` spells, whatever its depth. Good for judging a value, not for restoring it."""
    return (compiled(_ESCAPE).sub(_unescaped, raw) if b"\\" in raw else raw).decode(errors="replace")


def _unescaped(escape: Match[bytes]) -> bytes:
    name = escape[0].lstrip(b"\\")
    if name.startswith(b"u"):
        return chr(int(name[1:5], 16)).encode(errors="replace")
    return _CONTROLS[name].encode() if name in _CONTROLS else name or b"\\"


def quote_depth(backslashes: int) -> int:
    """How many strings enclose a quote that follows this many backslashes: 0, 1, 2, 3 for 0, 1, 3, 7."""
    return (backslashes ^ (backslashes + 1)).bit_length() - 1


def string_end(data: bytes, start: int, limit: int, depth: int) -> int:
    """Where the text of a string ends, given that `depth` strings enclose `start`; at most `limit`."""
    if depth:
        for quote in compiled(r'(?<!\\)\\*+"').finditer(data, start, limit):
            level = quote_depth(len(quote[0]) - 1)
            if level < depth:
                return quote.end() - (1 << level)
    return min(limit, len(data))


def string_start(data: bytes, limit: int, position: int, depth: int) -> int:
    """Where the text of a string starts, given that `depth` strings enclose `position`; at least `limit`."""
    quotes = compiled(r'(?<!\\)\\*+"').finditer(data, limit, position) if depth else ()
    return max((quote.end() for quote in quotes if quote_depth(len(quote[0]) - 1) < depth), default=limit)


def _backslashes_start(data: bytes, end: int) -> int:
    while end and data[end - 1] == _BACKSLASH:
        start = max(0, end - 256)
        end = start + len(data[start:end].rstrip(b"\\"))
    return end


def _escape_around(data: bytes, position: int) -> Match[bytes] | None:
    backslash = data.rfind(b"\\", max(0, position - 5), position + 1)
    if backslash < 0:
        return None
    start = _backslashes_start(data, backslash)
    if compiled(rf"\\u[dD][89abAB]{_HEX}{{2}}").fullmatch(data, max(0, start - 6), start):
        pair = compiled(_ESCAPE).match(data, _backslashes_start(data, start - 6))
        if pair and position < pair.end():
            return pair
    escape = compiled(_ESCAPE).match(data, start)
    return escape if escape and start < position < escape.end() else None


def character_around(data: bytes, position: int) -> Span:
    """The UTF-8 sequence that `position` splits, or an empty span there."""
    start = position
    while start > max(0, position - 3) and start < len(data) and data[start] & 0xC0 == 0x80:
        start -= 1
    sequence = compiled(r"[\xc2-\xf4][\x80-\xbf]{1,3}").match(data, start) if start < position else None
    return sequence.span() if sequence else (position, position)


def boundary_before(data: bytes, position: int) -> int:
    """The nearest offset up to `position` that splits no escape and no UTF-8 sequence."""
    escape = _escape_around(data, position)
    return escape.start() if escape else character_around(data, position)[0]


def boundary_near(data: bytes, position: int) -> int:
    """Where a mask that should reach `position` may end."""
    escape = _escape_around(data, position)
    if not escape:
        return character_around(data, position)[1]
    if escape[0].endswith(b'"'):  # The quote may close a string, so it keeps its own backslashes.
        return escape.end() - (1 << quote_depth(len(escape[0]) - 1))
    return escape.end()
