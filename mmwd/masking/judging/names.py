"""Names that announce a credential, and which values fit under each."""

import re
from typing import NamedTuple

from mmwd.masking.escapes import unescape
from mmwd.masking.judging.values import WORD_PIECE, holds_login, is_chosen, is_generated, is_unlike_a_word, is_uuid

_RUSSIAN_PASSWORD = r"\xd0[\x9f\xbf]\xd0\xb0\xd1\x80\xd0\xbe\xd0\xbb\xd1\x8c"
_VARIANTS = "production|prod|dev|staging|live|test|base|value|old|new"
_VARIANT = f"(?:_?[0-9]|(?i:_(?:{_VARIANTS})))?"
PASSWORD_WORD = f"(?:(?i:pass(?:word|wd|phrase)?|pwd|_pw)|{_RUSSIAN_PASSWORD}){_VARIANT}"
KEY_WORD = f"(?:(?i:secret|token|credentials?|auth|_pat|(?:[ _.-]|api|secret|access)key)|[a-z]Key){_VARIANT}"

_PASSWORD = r"(?:password|passwd|passphrase|pwd|(?:^|_|ssh|db|store|key)pass|_pw|пароль)$"
_KEY = r"(?:secret|token|credentials?|key|(?:^|_)auth|_pat)$"
_SURELY_A_KEY = (
    r"secret|(?:api|access|auth|private|signing|encryption|master|account|license|subscription|admin|app"
    r"|refresh|bot)_?(?:key|token)|client_key"
)
_NOT_SECRET = (
    r"(?:^|_)(?:public|public_key|pub|publishable|site|page|next|starting|continuation|cursor|sync|idempotency"
    r"|cache|partition|sort|row|primary|foreign|object|s_3|gpg|host|ssh|dedupe?|lock|routing|resume|progress"
    r"|cancel|change|update|creation|request)_(?:key|token)$"
    r"|(?:^|_)(?:first|second|next|last|render|proxy|fastcgi|uwsgi|grpc|should|no)_pass$"
    r"|^oldpwd$|^nopasswd$|hashed_password$"
)


class Name(NamedTuple):
    text: str
    words: list[str]
    preceded_by: str
    is_password: bool  # A person may have chosen the value. Otherwise a machine made it.

    @property
    def is_variable(self) -> bool:
        return self.text.isupper()

    @property
    def is_flag(self) -> bool:
        return self.text.startswith("-")

    def fits_anywhere(self, value: str) -> bool:
        """For a place where prose and the names of variables stand too."""
        return is_unlike_a_word(value) if self.is_password else self._fits_key(value)

    def fits_literal(self, value: str) -> bool:
        """For a place where the value cannot be code."""
        if self.is_password:
            is_caption = re.fullmatch(r"[^\W\d_]+[:.!?]?", value) and (value.istitle() or not value.isascii())
            is_sentence = " " in value and not (self.is_variable or self.words[-1] == "passphrase")
            is_phrase = is_sentence and not re.search(r"\w[\d!@#$%^&]\w|[a-z]\d", value)
            return not (is_caption or is_phrase) and value == value.strip() and is_chosen(value)
        may_be_chosen = self._is_surely_a_key() and (self.is_variable or "secret" in self.words)
        if may_be_chosen and len(value) >= 8 and is_unlike_a_word(value):
            return True
        is_variable_secret = self.is_variable and "secret" in self.words and len(value) >= 8
        return (is_variable_secret and value.isalpha() and is_chosen(value)) or self._fits_key(value)

    def _is_surely_a_key(self) -> bool:
        return bool(re.search(_SURELY_A_KEY, "_".join(self.words)))

    def _fits_key(self, value: str) -> bool:
        if self.words[-1] == "auth" and holds_login(value):
            return True
        if not is_generated(value):
            return False
        if self._is_surely_a_key() or (self.is_variable and self.words[-1] == "token"):
            return True
        # Most things called a key are look-up keys: hashes, paths and short ids.
        is_lookup = self.words[-1] == "key" and not self.is_variable
        return not (is_uuid(value) or (is_lookup and re.search(r"^[0-9a-f]+$|[0-9a-f]{32}|^.{0,19}$|[/:.]", value)))


def name_before(line: bytes, end: int) -> Name | None:
    """The name that ends at `end`, if it announces a credential."""
    backwards = unescape(line[max(0, end - 64) : end])[::-1]
    # In prose, the word before "key" belongs to the name.
    found = re.match(r"((?i:yek |nekot )?[\w.-]+)(::|\*{4}|.?)", backwards, re.DOTALL)
    if not found or found[2] in ("/", "::", "****"):  # A path, a type, or a name that is half masked.
        return None
    text = found[1][::-1]
    words = [word.lower() for word in re.findall(rf"{WORD_PIECE}|[^\W\d_]+", text)]
    while len(words) > 1 and re.fullmatch(rf"\d|{_VARIANTS}", words[-1]):
        words.pop()
    joined = "_".join(words)
    is_password = bool(re.search(_PASSWORD, joined))
    if re.search(_NOT_SECRET, joined) or not (is_password or re.search(_KEY, joined)):
        return None
    return Name(text, words, found[2], is_password)
