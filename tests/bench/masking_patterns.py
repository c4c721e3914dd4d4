"""Draw sample keys from other scanners' regular expressions."""

import json
import random
import re
import string
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import Path
from re import _parser

_VISIBLE = string.ascii_letters + string.digits + string.punctuation
_CATEGORIES = {
    "CATEGORY_DIGIT": string.digits,
    "CATEGORY_WORD": string.ascii_letters + string.digits + "_",
    "CATEGORY_SPACE": " ",
    "CATEGORY_NOT_SPACE": _VISIBLE,
}
_POSIX = {"[:alnum:]": "A-Za-z0-9", "[:xdigit:]": "0-9A-Fa-f", "[:alpha:]": "A-Za-z", "[:digit:]": "0-9"}
_MOST_EXTRA_REPEATS = 40
_SHORTEST_PREFIX, _SHORTEST_KEY = 3, 16


def read_rules(path: Path) -> list[dict[str, str]]:
    """A gitleaks or betterleaks TOML file, or a JSON list of objects with `id` and `regex`."""
    text = path.read_text()
    rules = tomllib.loads(text)["rules"] if path.suffix == ".toml" else json.loads(text)
    return [rule for rule in rules if "regex" in rule]


def prefixed_samples(regex: str, rng: random.Random, count: int) -> list[str]:
    """Nothing, unless the rule needs no label and its secret is one word that starts with three fixed characters."""
    try:
        tree = _parse(regex)
    except re.error:
        return []
    samples = []
    for _ in range(count):
        groups: dict[int, str] = {}
        pieces = list(_draw(tree, rng, groups))
        whole = "".join(piece for piece, _ in pieces)
        key = max(groups.values(), key=len) if groups else whole
        start = whole.find(key)
        is_bare = not re.search(r"[^\W_]", whole[:start]) and re.fullmatch(r"[\w+/=.~|:$-]+", key)
        has_prefix = all(is_fixed for _, is_fixed in pieces[start : start + _SHORTEST_PREFIX])
        if not (is_bare and has_prefix and len(key) >= _SHORTEST_KEY) or "://" in key:
            return []
        samples.append(key)
    return samples


def _parse(regex: str) -> _parser.SubPattern:
    is_verbose = re.search(r"\(\?[a-z]*x[a-z]*\)", regex)
    regex = re.sub(r"\(\?[a-z-]+\)", "", regex).replace(r"\z", r"\Z")
    regex = re.sub(r"\(\?<(?=\w)", "(?P<", regex)
    for name, characters in _POSIX.items():
        regex = regex.replace(name, characters)
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse(regex, re.VERBOSE if is_verbose else 0)


def _draw(tree, rng: random.Random, groups: dict[int, str]) -> Iterator[tuple[str, bool]]:
    """Each character, and whether the pattern fixes it."""
    for operation, argument in tree:
        match str(operation):
            case "LITERAL":
                yield chr(argument), True
            case "ANY" | "NOT_LITERAL":
                yield rng.choice(string.ascii_letters), False
            case "IN":
                members = _members(argument)
                yield rng.choice(members), len(members) <= 5
            case "BRANCH":
                yield from _draw(rng.choice(argument[1]), rng, groups)
            case "SUBPATTERN":
                pieces = list(_draw(argument[3], rng, groups))
                if argument[0]:
                    groups[argument[0]] = "".join(piece for piece, _ in pieces)
                yield from pieces
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, inner = argument
                for _ in range(rng.randint(fewest, min(most, fewest + _MOST_EXTRA_REPEATS))):
                    yield from _draw(inner, rng, groups)


def _members(items) -> str:
    members = ""
    for operation, argument in items:
        match str(operation):
            case "LITERAL":
                members += chr(argument)
            case "RANGE":
                members += "".join(map(chr, range(argument[0], argument[1] + 1)))
            case "CATEGORY":
                members += _CATEGORIES.get(str(argument), " ")
    if str(items[0][0]) == "NEGATE":
        return "".join(character for character in _VISIBLE + " " if character not in members)
    return "".join(dict.fromkeys(members))
