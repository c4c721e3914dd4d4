"""Credentials in URLs, in the Authorization header and in cookies."""

from mmwd.masking.escapes import Span, unescape
from mmwd.masking.judging.values import holds_login, is_chosen, is_generated, is_unlike_a_word
from mmwd.masking.patterns import (
    BASE64,
    EQUALS,
    LONGEST_TOKEN,
    PADDING,
    QUOTE,
    SLASH,
    SPACE,
    WORD_START,
    compiled,
    none_of,
    one_of,
)
from mmwd.masking.rule import Rule

_HOST = r"""(?:[\w.$%{}<>*\[\]-]{1,256}+(?:[\s:/?,;'"`)|\\]|\Z)|/)"""
_URL_PASSWORD = (
    f":{SLASH}{SLASH}{none_of(':/?#`')}{{0,128}}+:"
    rf"(?!\d++[?#,;|)'])(?P<value>{none_of('/`')}{{1,512}}?)@(?={_HOST})"  # Digits there are a port.
)
_GO_DSN_PASSWORD = rf"\w:(?P<value>{none_of(':/`')}{{1,64}})\Z"
_WEBHOOK = (
    rf"hooks\.slack\.com{SLASH}(?:services|workflows|triggers){SLASH}"
    rf"|discord(?:app)?\.com{SLASH}api{SLASH}webhooks{SLASH}|api\.telegram\.org{SLASH}(?:file{SLASH})?bot"
)
_TOKEN = f"(?P<value>(?:[_~|%-]|{BASE64}|[.:](?=[A-Za-z0-9_.-])){{6,{LONGEST_TOKEN}}}+{PADDING})"
_TOKEN_START = r"[A-Za-z0-9_.~|:%+/\\-]"
_ASSIGNED = rf"{QUOTE}?\]?{SPACE}?{one_of(':=,')}{SPACE}?{QUOTE}?"
_AUTHORIZATION = f"(?i:authorization){_ASSIGNED}"
_COOKIE = f"(?i:cookie){_ASSIGNED}|--cookie {QUOTE}?"
_MOST_COOKIES = 64
_COOKIE_CHARACTER = none_of(";,`'")
_COOKIE_PAIR = rf"(?P<name>[\w.$-]{{1,64}}+){EQUALS}(?P<value>{_COOKIE_CHARACTER}{{0,4096}}+)"


def _url_password(line: bytes, start: int) -> list[Span]:
    url = compiled(_URL_PASSWORD).match(line, start)
    return [url.span("value")] if url and is_chosen(unescape(url["value"])) else []


def _go_dsn_password(line: bytes, start: int) -> list[Span]:
    dsn = compiled(_GO_DSN_PASSWORD).search(line, max(0, start - 128), start)
    return [dsn.span("value")] if dsn and is_chosen(unescape(dsn["value"])) else []


def _generated_after(kind: str, prefix: str, value: str = _TOKEN) -> Rule:
    def confirm(line: bytes, start: int) -> list[Span]:
        found = compiled(f"(?:{prefix}){value}").match(line, start)
        return [found.span("value")] if found and is_generated(unescape(found["value"])) else []

    return Rule(kind, f"(?:{prefix}){_TOKEN_START}{{12}}", confirm)


def _authorization(line: bytes, start: int) -> list[Span]:
    header = compiled(f"{WORD_START}{_AUTHORIZATION}(?P<scheme>[A-Za-z-]{{3,16}}+ )?{_TOKEN}(?![(\\[])").match(
        line, start
    )
    if not header:
        return []
    text = unescape(header["value"])
    is_secret = is_generated(text) or (header["scheme"] and (is_unlike_a_word(text) or holds_login(text)))
    return [header.span("value")] if is_secret else []


def _basic(line: bytes, start: int) -> list[Span]:
    found = compiled(f"{WORD_START}Basic {_TOKEN}").match(line, start)
    return [found.span("value")] if found and holds_login(unescape(found["value"])) else []


def _cookies(line: bytes, start: int) -> list[Span]:
    header = compiled(_COOKIE).match(line, start)
    position = header.end() if header else len(line)
    spans = []
    for number in range(_MOST_COOKIES):
        if not (pair := compiled(("; ?" if number else "") + _COOKIE_PAIR).match(line, position)):
            break
        position, text = pair.end(), unescape(pair["value"])
        is_login = compiled("(?i)sess|sid|auth|token").search(pair["name"])
        is_attribute = pair["name"].lower() in (b"domain", b"path", b"expires")
        if not is_attribute and (is_generated(text) or (is_login and is_unlike_a_word(text))):
            spans.append(pair.span("value"))
    return spans


WEB_RULES = (
    Rule("url_password", rf':{SLASH}{SLASH}[^\s/:"]*:@?[^\s/"@]+@', _url_password, longest_trigger=768),
    Rule("url_password", r"@(?:tcp|unix)\(", _go_dsn_password),
    _generated_after("webhook", _WEBHOOK),
    _generated_after("url_signature", f"{one_of('?&')}(?:sig|X-Amz-Signature|X-Goog-Signature){EQUALS}"),
    _generated_after("authorization", "[Bb]earer "),
    Rule("authorization", f"{_AUTHORIZATION}(?:[A-Za-z-]{{3,16}} )?{_TOKEN_START}{{6}}", _authorization),
    Rule("authorization", "Basic [A-Za-z0-9]{12}", _basic),
    Rule("cookie", rf"(?:{_COOKIE})[\w.$-]+{EQUALS}", _cookies),
)
