"""Credentials in URLs, in the Authorization header and in cookies."""

from mmwd.masking.escapes import Span, unescape
from mmwd.masking.judging.values import holds_login, is_chosen, is_generated, is_like_a_password, is_unlike_a_word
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
    f":{SLASH}{SLASH}{none_of(':/?#`[]')}{{0,128}}+:"
    rf"(?!\d++[?#,;|)'/\\])(?P<value>{none_of('`')}{{1,512}}?)@(?={_HOST})"  # Digits there are a port.
)
_URL_USER = rf":{SLASH}{SLASH}(?P<value>[\w.~%-]{{16,512}}+)(?::(?:x-oauth-basic)?)?@"
_KEY_IN_PATH = (
    r"infura\.io/v3/|infura\.io/ws/v3/|alchemy\.com/v2/|alchemyapi\.io/v2/|quiknode\.pro/|hc-ping\.com/"
    r"|exchangerate-api\.com/v6/|/rest/\d+/|/hooks/|/webhooks?/|/with/key/"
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
_COOKIE = f"(?i:cookie){_ASSIGNED}|--cookie {QUOTE}?| -b {QUOTE}"
_MOST_COOKIES = 64
_COOKIE_CHARACTER = none_of(";,`'")
_COOKIE_PAIR = rf"(?P<name>[\w.$-]{{1,64}}+){EQUALS}(?P<value>{_COOKIE_CHARACTER}{{0,4096}}+)"


def _url_password(line: bytes, start: int) -> list[Span]:
    url = compiled(_URL_PASSWORD).match(line, start)
    text = unescape(url["value"]) if url else ""
    # With a slash in it, it may be a port and a path, as in `//host:${port}/@scope`.
    return [url.span("value")] if url and (is_like_a_password(text) if "/" in text else is_chosen(text)) else []


def _url_user(line: bytes, start: int) -> list[Span]:
    url = None if line.endswith(b"ssh", 0, start) else compiled(_URL_USER).match(line, start)
    return [url.span("value")] if url and is_generated(url["value"].decode()) else []


def _go_dsn_password(line: bytes, start: int) -> list[Span]:
    dsn = compiled(_GO_DSN_PASSWORD).search(line, max(0, start - 128), start)
    return [dsn.span("value")] if dsn and is_chosen(unescape(dsn["value"])) else []


def _generated_after(kind: str, prefix: str, value: str = _TOKEN) -> Rule:
    def confirm(line: bytes, start: int) -> list[Span]:
        found = compiled(f"(?:{prefix}){value}").match(line, start)
        return [found.span("value")] if found and is_generated(unescape(found["value"])) else []

    return Rule(kind, prefix, confirm)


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
    Rule("url_password", rf':{SLASH}{SLASH}[^\s/:"]*:@?[^\s"@]+@', _url_password, reach=768),
    Rule("url_password", rf":{SLASH}{SLASH}[\w.~%-]{{16}}[\w.~%:-]*@", _url_user, reach=768),
    Rule("url_password", r"@(?:tcp|unix)\(", _go_dsn_password),
    _generated_after("webhook", _WEBHOOK),
    _generated_after("webhook", _KEY_IN_PATH, r"(?P<value>[\w-]{12,128}+)(?!\.\w)"),
    _generated_after("url_signature", f"{one_of('?&')}(?:sig|[Ss]ignature|X-Amz-Signature|X-Goog-Signature){EQUALS}"),
    _generated_after("secret", f"{one_of('?&')}(?:appid|APPID|code|jwt){EQUALS}"),
    _generated_after("authorization", "[Bb]earer "),
    _generated_after("authorization", " -u ", r"(?P<value>[\w-]{16,256}+):"),  # A key as curl's user.
    Rule("authorization", f"{_AUTHORIZATION}(?:[A-Za-z-]{{3,16}} )?{_TOKEN_START}{{6}}", _authorization),
    Rule("authorization", "Basic [A-Za-z0-9]{12}", _basic),
    Rule("cookie", rf"(?:{_COOKIE})[\w.$-]+{EQUALS}", _cookies, finds_many=True),
)
