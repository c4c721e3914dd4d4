"""Seed phrases and private keys of wallets, which look like words and hashes unless a wallet is mentioned."""

from mmwd.masking.escapes import Span, unescape
from mmwd.masking.patterns import NEWLINE, SPACE, WORD_START, compiled, in_any_case, russian
from mmwd.masking.rule import Rule

_REACH = 240
_PHRASE_WORD = "mnemonic|metamask|bip39|(?:seed|recovery|secret|backup|from).?phrase"
_VAGUE_WORD = "seed|phrase|words|wallet"
_ANY_PHRASE = r"""(?: is|[\\"]* ?[=:])[\s\\"'n]*[a-z]+ [a-z]+ [a-z]+ [a-z]+ [a-z]+ [a-z]{3}"""
_RUSSIAN_PHRASE_WORD = russian("фраз", "мнемони", "кошел")
_KEY_WORD = "wallet|accounts|signer|deployer|from_?key|toaccount"
_SHORTEST_PHRASE, _LONGEST_PHRASE = 12, 24
# No seed phrase holds these, and hardly twelve words of prose go without one.
_LINKING_WORDS = "the|and|for|are|was|not|but|its|has|had|with|from|your|which|were|been|should|would|could|does"
_WORD = rf"(?!(?:{_LINKING_WORDS})\b)[a-z]{{3,8}}+(?![A-Za-z0-9_])"
_BETWEEN = rf"(?:{SPACE}|{NEWLINE}|,|\d\d?[.)]){{1,12}}+"
_PHRASE = f"{WORD_START}(?<!\\\\){_WORD}(?:{_BETWEEN}{_WORD}){{{_SHORTEST_PHRASE - 1},{2 * _LONGEST_PHRASE}}}+"
_KEY = r"""(?:[(\[,=:]|\\++[nt]|\s)\s*+\\*+["']?(?P<key>0x[0-9a-fA-F]{64})(?!\w)"""


def _phrase(line: bytes, start: int) -> list[Span]:
    label = compiled(r"(?:[A-Za-z0-9_-]|[\xd0\xd1].|\\++u04..){0,32}+").match(line, start)
    position = label.end() if label else start
    phrase = compiled(rf"(?:[^*]|\*(?!\*\*)){{0,{_REACH}}}?(?P<words>{_PHRASE})").match(line, position)
    if not phrase:
        return []
    words = unescape(phrase["words"]).replace(",", " ").split()
    words = [word for word in words if word.isalpha()]
    # A few words of the sentence may cling to it. A list of words is longer, or sorted.
    is_phrase = len(words) <= _LONGEST_PHRASE + 6 and len(set(words)) >= len(words) - 3 and words != sorted(words)
    return [phrase.span("words")] if is_phrase else []


def _key(line: bytes, start: int) -> list[Span]:
    key = compiled(_KEY).search(line, start, start + _REACH)
    between = line[start : key.start("key")] if key else b""
    return (
        [key.span("key")] if key and not compiled(r"(?i)hash|tx|block|topic|root|salt|\*\*\*").search(between) else []
    )


WALLET_RULES = (
    Rule("seed_phrase", in_any_case(_PHRASE_WORD), _phrase),
    Rule("seed_phrase", in_any_case(_VAGUE_WORD) + _ANY_PHRASE, _phrase, _VAGUE_WORD),
    Rule("seed_phrase", in_any_case(_RUSSIAN_PHRASE_WORD), _phrase),
    Rule("private_key", f"(?i:{_KEY_WORD})[^}}]*0x[0-9a-fA-F]{{12}}", _key, _KEY_WORD, _REACH),
)
