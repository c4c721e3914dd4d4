"""A model's prose as plain text."""

import re

_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((?!https?:)[^()\s]{1,400}\)")
_MARKUP = re.compile(r"(?<![\w*])\*\*(?=[^\s*])([^*\n]{1,300})\*\*(?![\w*])|^(?:#{1,6} |```\w*$|[-|: ]{5,}$)", re.M)


def without_markdown(text: str) -> str:
    """A model's headings, bold type, fences and links to local files take room and say nothing."""
    return _MARKUP.sub(r"\1", _LINK.sub(r"\1", text))
