"""Values that their name gives away: assignments, config entries, long flags and plain statements."""

import re
from collections.abc import Callable
from enum import Enum, auto

from .escapes import Span, unescape
from .patterns import EQUALS, LINE_BREAK, QUOTE, SPACE, compiled, one_of
from .reading import Value, read_value
from .rule import Rule
from .values import is_chosen, is_generated, is_identifier_path, is_unlike_a_word, is_uuid

_RUSSIAN_PASSWORD = r"\xd0[\x9f\xbf]\xd0\xb0\xd1\x80\xd0\xbe\xd0\xbb\xd1\x8c"
_SUFFIX = r"(?:_?[0-9]|(?i:_(?:prod|production|dev|staging|live|test|base|value|old|new)))?"
_PASSWORD_WORDS = f"(?:(?i:password|passwd|passphrase|pwd|[_.-]pass|_pw)|PASS|{_RUSSIAN_PASSWORD}){_SUFFIX}"
_KEY_WORDS = f"(?:(?i:secret|token|credentials?|auth|[_.-]key|apikey|secretkey|accesskey)|[a-z]Key){_SUFFIX}"
_WORDS = f"(?:{_PASSWORD_WORDS}|{_KEY_WORDS}| key)"

_SIGN = f"(?::{EQUALS}?|{EQUALS}{one_of('>')}?)"
_ASSIGNED = rf"(?P<closed>{QUOTE}?\]?)(?P<sign>(?:: ?&?[A-Za-z]{{3,9}} (?={EQUALS}))?{SPACE}{{0,32}}+{_SIGN}{SPACE}{{0,32}}+)"
_STATED = " (?:is|was):? "
_PAIRED = (
    rf"{QUOTE}, ?(?={QUOTE})|\((?={QUOTE})"
    rf"|{QUOTE}?,?(?:{LINE_BREAK})?{SPACE}{{0,32}}+{QUOTE}?[Vv]alue{QUOTE}?{_SIGN} ?"
)

# Triggers match more loosely than the patterns that confirm them, which keeps their automata small.
_LOOSE_SIGN = r"""(?:\\+u002[27]|[\\"'`\]])*(?:: ?&?[A-Za-z]+ )?(?:[ \t]|\\+t)*(?:[:=]|\\+u003[dD])[=>]?(?:[ \t]|\\+t)*"""
_LOOSE_QUOTE = r"""[bru@]?(?:\\*["'`]|\\+u002[27])"""
_KEY_START = r"[\w+/=.~:|%!@#$^&*\\-]"

_NOT_SECRET = (
    r"(?:public|pub|publishable|site|page|next|continuation|cursor|sync|idempotency|cache|partition|sort|row"
    r"|primary|foreign|object|s3|gpg|host|dedupe?|lock|routing|resume|progress|cancel|hashed|first|bypass)_?"
    r"(?:key|token|pass|password)$|^(?:old)?pwd$|(?:by|com|sur|tres|render_?|proxy_|first_|second_)pass$"
)
_SURELY_A_KEY = (
    r"secret|(?:api|access|auth|private|signing|encryption|master|account|license|subscription|admin|app)_?"
    r"(?:key|token)"
)


class _Sense(Enum):
    PASSWORD = auto()  # A person may have chosen it.
    KEY = auto()  # A machine made it, and it may look like a hash or a UUID.
    PERHAPS_KEY = auto()


def _name(line: bytes, start: int, end: int) -> str:
    """The whole name that ends in the keyword at `start`."""
    before = unescape(line[max(0, start - 48) : end])
    word = re.match(r"(?:yek |[\w.-])*", before[::-1])
    return word[0][::-1] if word else ""


def _sense(name: str) -> _Sense | None:
    words = re.sub(r"[ .-]", "_", name.lower())
    if re.search(_NOT_SECRET, words) and name not in ("Pwd", "pwd"):
        return None
    if re.search(r"pass|pw|пароль", words[-22:]) and not re.search("(?:key|token|secret)$", words):
        return _Sense.PASSWORD
    return _Sense.KEY if re.search(_SURELY_A_KEY, words) else _Sense.PERHAPS_KEY


def _is_key(name: str, sense: _Sense, text: str) -> bool:
    if not is_generated(text):
        return False
    if sense is not _Sense.PERHAPS_KEY:
        return True
    if name.isupper():
        return name.endswith("TOKEN") or not is_uuid(text)
    is_plain_key = name.lower().endswith("key")
    return not is_uuid(text) and not (is_plain_key and re.search("^[0-9a-f]+$|[/:.]", text))


def _is_strong(name: str, sense: _Sense, value: Value) -> bool:
    """For a place where ordinary words and names stand too."""
    if sense is _Sense.PASSWORD:
        return " " not in value.text and is_unlike_a_word(value.text)
    return _is_key(name, sense, value.text)


