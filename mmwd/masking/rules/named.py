"""Decide which names are worth a look, and hand each to the readers of labels, sentences and tables."""

from functools import partial

from mmwd.masking.escapes import Span
from mmwd.masking.judging.names import (
    COMMON_WORD,
    PASSWORD_WORD,
    RUSSIAN_KEY,
    RUSSIAN_PASSWORD,
    SECRET_WORD,
    SHORT_WORD,
    name_at,
)
from mmwd.masking.patterns import in_any_case
from mmwd.masking.rule import Rule

from .labels import labelled
from .prose import after_name, before_name
from .tables import columns_under

_NEAR, _FAR = 48, 320

# "Password" and "secret" are rare enough to be triggers by themselves.
# "Key" and "token" are everywhere in code, so they trigger only with something like a secret in sight.
# These patterns keep to classes of characters: with alternatives they take several times as long to compile.
_REST_OF_LINE = r'[^a-z](?:[^\n\\"{]|\\+[^n\\]|"[^,}\]]|", )*'
_RANDOM_WORD = r"[\w+/-]*(?:[0-9][A-Za-z]|[A-Z][a-z][A-Z0-9]|[a-z][A-Z][A-Z0-9])[\w+/\\-]{8}"
_SIGNS_OF_A_KEY = (
    # Later in the line.
    rf"""(?:{_REST_OF_LINE})?[\\"]*[ "'`(=:>\t\xab]{_RANDOM_WORD}""",
    # Right after a sign, and perhaps short or full of symbols.
    r"""(?:[A-Z0-9_.-][\w.-]*)?[\\"'\] ]*(?:[=:,>|]|\\u00..)[ \\"'`=>]*"""
    r"""[^\s"'(.]*[0-9!@#$%^&][A-Za-z!@#$%^&*(_+=-][^\s"]{3}""",
    # Right after blanks or escapes.
    r"""(?:\\+[tn]| |\\+u00..|\\+"| is)+[\w+/\\-]*[0-9][A-Za-z][\w+/\\-]{4}""",
    # On the next line.
    rf"""(?:[^a-z][^\n\\"]*)?(?:\n|\\+[nr])[\s`"'\\n0-9]*{_RANDOM_WORD}""",
)
_VARIABLE_ENDS = r"""[A-Z0-9_]*(?:=|: |[\\"']+[,:] *)[\\"']*[^\s"']{12}"""
_AFTER_ITS_VALUE = (
    r"""[0-9A-Z][^ ]{0,5}(?: (?:is|was|as|for) (?:the|my|our|your)|["'][),;]?  ?(?:#|//)) """
    "[A-Za-z -]*[KkTt][EeOo][YyKk][Ee]?[Nn]?"
)
_SHORT_NAME_ENDS = (
    r"""(?:[0-9\\"'\]*]* *[=:|>][ \\"'>]*[^\s]{4}"""
    r"""|\\+[tu]|\t|_[A-Z]| [a-z]+=| is | for | +['"\\]*[A-Za-z]*[0-9_@#!][^\s])"""
)
_HEADING_ENDS = r"""(?: *[|\t\xe2]| *\\+[tu]|  +[A-Za-z]|\\*"?[,;](?:\\*")?[A-Za-z])"""
_LAST_HEADING_ENDS = r"""\\*"? *(?:[\r\n]|\\+[rn])+(?:[-+=|\xe2]|[^\n\\]*[0-9][A-Za-z][\w-]{4})"""


def _confirm(line: bytes, start: int, *, is_password: bool) -> list[Span]:
    name = name_at(line, start)
    if not name or name.is_password != is_password:
        return []
    spans = before_name(line, name), labelled(line, name) or after_name(line, name)
    return list(filter(None, spans))


def _table(line: bytes, start: int) -> list[Span]:
    name = name_at(line, start)
    return columns_under(line, name) if name else []


_password, _key = partial(_confirm, is_password=True), partial(_confirm, is_password=False)

_SHORT, _COMMON = in_any_case(SHORT_WORD), in_any_case(COMMON_WORD)
_KEY_TRIGGERS = (
    *(_COMMON + sign for sign in _SIGNS_OF_A_KEY),
    f"(?:KEY|TOKEN|SALT|AUTH){_VARIABLE_ENDS}",
    _AFTER_ITS_VALUE,
)
_HEADING = "key|token|secret|pass|pwd"
# A delimiter follows the name, or it is the last heading and a ruler or a row follows.
_HEADING_TRIGGERS = (
    f"(?i:key|token|secret|password|pwd){_HEADING_ENDS}",
    "(?i:pass)(?: +[|]|[,;][A-Za-z])",
    f"(?i:key|token|secret){_LAST_HEADING_ENDS}",
    r"""(?i:password)\\*"? *(?:[\r\n]|\\+[rn])+(?:[-+=|\xe2]|(?:[^\n\\]|\\+["tu])*(?:[^\s\\]|\\+")"""
    r"""(?:[,;\t]|\\+t| \| |  +)[^\s])""",
)

NAMED_RULES = (
    *(Rule("password", in_any_case(word), _password, word, _NEAR) for word in (PASSWORD_WORD, RUSSIAN_PASSWORD)),
    *(Rule("secret", in_any_case(word), _key, word, _NEAR) for word in (SECRET_WORD, RUSSIAN_KEY)),
    Rule("password", _SHORT + _SHORT_NAME_ENDS, _password, SHORT_WORD, 2 * _NEAR),
    Rule("password", r"""(?:PASS|PWD)[\\"']+,""", _password, SHORT_WORD, 2 * _NEAR),
    *(Rule("secret", trigger, _key, COMMON_WORD, _FAR) for trigger in _KEY_TRIGGERS),
    *(Rule("secret", trigger, _table, _HEADING, _FAR, finds_many=True) for trigger in _HEADING_TRIGGERS),
    *(Rule("secret", in_any_case(word), _table, word, _NEAR, True) for word in (RUSSIAN_PASSWORD, RUSSIAN_KEY)),
)
