"""Secrets in sentences, in English and Russian: a few words after their name, before it, or on the next line."""

import re
from itertools import islice

from mmwd.masking.escapes import Span, boundary_before, unescape
from mmwd.masking.judging.names import Name
from mmwd.masking.judging.reading import line_end, words_in
from mmwd.masking.judging.values import is_expression, is_generated, is_like_a_password, is_scrambled, looks_random
from mmwd.masking.patterns import (
    LINE_BREAK,
    NEWLINE,
    QUOTE,
    SPACE,
    STRING_END,
    UNUSUAL_WORD,
    compiled,
    in_any_case,
    none_of,
    russian,
    spelled,
)
from mmwd.masking.rule import Rule

_MOST_WORDS, _MOST_WORDS_IN_A_LABEL = 12, 8
_REACH = 640  # That many Russian words, escaped.
_PLAIN_WORD = r"[(\[«“*_]*(?!.*---)[\w@%.'’/+-]*[)\]}»”*_.,:;!?]*|[—–→=|│-]{1,2}>?|<-+"
_LINK = r"(?i)is|was|be|to|it|now|s|это|на|теперь|такой|будет|был|стал|вот|.*:\**|[—–→=|│-]+>?"
# What follows these is the owner of a secret, or an id.
_BEFORE_OTHERS = (
    r"(?i)--[a-z].*|for|of|on|in|at|as|by|from|via|see|user|username|login|account|host|server|database|db|bucket|branch"
    r"|commit|sha\d*|hash|digest|id|uuid|fingerprint|checksum|session|request|trace|container|pod|version|file|named"
    r"|от|для|к|у|в|из|логин\w*|юзер\w*|пользовател\w+|сервер\w*|коммит\w*|х[еэ]ш\w*|файл\w*"
)
_WORD_CHARACTER = none_of("'`")
# A word that is alone on its line, perhaps in a block of code, and is not another setting.
_NEXT_LINE = (
    rf"(?:{SPACE}{{0,8}}+{LINE_BREAK}(?:{QUOTE}{{3}}[a-z]{{0,12}})?){{1,4}}+{SPACE}{{0,40}}+(?:(?:\w++ )?[Vv]alue: )?"
    rf"{QUOTE}?(?![A-Za-z_.]{{3,}}+[=:(\[])(?P<word>{_WORD_CHARACTER}{{6,512}}+)(?<![,;:{{])"
    rf"(?:{QUOTE}?? *+(?:{NEWLINE}|{STRING_END}|\Z))"
)
_AFTER_A_NOUN = r"(?! +=.)[\s:,?*`'})]|\.(?!\w)|\\++[nrtu]|\xe2|\\*+\"(?:\s|\\++[rn])"
_INTRODUCED = (
    rf" (?:is|was|as|for|[#-]|<-|//|(?i:{spelled('—', '–', 'это', 'как')})) (?:[A-Za-z \x80-\xff-]|\\++u04..)*+\Z"
)
_NAMED_AFTER = r"(?i)[\"'`),;]* +(?:is|was|as|for|[—–-]|<-+|#|//|это|как)(?: ?[^\W\d_]+){0,4}?[ -]?$"
_OTHER_IDS = r"^(?:toolu|call|msg|req|ses|prt)_|^(?:SHA256:|GHSA-)|^\W?/(?!.*=$)|\.[a-z]{2,4}$"
# All but a few sentences fail this at once, which spares reading them word by word.
_HOLDS_A_CANDIDATE = (
    r"[A-Za-z_!@#$%^&][0-9]|[0-9][A-Za-z]|[A-Za-z][!@#$%^&*][A-Za-z]|[a-z][A-Z]{2}|[A-Z][a-z][A-Z]|-[a-z]++-[a-z]++-"
)
_LOGIN = "creds|credentials|login|log in|sign in"
_RUSSIAN_LOGIN = russian("логин", "кред", "доступ", "учетк", "учётк", "заходи", "зайди")


def _is_a_noun(name: Name, line: bytes) -> bool:
    is_verb = name.words == ["pass"] and not compiled(r" is | for | [A-Z]| [a-z]++\d\d").match(line, name.end)
    return not (is_verb or name.has_suffix)


