"""Judge whether a value is a credential, or only stands where one could."""

import binascii
import re

WORD_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"

_REFERENCE = "|".join(
    (
        r"\$\{(?:\{|[ #!]?[\w.]+(?:[}:\[(/%#-]|$| ))|^\$\(|\$\([a-z]+[ )]|\{\{[\w .-]|#\{\w\w"
        r"|%\(\w+\)|\{(?:[a-z_][a-z_.]+\d?|[A-Z_]{3,}|\d?)\}",
        r"^(?:<[^<>]*>|\[[^\[\]]*\]|\{.*\}|%\w+%|__\w+__|@\w+@)$|^<[A-Za-z%_-]+$|^(?:%[sdvqr]\W*)+$",  # Templates
        r"^\\?\$(?:[a-z_]+\d?|[A-Za-z][a-z]+(?:[A-Z][a-z]+)*|[A-Z][A-Z0-9_]*"
        r"|\d|env:\w+|\w+->.*|[a-z_]+[.\[/].*)$",
        r"\*\*\*|\.\.\.|…|•|mmwd-recall",  # Hidden or shortened already
        r"^(?:env|file|vault|arn|secrets?):|://",  # Where it is kept
        r"^(?:~|\.\.?)?/[A-Z]?[a-z_.-]{2,}(?:/|$)|^[A-Z]:\\|\.(?:txt|json|ya?ml|pem|key|env|py|js|ts|md|html)$",
        # Hashes
        r"^\$(?:\d[a-z]?|y|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$|^(?i:sha\d+|md5|pbkdf2\w*|scrypt)[:$-]",
        r"^[\^~<>=v]*\d+\.\d+(?:\.\d[\w.+-]*)?$|^0x[0-9a-fA-F_]{1,19}U?L{0,2}$",  # Versions and constants
        r"^[A-Z]+\d?(?:_[A-Z]+\d*)+$",  # The name of a variable
        r"\[\^?[^\]]*(?:a-z|A-Z|0-9)|\[\^[^\]]+\][*+]|\(\?(?:[:=!]|P?<)|\\[wdsS][*+{]",  # A regular expression
        r"^[a-z]+(?:-[a-z]+)*(?:--|__)[a-z_-]+$",  # A CSS class
        r"&(?:#x?[0-9A-F]+|lt|gt|quot);|</[a-z]+>|\\x[0-9a-f]{2}|\{\w+![rs]",  # Markup and escapes
        r"^[0-9a-f]{4}::|^[a-z]+(?:/[\w.]+)*/\*",  # An address, a pattern for files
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
    r"[*&]?(?i:u?int|bytes|float|utf|base|sha|md|aes|argon|pbkdf|oauth|(?:var)?char|string|str|arg|var|val|param)-?\d+[A-Za-z-]*"
    r"|\d+\+?(?:-\d+)?-[a-z]+"
)
_IDENTIFIER = r"_*[a-z]+\d?(?:_[a-z]+\d?|_\d)+|(?:[a-z]{2,}\d{0,2}[A-Z])+[a-z]{2,}\d?"
_WORD = r"(?i)(?=.{4})(?=.*[aeiouy])(?!.*(?:[^aeiouy]{4}|q[^u]|[jvwxz][^aeiouyhprt]|[^aeiounrb][jqz]))[a-z]+"
# Things in sentences and commands that mix letters and digits, and are not passwords.
_NOT_A_PASSWORD = "|".join(
    (
        r"^[\w.+-]+@(?:[\w-]+\.)+[a-z]{2,}|^[a-z]+@[a-z][a-z0-9-]*(?::.*)?$",  # An address
        r"^[\w-]+(?:\.[\w-]+)*\.[a-z][a-z0-9]{1,7}(?:[:/#].*)?$|^\d+(?:\.\d+){2}",  # A host or a file
        r"^[~.]*/[\w./@-]+$|^[a-z][a-z0-9_.-]+/[\w./@-]+$|^--?[a-z][a-z0-9-]*(?:=|$)",  # A path or a flag
        r"^[a-z][a-z_-]{2,}[=:][\w.:/-]+$|^[A-Z_]{3,}=",  # Another setting
        r"^[a-z0-9]+(?:[_-][a-z]*\d{0,3}[a-z]?)+$|^[A-Z0-9]+(?:[_/-][A-Z0-9]+)+$",  # A host's name or a standard's
        r"^[A-Za-z]+\d-[a-z]{3,}$|[a-z\d](?:Key|Secret|Token)$",  # A term, a type
        r"^[A-Z]{2,}[a-z]?#?\d+[A-Za-z]?$|^[a-z]+\d$|^\d+(?:[a-z]+|[A-Z]+)$|^[0-9a-f]{7,12}$|^\d{4}-\d\d-\d\d",
        r"^(?:[A-Z]?[a-z]++|[A-Z]++\d{0,3}+)++\d?$",  # A name in code
    )
)
_SURELY_A_CALL = r"(?:\[\]|[*&]?[A-Za-z_][\w.]{3,}[(\[<])[^!@#$%^~?]*$"
_OPERATOR = r"&&|\|\||[=!]=.|=>|\.[a-z]{4}|[,{][a-z]\w{3,}:"
_SYMBOLS = frozenset("!@#$%^&*()+=[]{}<>?;~|")
_NAMED_FOR_A_KEY = r"(?=.{0,40}$)[A-Za-z][a-z]{2}[A-Za-z0-9]*(?:Key|Secret|Token|Auth)(?![a-z])[A-Za-z0-9]*"
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def looks_random(value: str) -> bool:
    """Random text changes between lower case, upper case and digits far more often than names do."""
    pieces = re.findall(WORD_PIECE, value)
    changes = len(pieces) - len(re.findall("[A-Za-z0-9]+", value))
    length = sum(map(len, pieces))
    is_unpronounceable = length >= 16 and len(re.findall("(?i)[aeiou]", value)) < length / 4
    return changes >= 3 and length / len(pieces) < (4.5 if is_unpronounceable else 3.2)


def _share_of_words(value: str) -> float:
    pieces = re.findall(WORD_PIECE, value)
    # Random capitals are often pronounceable, so they count only between separators.
    has_separator = "_" in value or "-" in value
    words = (piece for piece in pieces if len(piece) > 3 and (has_separator or not piece.isupper()))
    return sum(len(word) for word in words if re.fullmatch(_WORD, word)) / (sum(map(len, pieces)) or 1)


def reads_as_words(value: str) -> bool:
    """Most of it is pronounceable words, as in `PasswordOAuthFlow`, or it is a constant: `GEMMA_4_26B_IT_MODEL`."""
    if re.fullmatch(r"[A-Z]{3,}\d*(?:_[A-Z0-9]{1,12}){2,}", value) or re.fullmatch(_NAMED_FOR_A_KEY, value):
        return True
    has_rare_letters = len(re.findall("(?i)[jqxz]", value)) > max(2, len(value) / 12)
    return not has_rare_letters and _share_of_words(value) > 0.6


def is_scrambled(value: str) -> bool:
    """Random text with symbols in it, as password managers and Django make."""
    symbols = len(_SYMBOLS.intersection(value))
    pieces = re.findall(WORD_PIECE, value) if symbols and re.fullmatch("[!-~]{10,128}", value) else []
    if len(pieces) < 4 or sum(map(len, pieces)) > 3.5 * len(pieces):
        return False
    changes = len(pieces) - len(re.findall("[A-Za-z0-9]+", value))
    unpaired = sum(value.count(opening) != value.count(closing) for opening, closing in ("()", "[]", "{}"))
    is_unlike_code = changes >= 3 or bool(changes and re.search("[@#%^~]", value))
    is_random = is_unlike_code and changes + symbols + unpaired >= 5
    return is_random and not reads_as_words(value) and not is_stand_in(value)


def _has_random_run(value: str) -> bool:
    runs = re.findall("[A-Za-z0-9]{12,}", value)
    return any((looks_random(run) or _mixes_digits_in(run)) and not reads_as_words(run) for run in runs)


def _mixes_digits_in(run: str) -> bool:
    """Digits among letters, as in hex and base32, unlike `Base64EncodedString`."""
    is_one_case = run.islower() or run.isupper()
    digits = sum(map(str.isdigit, run)) if is_one_case else len(re.findall(r"\d+", run))
    return len(run) >= 16 and digits >= 3


def is_stand_in(value: str) -> bool:
    """A placeholder, a reference to where the secret is kept, or a hash of it."""
    if re.search(_REFERENCE, value) or re.fullmatch(_COMMON_WORDS, value.rstrip("?")):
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


def is_expression(value: str, following: str = "") -> bool:
    """Whether unquoted text is code: a call, a subscript, a literal or a path of names."""
    call = re.match(r"[-!&*@]?[A-Za-z_$][\w.$:>-]*(?=[(\[<])|[(\[{]", value + following)
    if call and (not is_scrambled(value) or re.match(_SURELY_A_CALL, value)):
        return True
    return is_identifier_path(value) or bool(re.search(_OPERATOR, value) and _share_of_words(value) > 0.3)


def holds_login(value: str) -> bool:
    """`user:password` in base64, as in Basic authentication."""
    try:
        login = re.fullmatch(rb"[!-9;-~]+:([ -~]+)", binascii.a2b_base64(value, strict_mode=True))
    except ValueError:
        return False
    return bool(login)


def is_generated(value: str) -> bool:
    """Long and random enough to have been issued by a machine."""
    if not re.fullmatch(r"(?a)(?![a-z_.]+$)[\w+/=.~:|%!@#$^&*-]{12,}", value) or is_stand_in(value):
        return False
    is_random_throughout = len(value) >= 16 and looks_random(value)
    is_random_throughout &= not (is_identifier_path(value) or reads_as_words(value))
    return is_random_throughout or _has_random_run(value) or is_uuid(value)


def is_chosen(value: str) -> bool:
    """Could be a password that a person chose, given that its place says that it is one."""
    return len(value) >= 4 and not is_stand_in(value)


def is_unlike_a_word(value: str) -> bool:
    """Could be a chosen password, and could hardly be a word of prose or a name in code."""
    if len(value) < 6 or " " in value or re.fullmatch("[a-z_.]+", value) or not is_chosen(value):
        return False
    if _has_random_run(value) or is_scrambled(value):
        return True
    if is_identifier_path(value) or re.fullmatch(f"{_TECHNICAL_TERM}|{_IDENTIFIER}", value):
        return False
    is_mixed = re.search(r"[^\W\d_]", value) and re.search(r"\d|\w[!@#$%^&]+\w", value)
    return bool(is_mixed or re.fullmatch(r"\d+|[a-z]+(?:-[a-z]+){3,}", value)) or looks_random(value)


def is_like_a_password(value: str) -> bool:
    """For a place that only hints at a password, where hosts, files and versions stand as well."""
    if not is_unlike_a_word(value) or is_expression(value) or is_uuid(value):
        return False
    if is_scrambled(value) or (value.isalnum() and len(value) >= 14 and _has_random_run(value)):
        return True
    return bool(re.search(r"[^\W\d_]", value)) and not re.search(_NOT_A_PASSWORD, value)


def holds_user_and_password(value: str) -> bool:
    pair = re.fullmatch(r"[A-Za-z][\w.@-]*[:/]([^/:]+)", value)
    return bool(pair and is_like_a_password(pair[1]))
