"""Names that announce a credential, and which values fit under each."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mmwd.masking.escapes import unescape
from mmwd.masking.patterns import compiled, russian

from .values import (
    WORD_PIECE,
    holds_login,
    holds_user_and_password,
    is_chosen,
    is_generated,
    is_like_a_password,
    is_scrambled,
    is_unlike_a_word,
    is_uuid,
    looks_random,
    reads_as_words,
)

# For triggers: the part of a name that gives it away.
PASSWORD_WORD = "passw|passphrase|passcode|parol"
SHORT_WORD = r"pass|pwd|psk| pw|_pw|\.pw|-pw|bindpw|rootpw"
SECRET_WORD = "secret|pepper"
COMMON_WORD = "key|token|auth|_pat|salt|creds|credentials?|bearer|hmac"
RUSSIAN_PASSWORD = russian("парол", "ПАРОЛ", "пасс")
RUSSIAN_KEY = russian("токен", "ключ", "секрет", "апикей")
TELLING_WORD = "|".join((PASSWORD_WORD, SHORT_WORD, SECRET_WORD, COMMON_WORD, RUSSIAN_PASSWORD, RUSSIAN_KEY))

# In prose, the word before "key" belongs to the name.
_NAME_BACKWARDS = re.compile(r"((?i:yek |nekot |чюлк )?[\w.-]+)(::|\*{4}|.?)", re.DOTALL)
_REST_OF_NAME = r"[ .-]?(?:\w|[.-](?=[A-Za-z0-9])|[\xd0\xd1].|\\++u04..){1,64}+"
_PASSWORD = (
    r"\w*(?:password|passwd?|passphrase|passcode|pwd)|psk|parol|парол(?:ь|я|ем|ю|и|ьн\w+)|пасс|(?:bind|root)?pw"
    r"|(?:ssh|db|store|key|user|admin|root|mail|smtp|ftp|sql|mysql|pg|wifi|proxy|my)?pass"
)
_KEY = (
    r"\w*(?:secret|token)|credentials?|creds|bearer|hmac|апикей|(?!mon|hot|tur|don|hoc)\w*key|auth|pat|salt|pepper"
    r"|(?:токен|ключ|ключик|секрет)(?:а|у|ом|е|и|ы|ка)?"
)
_SURELY_A_KEY = (
    r"secret|(?:api|access|auth|private|priv|signing|encryption|master|account|license|subscription|admin|app"
    r"|refresh|bot|bearer|session|personal|service|server|deploy|unseal|recovery|shared|jwt|hmac|aes)_?(?:key|token)"
    r"|client_key|токен|секрет|api_ключ|апикей"
)
_NOT_SECRET = (
    r"(?:^|_)(?:public|public_key|pub|publishable|site|page|next|starting|continuation|cursor|sync|idempotency"
    r"|cache|partition|sort|row|primary|foreign|object|s_3|gpg|host|ssh|dedupe?|lock|routing|resume|progress"
    r"|cancel|change|update|creation|request|storage|index|hash|lookup|unique|item|node|file|project|kms"
    r"|socket|resource|pagination|marker|client_request|публичный|открытый)_?(?:key|token|ключ)$"
    r"|(?:^|_)(?:first|second|next|last|render|proxy|fastcgi|uwsgi|grpc|should|no)_pass$"
    r"|^oldpwd$|^nopasswd$|(?:hashed|encrypted)_password$"
)
# After the telling word, these name another copy of the credential.
_VARIANT = r"\d+|v|production|prod|dev|staging|live|test|base|value|old|new|string|str|hex|b|txt|plain|raw"
_ARTICLE = "the|an?|this|that|each|of|for|from|with|by|to|in|as|is|and|or"
# These name something about it.
_ABOUT = (
    r"(?:id|uuid|arn|ref|name|file|path|dir|url|uri|endpoint|host|type|kind|len|length|size|count|hash|digest|sha"
    r"|md|fingerprint|thumbprint|checksum|field|param|header|prefix|suffix|env|var|version|alg|algorithm|method"
    r"|label|text|message|msg|error|hint|prompt|regex|re|pattern|format|chars|alphabet|policy|expiry|expires|ttl|at"
    r"|time|timeout|class|selector|alias|address|user|username|pub|public|code|map|pair|vault|ring|store)s?"
)


class Name(NamedTuple):
    text: str
    preceded_by: str
    end: int
    words: list[str]  # Up to the one that tells.
    is_password: bool  # A person may have chosen the value. Otherwise a machine made it.
    has_suffix: bool  # As in `DB_PASSWORD_READONLY`, or in `passwordStrength`, so the value must be convincing.

    @property
    def is_variable(self) -> bool:
        return self.text.isupper()

    @property
    def is_flag(self) -> bool:
        return self.text.startswith("-")

    @property
    def is_surely_a_key(self) -> bool:
        return bool(re.search(_SURELY_A_KEY, "_".join(self.words)))

    def fits_anywhere(self, value: str) -> bool:
        """For a place where prose and the names of variables stand too."""
        if self.is_password:
            return is_like_a_password(value) if self.has_suffix else is_unlike_a_word(value)
        return self._fits_key(value)

    def fits_literal(self, value: str) -> bool:
        """For a place where the value cannot be code."""
        if self.has_suffix:
            return self.fits_anywhere(value)
        if self.is_password:
            is_caption = re.fullmatch(r"[^\W\d_]+[:.!?]?", value) and (value.istitle() or not value.isascii())
            is_sentence = " " in value and not (self.is_variable or self.words[-1] == "passphrase")
            is_phrase = is_sentence and not re.search(r"\w[\d!@#$%^&]\w|[a-z]\d", value)
            return not (is_caption or is_phrase) and value == value.strip() and is_chosen(value)
        may_be_chosen = self.is_surely_a_key and (self.is_variable or self.words[-1].endswith("secret"))
        if may_be_chosen and len(value) >= 8 and is_unlike_a_word(value):
            return True
        is_variable_secret = self.is_variable and "secret" in self.words and len(value) >= 8
        if is_variable_secret and value.isalpha() and is_chosen(value):
            return True
        return self._fits_key(value) or (self.is_surely_a_key and is_like_a_password(value))

    def _fits_key(self, value: str) -> bool:
        is_login = self.words[-1] in ("auth", "creds", "credentials") and not self.has_suffix
        if is_login and (holds_login(value) or holds_user_and_password(value)):
            return True
        is_bare = self.words in (["key"], ["ключ"]) and not self.is_variable
        if not (is_generated(value) or (not is_bare and is_scrambled(value))):
            return False
        if self.is_surely_a_key or (self.words[-1] == "token" and self.is_variable):
            return True
        if self.is_variable or self.words[-1] not in ("key", "ключ"):
            return self.is_variable if is_uuid(value) else True
        # Most things called a key are look-up keys: hashes, paths and short ids.
        lookup = r"[/:.](?!.*=$)|.[_-][0-9a-f]{32}" + ("|^[0-9a-f]+$" if is_bare else "")
        return len(value) >= 20 and not is_uuid(value) and not re.search(lookup, value)


def name_at(line: bytes, position: int) -> Name | None:
    """The name that goes on at `position`, if it announces a credential."""
    rest = compiled(_REST_OF_NAME).match(line, position)
    if not rest:
        return None
    earliest = max(0, position - 96)
    earliest = max(earliest, line.rfind(b"\\n", earliest, position), line.rfind(b'"', earliest, position))
    backwards = unescape(line[earliest : rest.end()])[::-1]
    found = _NAME_BACKWARDS.match(backwards)
    if not found or found[2] in ("::", "****"):  # A type, or a name that is half masked.
        return None
    text = found[1][::-1]
    parsed = _parse(text)
    return Name(text, found[2], rest.end(), *parsed) if parsed else None


def names_in(line: bytes, start: int, end: int) -> Iterator[Name]:
    words = compiled(TELLING_WORD).finditer(line[start:end].lower())
    return filter(None, (name_at(line, start + word.start()) for word in words))


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[list[str], bool, bool] | None:
    if len(text) >= 20 and text.isalnum() and looks_random(text) and not reads_as_words(text):
        return None  # A piece of base64.
    words = [word.lower() for word in re.findall(rf"{WORD_PIECE}|[^\W\d_]+", text)]
    words = ["key" if word == "keys" and text.isupper() else word for word in words]
    suffix: list[str] = []
    while words and not re.fullmatch(f"{_PASSWORD}|{_KEY}", words[-1]):
        suffix.append(words.pop())
    if not words or re.search(_NOT_SECRET, "_".join(words)):
        return None
    is_vault_secret = words[-1:] + suffix == ["secret", "id"]  # Vault's AppRole calls its password so.
    if not is_vault_secret and any(re.fullmatch(_ABOUT, word) for word in suffix):
        return None
    has_suffix = not all(re.fullmatch(_VARIANT, word) for word in suffix)
    is_ambiguous = words[-1] in ("auth", "pat", "pass", "pw", "key") and (len(words) == 1 or not text.isupper())
    if has_suffix and is_ambiguous and not re.search(_SURELY_A_KEY, "_".join(words)):
        return None
    if re.fullmatch(_ARTICLE, words[0]) and " " in text:
        words.pop(0)
    return words, bool(re.fullmatch(_PASSWORD, words[-1])), has_suffix