def _is_candidate(name: Name, word: str, *, is_linked: bool) -> bool:
    if name.is_password:
        if len(word) < 6 or (word.isalpha() and len(word) < 16):
            return False
        is_phrase = (is_linked or not name.text.isascii()) and re.fullmatch(r"[a-z]{3,}(?:-[a-z]{3,}){3,}", word)
        is_convincing = is_linked or looks_random(word) or re.search(r"[A-Z].*[a-z]|[!@#$%^&*]|[a-z]{4}\d\d", word)
        return bool(is_phrase or (is_convincing and is_like_a_password(word))) and name.fits_anywhere(word)
    if re.search(_OTHER_IDS, word):
        return False
    if len(word) < 16:  # People choose "secrets" too.
        return is_linked and name.words[-1] in ("secret", "секрет") and is_like_a_password(word)
    # A look-up key is seldom spoken of with its value, unless that is the hash of a commit or a file.
    if name.words in (["ключ"], ["ключи"]) or name.words[-1] == "token" or (name.words == ["key"] and len(word) == 32):
        name = name._replace(words=["api", "key"])
    is_issued = is_generated(word) or (is_linked and is_scrambled(word))
    return is_issued and not is_expression(word) and name.fits_anywhere(word)


def after_name(line: bytes, name: Name) -> Span | None:
    """`the password for admin is VALUE`, or VALUE alone on the next line."""
    if not (_is_a_noun(name, line) and compiled(_AFTER_A_NOUN).match(line, name.end)):
        return None
    end = line_end(line, name.end, _REACH)
    next_line = compiled(_NEXT_LINE).match(line, end)
    if not (next_line or compiled(_HOLDS_A_CANDIDATE).search(line, name.end, end)):
        return None
    previous, count = ":", 0
    for count, word in enumerate(words_in(line, name.end, end), 1):
        if count > _MOST_WORDS or "***" in word.whole:
            return None
        is_linked = bool(re.fullmatch(_LINK, previous)) or word.is_quoted
        is_apart = word.span[0] > name.end + 1 or line[name.end] == ord(" ")
        if is_apart and _is_candidate(name, word.text, is_linked=is_linked):
            if not re.fullmatch(_BEFORE_OTHERS, previous):
                return word.span
        elif not re.fullmatch(_PLAIN_WORD, word.whole):
            return None
        previous = word.whole
    is_announced = previous.endswith(":") and count > 0
    if not next_line or (count > _MOST_WORDS_IN_A_LABEL and not is_announced):
        return None
    word = next(words_in(line, *next_line.span("word")))
    is_found = "***" not in word.whole and _is_candidate(name, word.text, is_linked=is_announced)
    return word.span if is_found else None


def before_name(line: bytes, name: Name) -> Span | None:
    """`VALUE is the API key`, `"VALUE"  # auth token`."""
    start = max(0, name.end - 256)
    link = _is_a_noun(name, line) and compiled(_INTRODUCED).search(line, max(0, name.end - 128), name.end)
    if not link or not compiled(_HOLDS_A_CANDIDATE).search(line, max(0, link.start() - 24), name.end):
        return None
    words = list(words_in(line, boundary_before(line, start), name.end))
    for word in reversed(words[-8:-1]):
        if "***" in word.whole:
            break
        between = unescape(line[word.span[1] : words[-1].span[0]])
        if re.match(_NAMED_AFTER, between) and _is_candidate(name, word.text, is_linked=False):
            return word.span
    return None


def _login_pair(line: bytes, start: int) -> list[Span]:
    """`log in with bob / VALUE`, `creds are bob:VALUE`."""
    previous = ""
    for word in islice(words_in(line, start, line_end(line, start, _REACH)), _MOST_WORDS):
        if "***" in word.whole:
            break
        user = compiled(r"[A-Za-z][\w.@-]{1,63}+(?::|\\*+/)(?!\\*/)").match(line, *word.span)
        span = (user.end(), word.span[1]) if user and previous != "/" else word.span
        if (
            previous
            and (user or previous in ("/", ":", "with", "using"))
            and is_like_a_password(unescape(line[span[0] : span[1]]))
        ):
            return [span]
        if not re.fullmatch(_PLAIN_WORD, word.whole):
            break
        previous = word.whole
    return []


LOGIN_RULES = (
    Rule("password", rf"""(?i:{_LOGIN})[: ][^\n"\\]*(?:[:/]|with|using) ?{UNUSUAL_WORD}""", _login_pair, _LOGIN),
    Rule("password", in_any_case(_RUSSIAN_LOGIN), _login_pair, reach=96),
)
