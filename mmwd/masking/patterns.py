"""Pieces of regular expressions that match a character however deeply JSON has escaped it.

Rules run on the raw bytes, so no offset needs mapping back. Each level of nesting adds backslashes, so an
escape is a whole run of them and what follows. Pieces without look-around also suit Hyperscan.
"""

import re
from functools import cache

LONGEST_TOKEN = 16 * 1024
# Clients put one right after what a person typed.
CLOSING_TAG = r"(?:<|\\++u003[cC])\\*+/[A-Za-z][\w:.-]{0,40}+(?:>|\\++u003[eE])"

_SHORT_ESCAPES = {'"': '"', "'": "'", "/": "/", "\t": "t", "\n": "n", "\r": "r"}


@cache
def compiled(pattern: str) -> re.Pattern[bytes]:
    """Compile on first use: most processes need few of the patterns."""
    return re.compile(pattern.encode(), re.DOTALL)


def _hex_codes(characters: str) -> str:
    return "(?i:" + "|".join(f"{ord(character):02x}" for character in characters) + ")"


def one_of(characters: str) -> str:
    """One of these ASCII characters, bare or escaped."""
    short = "".join(_SHORT_ESCAPES.get(character, "") for character in characters)
    escapes = (f"[{short}]|" if short else "") + "u00" + _hex_codes(characters)
    return rf"(?:[{re.escape(characters)}]|\\+(?:{escapes}))"


@cache
def none_of(characters: str) -> str:
    """One visible byte or escape that is no double quote, none of these ASCII characters, and begins no closing tag."""
    slash = "" if "/" in characters else r"|\\++/"
    code = "(?!00(?:[01]|" + _hex_codes(characters + ' "') + "))[0-9a-fA-F]{4}"
    backslashes = r"""\\++(?=[^\x00-\x20"'/bfnrtu])"""
    return rf'(?:(?!{CLOSING_TAG})(?:[^\x00-\x20"\\{re.escape(characters)}]{slash}|\\++u{code}|{backslashes}))'


def spelled(*words: str) -> str:
    """One of these words outside ASCII, in UTF-8, or escaped once or twice."""
    in_utf8 = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    # Plain text for each depth compiles much faster than a repeat between the letters.
    once = ["".join(rf"\\u{ord(character):04x}" for character in word) for word in words]
    return "|".join((*in_utf8, *once, *(form.replace("u", r"\\u") for form in once)))


def russian(*stems: str) -> str:
    """One of these stems, with or without a capital."""
    return spelled(*(form for stem in stems for form in dict.fromkeys((stem, stem.title()))))


def in_any_case(pattern: str) -> str:
    return f"(?i:{pattern})"


SPACE = one_of(" \t")
NEWLINE = one_of("\n\r")
QUOTE = one_of("\"'`")
DOUBLE_QUOTE = one_of('"')
SLASH = one_of("/")
EQUALS = one_of("=")
TAB = one_of("\t")
BAR = r"(?:\||\xe2\x94[\x82\x83]|\\+u250[23])"  # Between the cells of a table.
BASE64 = f"(?:[A-Za-z0-9]|{one_of('+/')})"
PADDING = f"{EQUALS}{{0,2}}"
# What the Read tool, `cat -n`, `grep -n` or a diff puts before a line.
LINE_NUMBER = rf"(?: {{0,8}}\d{{1,7}}(?:{SPACE}|[:|-]|\xe2\x86\x92|\\+u2192))"
LINE_BREAK = f"{NEWLINE}{{1,2}}{LINE_NUMBER}?[+-]?"
# For triggers: the start of a word that is neither prose nor a number.
UNUSUAL_WORD = r"""(?:[^\s"'\\]*(?:[A-Za-z_][0-9!@#$%^&]|[0-9][A-Za-z])|[A-Za-z-]{20})"""
# `\b` will not do: an escaped newline, a percent escape and a terminal colour all end in a letter or digit.
# Nothing starts right after a mask, which may hide the first half of a word.
WORD_START = (
    r"(?<!\*{4})(?:(?<![A-Za-z0-9])|(?<=\\[bfnrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9A-F]{2})"
    r"|(?<=\[[mK])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))"
)
# Inside a JSON string, at any depth, only these can follow the quote that closes it.
AFTER_JSON_STRING = r'(?:[\s,:\]}]|\\*+"|\\++(?:[nrt]|u0022)|\Z)'
# For where only a guess is needed: a quote that is followed by the next field, or by the end of the record.
STRING_END = r'\\*+"(?=[,:] ?\\*+["{\[]|[\]}]|\Z)'
