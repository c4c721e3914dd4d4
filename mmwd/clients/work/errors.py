"""The lines by which the same error is known again, on another day and in another checkout."""

import re

from mmwd.clients.work.records import digest

_END_CHARACTERS = 6000  # Of each end of an output.
_LINE_CHARACTERS = 400
_MOST = 4
_LEAST_WORDS = 3

_CUE = re.compile(
    r"error|exception|fail|fatal|panic|err!|cannot|can't|could ?n[o']t|unable to|not found|no such|no matching|denied"
    r"|not permitted|refused|undefined|unknown|unrecognized|invalid|missing|not (?:a |defined|installed|used|set|exist)"
    r"|already (?:in use|exists)|timed out|no (?:module|space|rule)|rejected|conflict|ошибка|не удалось|не найден"
)
# What only says that something went wrong, as it would of any other error.
_GENERAL = re.compile(
    r"\W*(?:(?:npm )?warn|info\b|note\b|hint\b|help\b|traceback|at |file \"|raise |except\b|during handling|\d+ *\|"
    r"|found \d+|\d+ (?:error|fail|passed|problem|test)|(?:test )?(?:result|suites|files)|tests?:|fail\s+\S+\s+[\d\[(]"
    r"|g?make(?:\[\d+\])?: \*\*\* \[|npm (?:err!|error) (?:code|errno|a complete|lifecycle|command|path|workspace)"
    r"|error:? (?:could not compile|aborting|command failed|subprocess-exited|process completed)|build (?:failed|error)"
    r"|command (?:failed|timed out|exited)|elifecycle|assert(?:ionerror)?\b[^a-z]*(?:assert|true|false|none|$)"
    r"|e +assert|for (?:further|more) information)|.*(?:\bpassed\b|exit(?:ed with)? ?(?:code|status)|job failed)"
)
_PASSING = re.compile(  # What differs from one run to the next.
    r"\x1b\[[0-9;]*m|^e {2,}|^(?:output: )?(?:(?:\S*sh|\(eval\))(?:: line \d+|:\d+)?: )?"
    r"|(?<![\w@.])(?:[a-z]:)?[/\\](?:[^\s/\\:'\"]+[/\\])+"
    r"|\d{4}[-/]\d\d[-/]\d\d\S*|(?::\d+){2,}|(?<=[a-z]):\d{1,4}(?=[: ])|\(\d+,\d+\)|line \d+|[\d.]+ ?m?s\b|\[ *\d+%\]"
    r"|\b(?:0x)?[0-9a-f-]*\d[0-9a-f-]{6,}\b|\*{4,}(?:\[[\w:-]+\])?"
)
_WORD = re.compile(r"\w+")


def errors_in(output: str) -> dict[int, str]:
    """By their digests: the first that say what went wrong, and the last."""
    if len(output) > 2 * _END_CHARACTERS:
        head, tail = output[:_END_CHARACTERS].rpartition("\n")[0], output[-_END_CHARACTERS:].partition("\n")[2]
        output = f"{head}\n{tail}"
    found: dict[int, str] = {}
    for line in output.splitlines():
        if _CUE.search(lower := line[:_LINE_CHARACTERS].strip().lower()) and not _GENERAL.match(lower):
            words = _WORD.findall(_PASSING.sub(" ", lower))
            if len(words) >= _LEAST_WORDS:
                found.setdefault(digest(" ".join(words)), line[:_LINE_CHARACTERS].strip())
    listed = list(found.items())
    return dict(listed[: _MOST // 2] + listed[-_MOST // 2 :])
