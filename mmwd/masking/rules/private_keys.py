"""The bodies of PEM, OpenSSH, PGP and PuTTY private keys, however a tool has framed their lines."""

from mmwd.masking.escapes import Span, unescape
from mmwd.masking.judging.values import looks_random
from mmwd.masking.opaque import is_in_opaque_data
from mmwd.masking.patterns import BASE64, EQUALS, PADDING, compiled, one_of
from mmwd.masking.rule import Rule

_LABEL = "(?:[A-Z0-9]{2,10} ){0,2}PRIVATE KEY"
_HEADER = rf"BEGIN {_LABEL}(?: BLOCK)? ?-{{4,5}}|Private-Lines: \d{{1,3}}"
_FOOTER = f"END {_LABEL}"
# The fixed first bytes of PKCS#1, PKCS#8 and OpenSSH keys, for a body whose header is out of sight.
_BODY_START = "MII[A-Za-z0-9]{3}IBA(?:AKC|AKB|DANBgkqhkiG9w0BAQEFAAS)|b3BlbnNzaC1rZXktdjE"
_FULL_LINE = 40
_LONGEST_BODY = 16 * 1024

_PLUS = one_of("+")
_FRAMING = (
    one_of(" \t\n\r\"'`,;#>|.()-"),  # Indentation, comments, string literals and arrays of lines.
    r"\xe2\x86\x92|\\++u2192|\\++(?=[\r\n])|\\++(?=\\n)",
    r"\d{1,7}+(?:[\t :|-]|(?=\\++t|\\++u2192|\xe2\x86\x92))",  # A line number.
    r"(?:[\w./-]|\\++/){1,120}?\.\w{1,5}[:-]",  # The file name that grep prints.
    r"(?:Proc-Type|DEK-Info|Version|Comment): [^\\\r\n\"]{0,120}+",
    f"(?:{_PLUS}|//)(?!{BASE64})",
)
_GAP = f"(?:{'|'.join(_FRAMING)}){{0,200}}+"
_BODY_LINE = f"(?P<body>{EQUALS}?{BASE64}++{PADDING})"
_BODY_END = rf"{_GAP}(?:END |Private-MAC|{EQUALS}\w)"  # PGP puts a checksum before its footer.


def _body_from(line: bytes, position: int, *, in_diff: bool) -> list[Span]:
    spans: list[Span] = []
    next_line = compiled(_GAP + (f"{_PLUS}?" if in_diff else "") + _BODY_LINE)
    while found := next_line.match(line, position):
        text, position = unescape(found["body"]), found.end()
        is_full = len(text) >= _FULL_LINE and (spans or len(set(text)) > 8)
        if is_full or (spans and not text.isdigit() and compiled(_BODY_END).match(line, position)):
            spans.append(found.span("body"))
        else:  # Either the key is over, or a tool has cut its output inside this line.
            return [*spans, found.span("body")] if spans and looks_random(text) else spans
    return spans


def _is_in_diff(line: bytes, start: int) -> bool:
    """Then each line begins with a plus that is no part of the key."""
    return bool(compiled(rf"{_PLUS}-{{0,5}}\Z").search(line, max(0, start - 32), start))


def _after_header(line: bytes, start: int) -> list[Span]:
    header = compiled(_HEADER).match(line, start)
    return _body_from(line, header.end(), in_diff=_is_in_diff(line, start)) if header else []


def _without_header(line: bytes, start: int) -> list[Span]:
    return [] if is_in_opaque_data(line, start) else _body_from(line, start, in_diff=_is_in_diff(line, start))


def _before_footer(line: bytes, start: int) -> list[Span]:
    """Finds the end of a key whose beginning was cut off, as by `tail`."""
    earliest = max(0, start - _LONGEST_BODY)
    position = max(earliest, line.rfind(b"PRIVATE KEY", earliest, start))
    full_line = compiled(rf"(?P<body>{BASE64}{{{_FULL_LINE},}}+)|\\++(?:u[0-9a-fA-F]{{4}}|.)")
    while found := full_line.search(line, position, start):
        position = found.end()
        if found["body"] and (spans := _body_from(line, found.start(), in_diff=_is_in_diff(line, start))):
            position = spans[-1][1]
            if compiled(rf"{_GAP}").fullmatch(line, position, start):
                return spans
    return []


PRIVATE_KEY_RULES = (
    Rule("private_key", _HEADER, _after_header),
    Rule("private_key", _BODY_START, _without_header),
    Rule("private_key", _FOOTER, _before_footer),
)
