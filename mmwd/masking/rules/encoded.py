"""Secrets in base64: a run that decodes to text with a secret in it, and the data of a Kubernetes Secret."""

import base64
import binascii
import string
from collections.abc import Callable

from mmwd.masking.escapes import Span, boundary_near, unescape
from mmwd.masking.judging.reading import read_value
from mmwd.masking.judging.values import is_chosen
from mmwd.masking.opaque import is_in_opaque_data
from mmwd.masking.patterns import BASE64, LINE_BREAK, LONGEST_TOKEN, NEWLINE, PADDING, QUOTE, SPACE, compiled
from mmwd.masking.rule import Rule

from .vendors import VENDORS

_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_TELLING = (b"://", b"PRIVATE", b"assword", b"ASSWORD", b"ecret", b"ECRET", b"oken", b"OKEN", b"_key", b"_KEY", b"iKey")
_RUN = f"(?:[A-Za-z0-9]++|{BASE64})++{PADDING}"
_WRAPPED_AT = (64, 76)
_MANIFEST = f"kind{QUOTE}?: ?{QUOTE}?Secret"
_LONGEST_MANIFEST = 8 * 1024
_GAP = f"(?:{LINE_BREAK}|{SPACE}|[,{{]){{0,64}}+"
_DATA = f"(?<![a-z]{{2}})(?:data|stringData){QUOTE}?:"
_ENTRY = f"(?P<gap>{_GAP}){QUOTE}?[\\w.-]{{1,128}}+{QUOTE}?: ?"


def _encodings(text: bytes) -> list[str]:
    """Patterns for the text in base64, at each of the three places where it may begin in a group."""
    patterns = []
    for shift in range(3):
        bits = "." * (8 * shift) + "".join(f"{byte:08b}" for byte in text) + "." * 5
        pattern = ""
        for sextet in (bits[at : at + 6] for at in range(0, len(bits) - 5, 6)):
            if sextet.strip("."):
                fitting = (each for value, each in enumerate(_ALPHABET) if _fits(value, sextet))
                pattern += f"[{''.join(fitting)}]"
        patterns.append(pattern)
    return patterns


def _fits(value: int, sextet: str) -> bool:
    known = int(sextet.replace("0", "1").replace(".", "0"), 2)
    return value & known == int(sextet.replace(".", "0"), 2)


def _decoded(text: str) -> bytes:
    """Empty unless it is base64 of text."""
    try:
        data = binascii.a2b_base64(text.rstrip("=") + "==")
        return data if "".join(data.decode().split()).isprintable() else b""
    except ValueError:
        return b""


def _run_around(line: bytes, position: int) -> list[Span]:
    """One span for each line that it is wrapped into."""
    earliest = max(0, position - LONGEST_TOKEN)
    start = earliest + len(line[earliest:position].rstrip(_ALPHABET.encode()))
    start = boundary_near(line, start) if line.endswith(b"\\", 0, start) else start
    spans = []
    pattern = f"(?P<run>{_RUN})"
    while run := compiled(pattern).match(line, start, position + LONGEST_TOKEN):
        spans.append(run.span("run"))
        if len(run["run"]) not in _WRAPPED_AT or run[0].endswith(b"="):
            break
        start, pattern = run.end(), f"{NEWLINE}{{1,2}} *+(?P<run>{_RUN})(?![ :])"
    return spans


def _manifest_data(line: bytes, start: int) -> list[Span]:
    """`kubectl` sorts the fields, so the data may come before the kind. A manifest starts with its version."""
    first = max(0, start - _LONGEST_MANIFEST)
    first = max(first, line.rfind(b"apiVersion", first, start))
    data = compiled(_DATA).search(line, first, start + 1024)
    if not data or compiled(r"apiVersion|---").search(line, start, data.start()):
        return []
    spans, position, indent = [], data.end(), 0 if compiled(" ?[{]").match(line, data.end()) else 1
    while (entry := compiled(_ENTRY).match(line, position)) and (value := read_value(line, entry.end())):
        blanks = len(entry["gap"]) - len(entry["gap"].rstrip(b" "))
        if blanks < indent:
            break
        text = value.text if b"string" in data[0] else _decoded(value.text).decode() or value.text
        if len(text) >= 6 and is_chosen(text) and is_chosen(value.text):
            spans.append(value.span)
        closing = compiled(f"{QUOTE}?").match(line, value.span[1])
        position, indent = closing.end() if closing else len(line), blanks
    return [*spans, (position, position)]


def base64_rules(holds_secret: Callable[[bytes], bool]) -> tuple[Rule, ...]:
    """`holds_secret` runs every rule over a decoded text."""

    def confirm(line: bytes, start: int) -> list[Span]:
        if not (spans := _run_around(line, start)):
            return []
        first, last = spans[0][0], spans[-1][1]
        if last - first < 16 or is_in_opaque_data(line, first):
            return [(last, last)]
        text = _decoded("".join(unescape(line[start:end]) for start, end in spans))
        return spans if text and holds_secret(text) else [(last, last)]

    triggers = [pattern for text in _TELLING for pattern in _encodings(text)]
    prefixes = (prefix.encode() for vendor in VENDORS for prefix in vendor.prefixes if len(prefix) >= 4)
    starts = sorted({base64.b64encode(prefix).decode()[:5].replace("+", r"\+") for prefix in prefixes})
    return (
        *(Rule("encoded_secret", trigger, confirm) for trigger in (*triggers, *starts)),
        Rule("encoded_secret", _MANIFEST + r"\b", _manifest_data, finds_many=True),
    )
