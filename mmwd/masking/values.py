"""Judge whether a value is a credential, or only stands where one could."""

import re

_REFERENCE = (
    r"\$[{(]|\{\{|#\{|%\(|\{[\w.\[\]'\"()]*\}|<[\w .|-]+>|\*\*\*|\.\.\.|…|•|^\$[A-Za-z_][A-Za-z_]*\d?$"
    r"|^\$(?:[A-Z][A-Z0-9_]*|\d|env:\w+|\w+->.*|[a-z_]+[.\[/].*)$|^%\w+%$|^%[sdvqr]$|^<|^\[.*\]$|^\{|^__\w+__$"
    r"|^(?:env|file|vault|op|arn|ref\+\w+|secrets?):|^(?:~|\.\.?)?/[a-z_.-]+(?:/|$)|^[A-Z]:\\|://"
    r"|\.(?:txt|json|ya?ml|pem|key|env|py|js|ts|md|html)$"
)
_HASH = r"^\$(?:\d[a-z]?|y|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$|^(?:sha\d+|md5|pbkdf2\w*|scrypt)[:$-]"
_STAND_IN = (
    r"(?i)(?<![a-z])(?:your|example|sample|dummy|fake|placeholder|redacted|masked|hidden|insert|replace|todo"
    r"|here)(?![a-z0-9])|example|change[-_ ]?(?:me|this|it)|^your|x{5}|^(.)\1+$"
)
_CREDENTIAL_WORD = r"(?i:pass(?:word|wd|phrase)?|pwd?|secret|token|key|credentials?)"
_COMMON_WORDS = frozenset(
    """
    admin anonymous any array bearer blank bool boolean buffer bytes char default disabled empty enabled
    error false foobar guest include inherit input int integer invalid mandatory missing mysql name never new
    nil none null number object omit optional postgres prompt rabbitmq read redis required root same-origin
    str string test testing text true undefined unknown unset user username value varchar write wrong
    """.split()  # noqa: SIM905
)
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def is_stand_in(value: str) -> bool:
    """A placeholder, a reference to where the secret is kept, or a hash of it."""
    return bool(
        value.lower() in _COMMON_WORDS
        or re.search(_REFERENCE, value)
        or re.search(_HASH, value)
        or re.search(_STAND_IN, value)
        or _names_a_credential(value)
    )


def _names_a_credential(value: str) -> bool:
    """Such as `db_password`, `newPassword2`, `API_KEY` or `mysecret`."""
    return bool(
        re.fullmatch(rf"(?i:my|old|new|test|user|db)?{_CREDENTIAL_WORD}\d?", value)
        or (
            re.fullmatch(r"[A-Za-z_.:@#-]+\d?", value)
            and not looks_random(value)
            and any(re.fullmatch(_CREDENTIAL_WORD, piece) for piece in re.findall(_PIECE, value))
        )
    )


def looks_random(value: str) -> bool:
    """Random text changes between lower case, upper case and digits far more often than names do."""
    pieces = re.findall(_PIECE, value)
    changes = len(pieces) - len(re.findall("[A-Za-z0-9]+", value))
    return changes >= 3 and sum(map(len, pieces)) < 3.2 * len(pieces)


def is_uuid(value: str) -> bool:
    return bool(re.fullmatch(_UUID, value))


def is_generated(value: str) -> bool:
    """Long and random enough to have been issued by a machine."""
    if len(value) < 12 or not re.fullmatch(r"[\w+/=.~:|%!@#$^&*-]+", value, re.ASCII) or is_stand_in(value):
        return False
    runs = re.findall("[A-Za-z0-9]{12,}", value)
    if any(looks_random(run) or _mixes_digits_in(run) for run in runs):
        return True
    return is_uuid(value) or (len(value) >= 16 and looks_random(value) and not is_identifier_path(value))


def _mixes_digits_in(run: str) -> bool:
    """Digits among letters of one case, as in hex and base32, unlike `Base64Encoder`."""
    one_case = run.islower() or run.isupper()
    return len(run) >= 16 and one_case and sum(map(str.isdigit, run)) >= 3


def is_identifier_path(value: str) -> bool:
    """Such as `settings.db2.password`."""
    return bool(re.fullmatch(r"[a-z_$@][a-z_]*\d{0,3}(?:(?:\??\.|->|::)[A-Za-z_]\w*)+!?", value))


def is_chosen(value: str) -> bool:
    """Could be a password that a person chose, given that its place says that it is one."""
    return len(value) >= 4 and not is_stand_in(value)


def is_unlike_a_word(value: str) -> bool:
    """Could be a chosen password, and could hardly be a word of prose or a name in code."""
    if len(value) < 6 or not is_chosen(value) or is_identifier_path(value):
        return False
    if re.fullmatch(
        r"(?i:u?int|bytes|float|utf|base|sha|md|char|str|arg|var|val|param)-?\d+[A-Za-z]*", value
    ):
        return False
    if re.fullmatch(r"[a-z]+\d?(?:_[a-z]+\d?|_\d)+|(?:[a-z]{2,}\d{0,2}[A-Z])+[a-z]+\d?", value):
        return False
    has_letter = re.search(r"[^\W\d_]", value)
    return bool(has_letter and re.search(r"\d|\w[!@#$%^&]+\w", value)) or looks_random(value)
