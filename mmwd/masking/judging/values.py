"""Judge whether a value is a credential, or only stands where one could."""

import binascii
import re

WORD_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"

_REFERENCE = "|".join(
    (
        r"\$\{\{?[\w #!]|^\$\(|\$\([a-z]+[ )]|\{\{|#\{\w+|%\(\w+\)|\{(?:[a-z_][a-z_.]+\d?|[A-Z_]{3,}|\d?)\}",
        r"^(?:<.*>|\[.*\]|\{.*\}|%\w+%|__\w+__|@\w+@)$|^<[A-Za-z%_-]+$|^(?:%[sdvqr]\W*)+$",  # Templates
        r"^\\?\$(?:[a-z_]+\d?|[A-Za-z][a-z]+(?:[A-Z][a-z]+)*|[A-Z][A-Z0-9_]*"
        r"|\d|env:\w+|\w+->.*|[a-z_]+[.\[/].*)$",
        r"\*\*\*|\.\.\.|…|•",  # Hidden or shortened already
        r"^(?:env|file|vault|arn|secrets?):|^\w[\w+]*://",  # Where it is kept
        r"^(?:~|\.\.?)?/[A-Z]?[a-z_.-]{2,}(?:/|$)|^[A-Z]:\\|\.(?:txt|json|ya?ml|pem|key|env|py|js|ts|md|html)$",
        # Hashes
        r"^\$(?:\d[a-z]?|y|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$|^(?i:sha\d+|md5|pbkdf2\w*|scrypt)[:$-]",
        r"^[\^~<>=v]*\d+\.\d+(?:\.\d[\w.+-]*)?$|^0x[0-9a-fA-F]{1,16}U?L{0,2}$",  # Versions and constants
        r"^[A-Z]+\d?(?:_[A-Z]+\d*)+$",  # The name of a variable
        r"(?:Private|Public|Signing)Key",  # The name of a type
        r"EXAMPLE|example$|[xX]{6}|^(.)\1+$|^[\W_]+$",
    )
)
_PLACEHOLDER = (
    r"(?i)(?<![a-z])(?:sample|dummy|fake|redacted|masked|hidden|insert|replace|todo|here|xxx+)(?![a-z0-9])"
    r"|example|placeholder|change[-_ ]?(?:me|this|it)|(?<![a-z0-9])your"
)
_CREDENTIAL_WORD = r"(?i:pass(?:word|wd|phrase)?|pwd?|secret|token|key|credentials?)"
_COMMON_WORDS = (
    "(?i)admin|anonymous|array|bearer|blah|blank|bool|boolean|buffer|bytes|char|default|disabled|empty|enabled"
    "|error|fail|false|foobar|guest|include|incorrect|inherit|input|integer|invalid|mandatory|missing|mysql|name"
    "|never|none|null|number|object|omit|optional|postgres|prompt|rabbitmq|read|redis|required|root|something"
    "|string|test|testing|text|true|undefined|unknown|unset|user|username|value|varchar|whatever|write|wrong"
)
_TECHNICAL_TERM = (
    r"(?i:u?int|bytes|float|utf|base|sha|md|aes|argon|pbkdf|oauth|char|string|str|arg|var|val|param)-?\d+[A-Za-z-]*"
    r"|\d+\+?(?:-\d+)?-[a-z]+"
)
_IDENTIFIER = r"_*[a-z]+\d?(?:_[a-z]+\d?|_\d)+|(?:[a-z]{2,}\d{0,2}[A-Z])+[a-z]{2,}\d?"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def looks_random(value: str) -> bool:
    """Random text changes between lower case, upper case and digits far more often than names do."""
    pieces = re.findall(WORD_PIECE, value)
    changes = len(pieces) - len(re.findall("[A-Za-z0-9]+", value))
    length = sum(map(len, pieces))
    is_unpronounceable = length >= 16 and len(re.findall("(?i)[aeiou]", value)) < length / 4
    return changes >= 3 and length / len(pieces) < (4.5 if is_unpronounceable else 3.2)


def _has_random_run(value: str) -> bool:
    return any(looks_random(run) or _mixes_digits_in(run) for run in re.findall("[A-Za-z0-9]{12,}", value))


def _mixes_digits_in(run: str) -> bool:
    """Digits among letters, as in hex and base32, unlike `Base64EncodedString`."""
    is_one_case = run.islower() or run.isupper()
    digits = sum(map(str.isdigit, run)) if is_one_case else len(re.findall(r"\d+", run))
    return len(run) >= 16 and digits >= 3


def is_stand_in(value: str) -> bool:
    """A placeholder, a reference to where the secret is kept, or a hash of it."""
    if re.search(_REFERENCE, value) or re.fullmatch(_COMMON_WORDS, value):
        return True
    return bool(re.search(_PLACEHOLDER, value) or _names_a_credential(value)) and not _has_random_run(value)


def _names_a_credential(value: str) -> bool:
    """Such as `db_password`, `newPassword2` or `mysecret`."""
    if re.fullmatch(rf"(?i:my|old|new|test|user|db)?{_CREDENTIAL_WORD}\d?", value):
        return True
    pieces = re.findall(WORD_PIECE, value) if re.fullmatch(r"[@#]?[A-Za-z_.:/-]+\d?", value) else []
    return any(re.fullmatch(_CREDENTIAL_WORD, piece) for piece in pieces)


def is_uuid(value: str) -> bool:
    return bool(re.fullmatch(_UUID, value))


def is_identifier_path(value: str) -> bool:
    """Such as `settings.db2.password`."""
    head = r"(?:[a-z_$@][a-z_]*(?:\d{1,3}[a-z_]+)?|[A-Z][a-z]{2}[A-Za-z]*)\d{0,3}"
    path = head + r"(?:(?:\??\.|->|::)[A-Za-z_]\w*+)+!?"
    return bool(re.fullmatch(path, value)) and not _has_random_run(value)


def holds_login(value: str) -> bool:
    """`user:password` in base64, as in Basic authentication."""
    try:
        login = re.fullmatch(rb"[!-9;-~]+:([ -~]+)", binascii.a2b_base64(value, strict_mode=True))
    except ValueError:
        return False
    return bool(login)


def is_generated(value: str) -> bool:
    """Long and random enough to have been issued by a machine."""
    if len(value) < 12 or not re.fullmatch(r"[\w+/=.~:|%!@#$^&*-]+", value, re.ASCII) or is_stand_in(value):
        return False
    is_random_throughout = len(value) >= 16 and looks_random(value) and not is_identifier_path(value)
    return is_random_throughout or _has_random_run(value) or is_uuid(value)


def is_chosen(value: str) -> bool:
    """Could be a password that a person chose, given that its place says that it is one."""
    return len(value) >= 4 and not is_stand_in(value)


def is_unlike_a_word(value: str) -> bool:
    """Could be a chosen password, and could hardly be a word of prose or a name in code."""
    if len(value) < 6 or " " in value or not is_chosen(value):
        return False
    if _has_random_run(value):
        return True
    if is_identifier_path(value) or re.fullmatch(f"{_TECHNICAL_TERM}|{_IDENTIFIER}", value):
        return False
    is_mixed = re.search(r"[^\W\d_]", value) and re.search(r"\d|\w[!@#$%^&]+\w", value)
    return bool(is_mixed or re.fullmatch(r"\d+|[a-z]+(?:-[a-z]+){3,}", value)) or looks_random(value)
