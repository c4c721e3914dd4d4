"""Choose a title for a transcript whose client gives none: the first thing said that tells what it is about."""

import re
from enum import IntEnum

TITLE_CHARACTERS = 100
_LONGEST_WORD = 20
_READ_CHARACTERS = 4 * TITLE_CHARACTERS
_MARKUP = re.compile(
    r"<!--.*?-->|</?[a-z][\w-]{0,40}>|\[Image #\d+\]|^#{1,6} |\*\*(?=\w)|(?<=[\w.:])\*\*(?!\*)", re.DOTALL
)
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,3}|[^\W\d_][\w'’-]*")
_BARE_COMMAND = re.compile(r"/[\w:.-]+")
_FILLER = frozenset(
    "a again ahead all an and any are at be can cd claude codex continue cool could do done fine for gemini go going "
    "good great have hello help here hey hi how i i'm in is it just keep let's ll look ls me morning next nice no now "
    "ok okay on ping please proceed pwd ready resume retry right so sounds sure test testing thank thanks that the "
    "there these this those to try up we what what's would y yeah yep yes you "
    "да давай дальше здравствуй нет ок пожалуйста привет продолжай продолжи спасибо тест хорошо".split()
)


class Worth(IntEnum):
    """A title gives way only to a better one."""

    NONE = 0
    CALL = 1
    THIN = 2  # A prompt such as "ls", "1" or "ok".
    ANSWER = 3  # To such a prompt, or to none.
    COPIED = 4  # What the session that it was forked from was about.
    COMMAND = 5  # A slash command with no words after it.
    TELLING = 6


def as_title(text: str) -> str:
    line = " ".join(_MARKUP.sub("", text[:_READ_CHARACTERS]).split())
    if len(line) <= TITLE_CHARACTERS:
        return line
    space = line.rfind(" ", TITLE_CHARACTERS - _LONGEST_WORD, TITLE_CHARACTERS)
    return f"{line[: space if space > 0 else TITLE_CHARACTERS - 1]}…"


def worth_of(title: str) -> Worth:
    if _BARE_COMMAND.fullmatch(title):
        return Worth.COMMAND
    telling = [word for word in _WORD.findall(title.lower()) if word not in _FILLER]
    return Worth.TELLING if len(telling) >= 2 else Worth.THIN if title else Worth.NONE
