"""What a shell command leaves behind: changed files, commits and pull requests.

Only what its text makes certain counts. A path with a variable or a pattern in it does not, nor does what a script
does.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from mmwd.clients.work.actions import FileEdit, Replacement
from mmwd.clients.work.patches import edits_in_patch

_LONGEST_COMMAND = 200_000
_REDIRECT = re.compile(r">\s*[\"']?[\w./-]*[./]\w")
_WRITERS = ("tee ", "rm ", "mv ", "sed -i", "apply_patch")
_TOKEN = re.compile(
    r"""(?P<end>\n|&&|\|\|?|[;()])|(?P<comment>\#.*)|<<-?\ *['"]?(?P<document>[\w.-]+)['"]?"""
    r"""|(?P<redirect>\d?[<>][<>&|]*|&>>?)|(?P<word>(?:[^\s'"\\;&|()<>]|\\(?s:.)|'[^']*+'?|"(?:[^"\\]|\\(?s:.))*+"?)++)"""
)
_LITERAL_PATH = re.compile(r"(?!/dev/|-)[\w./@+][\w./@+ ,=-]*(?<![./])")
_COMMITS = re.compile(r"\bgit\b[^\n;|&]{0,300}?\s(?:commit|merge|cherry-pick|revert|rebase)\b")
_OPENS_PULL_REQUEST = re.compile(r"\b(?:gh pr|glab mr) create\b")
_COMMITTED = re.compile(
    r"^(?:Output: )?\[([^\s\]]+|detached HEAD)(?: \([^)\n]{1,40}\))? ([0-9a-f]{7,40})\] (.*)", re.MULTILINE
)
_LOGGED = re.compile(r"^(?:Output: )?[*| ]{0,40}([0-9a-f]{7,40}) (?:\([^)\n]{1,200}\) )?(.{4,})", re.MULTILINE)
_PULL_REQUEST = re.compile(r"^(?:Output: )?(https://\S{1,300}/(?:pull|merge_requests)/\d+)\s*$", re.MULTILINE)
_MAX_LOGGED = 20


class Committed(NamedTuple):
    hash: str
    subject: str = ""
    git_branch: str = ""


class _Command(NamedTuple):
    words: list[str]
    outputs: list[tuple[str, str]]  # Each redirection with its target.
    documents: list[str]


def _commands(script: str) -> Iterator[_Command]:
    """Each line's are given once its here-documents have been read."""
    line, redirect, at = [_Command([], [], [])], "", 0
    awaited: list[tuple[str, _Command]] = []
    while found := _TOKEN.search(script, at):
        at = found.end()
        if word := found["word"]:
            word = word[1:-1] if word[0] == word[-1] and word[0] in "'\"" else word
            if not redirect:
                line[-1].words.append(word)
            elif redirect.lstrip("12&") in (">", ">>"):
                line[-1].outputs.append((redirect, word))
        elif found["document"]:
            awaited.append((found["document"], line[-1]))
        elif found["end"] == "\n":
            for name, command in awaited:
                end = re.compile(rf"^\t*{re.escape(name)}$", re.MULTILINE).search(script, at)
                command.documents.append(script[at : end.start() if end else None])
                at = end.end() if end else len(script)
            yield from line
            line, awaited = [_Command([], [], [])], []
        elif found["end"]:
            line.append(_Command([], [], []))
        redirect = found["redirect"] or ""
    yield from line


def commands_in(script: str) -> list[list[str]]:
    """The words of each."""
    return [each.words for each in _commands(script[:_LONGEST_COMMAND]) if each.words]


def _edits(command: _Command) -> Iterator[FileEdit]:
    program, *rest = command.words[command.words[:1] == ["git"] :] or [""]
    paths = [word for word in rest if not word.startswith("-")]
    content = [Replacement("", each) for each in command.documents]
    for redirect, path in command.outputs if program not in ("[[", "if") else ():
        yield FileEdit(path, "edited" if redirect.endswith(">>") else "written", content)
    if program == "apply_patch":
        yield from edits_in_patch("".join([*command.documents, *rest]))
    elif program == "tee":
        yield from (FileEdit(path, "edited" if "-a" in rest else "written", content) for path in paths)
    elif program == "sed" and any(word.startswith("-i") for word in rest) and "-e" not in rest:
        yield from (FileEdit(path, "edited") for path in list(filter(None, paths))[1:])
    elif program == "rm" and not any(word.startswith("-") and word != "-f" for word in rest):
        yield from (FileEdit(path, "deleted") for path in paths)
    elif program == "mv" and len(paths) == 2 and all(posixpath.splitext(path)[1] for path in paths):
        yield from (FileEdit(paths[0], "deleted"), FileEdit(paths[1], "written"))


def edits_by(script: str) -> list[FileEdit]:
    """With paths that are relative to the folder in which it starts."""
    if len(script) > _LONGEST_COMMAND or not (any(map(script.__contains__, _WRITERS)) or _REDIRECT.search(script)):
        return []
    found: list[FileEdit] = []
    folder: str | None = ""  # None where it is not known.
    for command in _commands(script):
        if command.words[:1] == ["cd"]:
            target = "".join(command.words[1:2]).rstrip("/")
            is_known = target in (".", "..") or _LITERAL_PATH.fullmatch(target)
            folder = (
                posixpath.join(folder or "", target) if is_known and (folder is not None or target[0] == "/") else None
            )
        for edit in _edits(command):
            if _LITERAL_PATH.fullmatch(edit.path) and (folder is not None or edit.path.startswith("/")):
                found.append(FileEdit(posixpath.join(folder or "", edit.path), edit.kind, edit.replacements))
    return found


def may_publish(command: str) -> bool:
    """Whether it may make a commit or a pull request. Other commands print the like of them too."""
    return ("git" in command and bool(_COMMITS.search(command))) or bool(
        " create" in command and _OPENS_PULL_REQUEST.search(command)
    )


def commits_by(command: str, output: str) -> list[Committed]:
    """A quiet commit, or a merge, is known by a line of the log that has the subject which the command gave."""
    if not _COMMITS.search(command):
        return []
    made = [Committed(hash, subject.strip(), branch) for branch, hash, subject in _COMMITTED.findall(output)]
    logged = (Committed(hash, subject.strip()) for hash, subject in _LOGGED.findall(output)[:_MAX_LOGGED])
    return made or [each for each in logged if re.search(rf"""['"\n]{re.escape(each.subject)}['"\n]""", command)][:1]


def pull_requests_by(command: str, output: str) -> list[str]:
    is_made = _OPENS_PULL_REQUEST.search(command) and "already exists" not in output
    return _PULL_REQUEST.findall(output)[-1:] if is_made else []
