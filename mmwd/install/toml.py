"""Change one key of a TOML text, and leave the rest as it is."""

import re
import tomllib
from typing import Any

import tomlkit

from mmwd.install.jsonc import Keys

load = tomllib.loads


def _cut_table(text: str, keys: Keys) -> str:
    """tomlkit would take the next table's leading comments along with this table."""
    name = r"[ \t]*\.[ \t]*".join(rf"""["']?{re.escape(key)}["']?""" for key in keys)
    table = rf"^[ \t]*\[[ \t]*{name}[ \t]*[.\]].*\n?(?:(?:[ \t]*(?:#.*)?\n)*+[ \t]*[^\[#\s].*\n?)*"
    for found in reversed(list(re.finditer(table, text, re.MULTILINE))):
        before, after = text[: found.start()], text[found.end() :]
        text = (before.removesuffix("\n") if not after or before.endswith("\n\n") else before) + after
    return text


def _holder(document: Any, keys: Keys) -> Any:
    for key in keys[:-1]:
        document = document[key]
    return document


def put(text: str, keys: Keys, value: Any) -> str:
    if isinstance(value, dict):
        rest = _cut_table(text, keys)
        for key in reversed(keys):
            value = {key: value}
        appended = (rest and f"{rest}\n") + tomlkit.dumps(value)
        try:
            load(appended)
        except tomllib.TOMLDecodeError:  # It is written inline or with dotted keys, which no header may extend.
            value = _holder(value, keys)[keys[-1]]
        else:
            return appended
    document = tomlkit.parse(text)
    _holder(document, keys)[keys[-1]] = value
    return tomlkit.dumps(document)


def remove(text: str, keys: Keys) -> str:
    if (rest := _cut_table(text, keys)) != text:
        return rest
    document = tomlkit.parse(text)
    del _holder(document, keys)[keys[-1]]
    return tomlkit.dumps(document)