def _is_literal(name: str, sense: _Sense, value: Value) -> bool:
    """For a place where the value cannot be code."""
    text = value.text
    if sense is _Sense.PASSWORD:
        is_caption = re.fullmatch(r"[^\W\d_]+[:.!?]?", text) and (text.istitle() or not text.isascii())
        is_sentence = " " in text and not (name.isupper() or name.lower().endswith("phrase"))
        is_constant = re.fullmatch("[A-Z]+(?:_[A-Z0-9]+)+", text)
        return not (is_caption or is_sentence or is_constant) and is_chosen(text) and text.strip() == text
    is_chosen_secret = sense is _Sense.KEY and len(text) >= 8 and " " not in text and is_unlike_a_word(text)
    return (is_chosen_secret and (name.isupper() or "secret" in name.lower())) or _is_key(name, sense, text)


def _trimmed(line: bytes, value: Value, punctuation: bytes) -> Value:
    """Without what the sentence or the code around a bare value has put at its end."""
    if value.is_quoted:
        return value
    start, end = value.span
    raw = line[start:end].rstrip(punctuation)
    return Value((start, start + len(raw)), unescape(raw), is_quoted=False)


def _assigned(line: bytes, start: int) -> list[Span]:
    label = compiled(f"(?P<word>{_WORDS}){_ASSIGNED}").match(line, start)
    if not label or not (sense := _sense(name := _name(line, start, label.end("word")))):
        return []
    before = unescape(line[max(0, start - 56) : label.end("word")]).removesuffix(name)[-1:]
    sign = unescape(label["sign"])
    is_field = sign == "=" and before in ("?", "&", ";")
    is_setting = sign == "=" and (name.isupper() or name.startswith("-")) and before not in ("(", ",")
    ends_at = "&;" if is_field else "" if sense is _Sense.PASSWORD else "&;,()<>[]{}"
    value = read_value(line, label.end(), ends_at=ends_at)
    if not value:
        return []
    if value.is_quoted:
        return [value.span] if _is_literal(name, sense, value) else []
    if label["closed"].endswith((b'"', b"]")) or line[value.span[1] : value.span[1] + 1] in (b"(", b"["):
        return []  # A JSON number, which cannot hold a mask, or an expression.
    whole, value = value, _trimmed(line, value, b",;.)]}")
    if re.match(r"[\w.$:>-]*[(\[<]|[(\[{=]", value.text) and not (is_setting and "(" not in value.text):
        return []
    is_yaml_variable = sign == ": " and name.isupper() and whole == value and value.text.islower()
    if (is_field or is_setting or is_yaml_variable) and not is_identifier_path(value.text):
        return [value.span] if _is_literal(name, sense, value) else []
    return [value.span] if _is_strong(name, sense, value) else []


def _labelled(
    link: str, judge: Callable[[str, _Sense, Value], bool], *, name_is: str = "", ends_at: str = ""
) -> Callable[[bytes, int], list[Span]]:
    """Confirms a keyword, then `link`, then a value."""

    def confirm(line: bytes, start: int) -> list[Span]:
        label = compiled(f"(?P<word>{_WORDS})(?:{link})").match(line, start)
        if not label or not (sense := _sense(name := _name(line, start, label.end("word")))):
            return []
        value = read_value(line, label.end(), ends_at=ends_at) if re.match(name_is, name) else None
        value = value and _trimmed(line, value, b",;.)]}")
        return [value.span] if value and judge(name, sense, value) else []

    return confirm


def _rules(kind: str, words: str, value_start: str) -> tuple[Rule, ...]:
    value = f"(?:{_LOOSE_QUOTE})?{value_start}"
    return (
        Rule(kind, f"{words}{_LOOSE_SIGN}{value}", _assigned),
        Rule(kind, f"{words}{_STATED}{value}", _labelled(_STATED, _is_strong)),
        Rule(
            kind,
            f"{words} {value}",
            _labelled(" (?!-)", _is_strong, name_is="--|aws_|.*_authToken|.*_(?:PASSWORD|TOKEN|KEY|SECRET)$"),
        ),
        Rule(
            kind,
            f"{words}{one_of('>')}{value_start}",
            _labelled(rf"{one_of('>')}(?=[^<\r\n]{{1,256}}?{one_of('<')}\\*/)", _is_literal, ends_at="<"),
        ),
        Rule(
            kind,
            rf"{words}(?:{QUOTE}, ?|\(){_LOOSE_QUOTE}{value_start}|{words}[\\\"', \t\rnt0-9]+[Vv]alue[\\\":=]",
            _labelled(_PAIRED, _is_strong),
        ),
    )


LABEL_RULES = (
    *_rules("password", _PASSWORD_WORDS, r"""[^\s"'`]{4}"""),
    *_rules("secret", f"(?:{_KEY_WORDS}| key)", f"{_KEY_START}{{8}}"),
)
