"""What a shell command is for, as far as its words tell."""

import re

from mmwd.clients.work.shell import commands_in

# They look, wait or move about. What they print of errors is no error of theirs, and they fix nothing.
_IDLE = frozenset(
    "ack ag awk bat cat cd column cut date diff du echo false fd file find grep head jq less ls lsof nl pgrep printf "
    "ps "
    "pwd rg sed sleep sort stat tail tee test tr tree true type uniq wc which xargs".split()
)
_IDLE_GIT = frozenset("blame branch diff grep log ls-files remote rev-parse show status".split())
_RUNNERS = frozenset("sudo time env command npx uv poetry pipenv bundle run exec export source . -m".split())
_NARROWING = re.compile("test|spec", re.IGNORECASE)
_FOLDERS = re.compile(r"\A\S*/(?=[^/]*\w)")  # But for the last name: `./api/...` is not `./...`.
_SETTING = re.compile(r"\w+=")


def _is_idle(words: list[str]) -> bool:
    if words[0] == "git":
        return not _IDLE_GIT.isdisjoint(words[1:4])
    return words[0] in _IDLE or words[1:] in (["--version"], ["--help"])


def _acting(script: str) -> list[list[str]]:
    """The words of each of its commands that does something, without paths, options and what only starts it."""
    found = []
    for given in commands_in(script):
        words = [_FOLDERS.sub("", word.rstrip("/")) for word in given if not _SETTING.match(word)]
        while words and words[0] in _RUNNERS:
            words.pop(0)
        if words and not _is_idle(words):
            found.append([word for word in words if not word.startswith("-")])
    return list(filter(None, found))


def does_something(script: str) -> bool:
    return bool(_acting(script))


def repeats(later: str, failed: str, *, with_any_program: bool) -> bool:
    """Whether the later one does all that the failed one set out to do. A run of fewer tests does not."""

    def covers(words: list[str], wanted: list[str]) -> bool:
        is_replaced = with_any_program and len(wanted) > 1 and words[1:] == wanted[1:]
        more = set(words[words.index(wanted[0]) :]) - set(wanted) if set(wanted) <= set(words) else None
        return is_replaced or (more is not None and not any(map(_NARROWING.search, more)))

    goals, done = _acting(failed), _acting(later)
    return bool(goals) and all(any(covers(words, wanted) for words in done) for wanted in goals)
