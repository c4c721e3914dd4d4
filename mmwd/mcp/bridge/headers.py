"""The headers in which a request of 2026-07-28 repeats parts of its body."""

import base64
import re
from collections.abc import Iterator

from mmwd.mcp.protocol import Json

_MARK = "x-mcp-header"
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SUBSCHEMAS = (
    "items prefixItems contains unevaluatedItems additionalProperties unevaluatedProperties propertyNames "
    "allOf anyOf oneOf not if then else"
).split()
_NAMED_SUBSCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")

Path = tuple[str, ...]


def header_value(value: str) -> str:
    is_plain = value.isascii() and value.isprintable() and value == value.strip()
    if is_plain and not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    return f"=?base64?{base64.b64encode(value.encode()).decode()}?="


def _marked(root: Json) -> Iterator[tuple[Path | None, Json]]:
    """Every marked schema, with its path if `properties` alone lead to it."""
    waiting: list[tuple[Path | None, object]] = [((), root)]
    while waiting:
        path, schema = waiting.pop()
        if isinstance(schema, list):
            waiting += [(None, each) for each in schema]
        elif isinstance(schema, dict):
            if _MARK in schema:
                yield path, schema
            waiting += [(None, schema[word]) for word in _SUBSCHEMAS if word in schema]
            for word in _NAMED_SUBSCHEMAS:
                if isinstance(named := schema.get(word), dict):
                    is_direct = word == "properties"
                    waiting += [((*path, n) if is_direct and path is not None else None, s) for n, s in named.items()]


def has_valid_marks(schema: Json) -> bool:
    names = set()
    for path, field in _marked(schema):
        name = field[_MARK]
        is_token = isinstance(name, str) and _TOKEN.fullmatch(name)
        if not (path and is_token and field.get("type") in ("string", "integer", "boolean")) or name.lower() in names:
            return False
        names.add(name.lower())
    return True


def argument_headers(schema: Json, arguments: Json) -> dict[str, str]:
    headers = {}
    for path, field in _marked(schema):
        value: object = arguments
        for name in path or ():
            value = value.get(name) if isinstance(value, dict) else None
        if isinstance(value, str | int | float):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            headers[f"Mcp-Param-{field[_MARK]}"] = header_value(text)
    return headers
