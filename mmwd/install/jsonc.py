"""Change one member of a JSON text that may hold comments and trailing commas, and leave every other byte."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str, ...]
# An unclosed string or comment matches to the end, so that broken input is still read in one pass.
_STRING = r'"(?:[^"\\]|\\.?)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/|(/\*.*)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])", re.DOTALL)
_SPACE = re.compile(r"\s*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int
    comma: int | None


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[0] if found.lastindex else re.sub(".", " ", found[0]), text)


def _next(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def load(text: str) -> Any:
    return json.loads(_blank(_TRAILING_COMMA, _blank(_COMMENT, text)).rstrip() or "{}")


def _find(text: str, keys: Keys) -> tuple[int, list[_Member], int]:
    """Where the object at these keys opens, its members, and where it closes."""
    bare = _blank(_COMMENT, text)
    strict, opening = _blank(_TRAILING_COMMA, bare), _next(bare, 0)
    for key in (*keys, None):
        members, at = [], _next(bare, opening + 1)
        while bare[at] != "}":
            name, after_name = _decode(strict, at)
            value = _next(bare, _next(bare, after_name) + 1)
            end = _decode(strict, value)[1]
            after = _next(bare, end)
            members.append(_Member(name, at, value, end, after if bare[after] == "," else None))
            at = _next(bare, after + 1) if bare[after] == "," else after
        if key is not None:
            opening = {member.key: member for member in members}[key].value
    return opening, members, at


def put(text: str, keys: Keys, value: object) -> str:
    """The object that is to hold the last key must be there."""
    if not _blank(_COMMENT, text).strip():
        text += "{}\n" if not text or text.endswith("\n") else "\n{}\n"
    opening, members, closing = _find(text, keys[:-1])
    step = found[0] if (found := _INDENT.search(text)) else "  "
    is_one_line = bool(members) and "\n" not in text[opening:closing]
    margin = "" if is_one_line else "\n" + step * len(keys)
    written = json.dumps(value, indent=None if is_one_line else step, ensure_ascii=False).replace("\n", margin)
    if old := {member.key: member for member in members}.get(keys[-1]):
        return text[: old.value] + written + text[old.end :]
    added, at = f"{margin or ' '}{json.dumps(keys[-1])}: {written}", len(text[:closing].rstrip())
    if not members:
        return text[:at] + added + ("" if "\n" in text[at:closing] else margin.removesuffix(step)) + text[at:]
    last = members[-1]
    if last.comma:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"


def remove(text: str, keys: Keys) -> str:
    opening, members, closing = _find(text, keys[:-1])
    member = {each.key: each for each in members}[keys[-1]]
    before, after = text[: member.start], text[member.end :]
    if member.comma:
        after = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(members) > 1 and (comma := members[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    if len(members) == 1 and not (before[opening + 1 :] + text[member.end : closing]).strip():
        return text[: opening + 1] + text[closing:]
    kept = before.rstrip()
    would_join_lines = "\n" in before[len(kept) :] and after.partition("\n")[0].strip()
    return (before if would_join_lines else kept) + after
