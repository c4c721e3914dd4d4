"""Keys that their issuer marks: with a prefix from `vendors.txt`, or with a shape of their own."""

import re

from mmwd.masking.escapes import Span
from mmwd.masking.judging.values import reads_as_words
from mmwd.masking.opaque import is_in_opaque_data
from mmwd.masking.patterns import EQUALS, LONGEST_TOKEN, PADDING, SLASH, WORD_START, compiled, one_of
from mmwd.masking.rule import Rule

from .vendors import VENDORS, Vendor

_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_ALPHABETS = {
    "hex": "[0-9a-fA-F]",
    "uuid": "[0-9a-fA-F_-]",
    "upper": "[A-Z0-9]",
    "lower": "[a-z0-9]",
    "alnum": _ALNUM,
    "word": "[A-Za-z0-9_]",
    "urlsafe": _URLSAFE,
    "dotted": rf"(?:{_URLSAFE}|(?:\.|{EQUALS})++(?=[\w-]))",
    "base64": f"(?:{_URLSAFE}|{one_of('+/')})",
}
_SAMPLE = (
    r"EXAMPLE|[xX]{8}|0{12}"
    # Words, as in a name.
    r"|\A(?:[a-z]{1,14}\d{0,3}[-_.])++[a-z]{0,14}\d{0,5}\Z|\A(?:[A-Z]++[-_])++[A-Z]*+\Z"
)
_RARE_PREFIX = 5  # A prefix this long is a trigger by itself, and plain text compiles fastest.
_BODY_IN_TRIGGER = 16  # Longer repeats slow Hyperscan's compiler and exclude little more.


def _token(kind: str, trigger: str, prefix: str, body: str) -> Rule:
    pattern = rf"{WORD_START}(?:{prefix})(?P<body>{body})(?![A-Za-z0-9]|\*{{4}})"

    def confirm(line: bytes, start: int) -> list[Span]:
        token = compiled(pattern).match(line, start) if compiled(WORD_START).match(line, start) else None
        if not token or is_in_opaque_data(line, start):
            return []
        is_sample = compiled(_SAMPLE).search(token["body"]) or reads_as_words(token["body"].decode())
        return [(token.end(), token.end()) if is_sample else token.span()]

    return Rule(kind, trigger, confirm)


def _prefixed(vendor: Vendor, prefix: str) -> Rule:
    start, alphabet = re.escape(prefix).replace("/", SLASH), _ALPHABETS[vendor.alphabet]
    body = f"{alphabet}{{{vendor.shortest},{vendor.longest}}}+"
    if vendor.alphabet in ("base64", "dotted"):
        body += PADDING
    if len(prefix) >= _RARE_PREFIX and not re.fullmatch("[a-z]+_|[a-z]+-", prefix):
        return _token(vendor.kind, start, start, body)
    # An escape in the body must not hide the key, so a backslash counts as part of it in the trigger.
    first = alphabet if alphabet.startswith("[") else r"[\w+/.=\\-]"
    trigger = f"{start}{first}{{{min(vendor.shortest, _BODY_IN_TRIGGER)}}}"
    # Hashes are often joined to a name, as in `cache-key-9fceb0…`.
    return _token(vendor.kind, trigger, f"(?<![a-z][_-]){start}" if vendor.alphabet == "hex" else start, body)


def _shaped(kind: str, start: str, body: str) -> Rule:
    return _token(kind, start, f"(?={start})", body)


_DOTTED = rf"(?:\.{_URLSAFE}{{2,}}+)*"

TOKEN_RULES = (
    *(_prefixed(vendor, prefix) for vendor in VENDORS for prefix in vendor.prefixes),
    _shaped("azure_secret", r"[\w~.-]{3}\dQ~", r"[\w~.-]{37,40}+"),
    _shaped("azure_key", f"{_ALNUM}{{52}}JQQJ99", f"{_ALNUM}{{84}}"),
    _shaped("terraform_token", rf"{_ALNUM}{{14}}\.atlasv1\.", rf"\w++\.atlasv1\.{_URLSAFE}{{60,}}+"),
    _shaped("airtable_token", rf"pat{_ALNUM}{{14}}\.", r"\w++\.[a-z0-9]{62,66}+"),
    _shaped("telegram_token", r"\d{8,10}:AA", rf"\d++:{_URLSAFE}{{34,36}}+"),
    _shaped("discord_token", rf"[MNO][TDjz]{_ALNUM}{{22,24}}\.G", rf"\w++\.{_URLSAFE}{{6}}\.{_URLSAFE}{{27,38}}+"),
    _shaped("mailchimp_key", r"[0-9a-f]{32}-us\d", r"\w++-us\d\d?"),
    _shaped("clickup_token", r"pk_\d{7,9}_", r"\w{43,45}+"),
    _shaped("salesforce_token", f"00D{_ALNUM}{{12}}!", r"\w++![\w.]{80,260}+"),
    _shaped(
        "jwt", f"eyJ{_URLSAFE}{{10}}", rf"{_URLSAFE}{{13,{LONGEST_TOKEN}}}+\.{_URLSAFE}*+\.{_URLSAFE}{{8,}}+{_DOTTED}"
    ),
)
