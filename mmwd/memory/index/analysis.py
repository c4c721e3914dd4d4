"""How text becomes terms, for the index and for queries alike."""

import re
import threading
import unicodedata
from functools import lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

MAX_TERM_BYTES = 65  # A SHA-256 in hex, or a long Russian word; not a line of base64.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uac00-\ud7af\U00020000-\U0002ffff"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}][{UNSPACED}]*")  # Twice as fast to search for as with a plus.
_WORD_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_SHAPES = bytes(
    ord("a" if c.islower() else "A" if c.isupper() else "0" if c.isdigit() else " ")
    for c in (bytes([n]) for n in range(256))
)
_HUMP = re.compile(rb"A(?<=[^ ]A)(?:(?<=aA)|aa)[^ ]*")
# Each starts with its sign, to which a regex can skip.
_DOT_NAME = re.compile(r"\.(?<![^\s\"'`/(=*]\.)[A-Za-z]{2,20}\b")
_SIGNS = (("++", "pp", re.compile(r"\+(?<=\b([CcGg])\+)\+")), ("#", "sharp", re.compile(r"#(?<=\b([CcFf])#)")))
_SIGNED_TOOL_TEXT = 500  # Characters. Most bytes are of tools, and reading them all for these would slow an import.


def _words() -> TextAnalyzerBuilder:
    # The regex tokenizer could split identifiers by itself, but indexes three times slower.
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    return builder.filter(Filter.remove_long(MAX_TERM_BYTES)).filter(Filter.lowercase())


def plain_analyzer() -> TextAnalyzer:
    return _words().build()


def stemming_analyzer() -> TextAnalyzer:
    stemmed = _words().filter(Filter.stemmer("russian")).filter(Filter.stemmer("english"))
    return stemmed.filter(Filter.ascii_fold()).build()


class _Analyzers(threading.local):
    """An analyzer raises an error if a second thread enters it."""

    def __init__(self) -> None:
        self.plain, self.stemming = plain_analyzer(), stemming_analyzer()


_analyzers = _Analyzers()


def plain(text: str) -> list[str]:
    return _analyzers.plain.analyze(text)


def stems(text: str) -> list[str]:
    return _analyzers.stemming.analyze(text)


def composed(text: str) -> str:
    """macOS writes й or デ in a file name as a letter and a mark, and the mark would end the word."""
    return unicodedata.normalize("NFC", text)


def spaced(text: str) -> str:
    """Make each Chinese, Japanese or Korean character a term; their words are then found as phrases."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", composed(text)).replace("ё", "е")


def word_parts(word: str) -> str:
    return " ".join(_WORD_PART.findall(word))


@lru_cache(4096)
def _parts_of(word: bytes) -> str:
    return word_parts(word.decode())


def _camel_words(text: str) -> dict[bytes, None]:
    """Found in the text's shape, where a regex can skip from capital to capital."""
    data = text.encode()
    shape = data.translate(_SHAPES)
    words: dict[bytes, None] = {}
    end = 0
    for hump in _HUMP.finditer(shape):
        start = shape.rfind(b" ", end, hump.start()) + 1
        end = hump.end()
        if end - start < MAX_TERM_BYTES:
            words[data[start:end]] = None
    return words


def signed_names(text: str) -> dict[str, str]:
    """Names that punctuation is part of, each with the term that stands for it: cpp, csharp, dotenv."""
    names = {name: f"dot{name[1:]}" for name in _DOT_NAME.findall(text)}
    for sign, spelt, pattern in _SIGNS:
        if sign in text:
            names |= {f"{letter}{sign}": f"{letter}{spelt}" for letter in pattern.findall(text)}
    return names


def searchable(text: str, *, is_tool: bool = False) -> str:
    """The text, followed by the parts of each camelCase word in it, and by the terms for its signed names."""
    more = [*map(_parts_of, _camel_words(text)), *signed_names(text[:_SIGNED_TOOL_TEXT] if is_tool else text).values()]
    return f"{spaced(text)}\n{' '.join(more)}" if more else spaced(text)
