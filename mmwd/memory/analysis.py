"""How text becomes terms, for the index and for queries alike."""

import re
from functools import lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

MAX_TERM_BYTES = 65  # A SHA-256 in hex, or a long Russian word; not a line of base64.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uac00-\ud7af\U00020000-\U0002ffff"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_WORD_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")


def _words() -> TextAnalyzerBuilder:
    # The regex tokenizer could split identifiers by itself, but indexes three times slower.
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    return builder.filter(Filter.remove_long(MAX_TERM_BYTES)).filter(Filter.lowercase())


def plain_analyzer() -> TextAnalyzer:
    return _words().build()


def stemming_analyzer() -> TextAnalyzer:
    stemmed = _words().filter(Filter.stemmer("russian")).filter(Filter.stemmer("english"))
    return stemmed.filter(Filter.ascii_fold()).build()


plain = plain_analyzer().analyze
stems = stemming_analyzer().analyze
_camel_words = (
    TextAnalyzerBuilder(Tokenizer.regex(r"[A-Za-z0-9]*(?:[a-z][A-Z]|[A-Z]{2}[a-z]{2})[A-Za-z0-9]*"))
    .filter(Filter.remove_long(MAX_TERM_BYTES))
    .build()
    .analyze
)


def spaced(text: str) -> str:
    """Make each Chinese, Japanese or Korean character a term; their words are then found as phrases."""
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text).replace("ё", "е")


@lru_cache(4096)
def word_parts(word: str) -> str:
    return " ".join(_WORD_PART.findall(word))


def searchable(text: str) -> str:
    """The text, followed by the parts of each camelCase word in it."""
    parts = " ".join(map(word_parts, dict.fromkeys(_camel_words(text))))
    return f"{spaced(text)}\n{parts}" if parts else spaced(text)
