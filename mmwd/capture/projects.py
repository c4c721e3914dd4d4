"""Name the project that a folder belongs to, from git's files and without running git."""

import re
from pathlib import Path

from mmwd.masking import mask_text

_REMOTE = re.compile(r'^\s*\[remote "([^"]*)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.MULTILINE | re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/]*@)?([^/:]{2,}):(?!//))([^?#]+)")
_CLAUDE_WORKTREE = re.compile(r"/\.claude/worktrees/.*")


def normalise_remote(address: str) -> str:
    """The same for ssh and https, with no credentials. Empty for a remote on this disk."""
    found = _ADDRESS.match(address.strip())
    if not found:
        return ""
    return mask_text(f"{found[1] or found[2]}/{found[3].strip('/').removesuffix('.git')}").lower()


def _repository(folder: Path) -> tuple[Path, Path] | None:
    """The main checkout and its git folder, also from inside a worktree."""
    for candidate in (folder, *folder.parents):
        git = candidate / ".git"
        if git.is_dir():
            # A repository of dotfiles must not make one project of everything under the home.
            return (candidate, git) if candidate == folder or candidate != Path.home() else None
        if git.is_file():
            git = candidate / git.read_text("utf-8-sig").removeprefix("gitdir:").strip()
            if not (git / "commondir").is_file():
                return candidate, git
            common = (git / (git / "commondir").read_text("utf-8-sig").strip()).resolve()
            return common.parent if common.name == ".git" else common, common
    return None


def project_names(folder: str, stated_remote: str = "") -> list[str]:
    """The project's name, then the names that it had before it got a remote or a repository."""
    names = [normalise_remote(stated_remote)]
    try:
        if folder and (found := _repository(Path(folder))):
            remotes = dict(_REMOTE.findall((found[1] / "config").read_text("utf-8-sig", "replace")))
            names += [normalise_remote(remotes.get("origin") or next(iter(remotes.values()), "")), str(found[0])]
    except (OSError, ValueError):
        pass  # The folder is gone or closed to us, so its path is all there is.
    names.append(_CLAUDE_WORKTREE.sub("", folder.rstrip("/") or folder))
    return list(dict.fromkeys(filter(None, names)))


def main_checkout(folder: str) -> str:
    try:
        found = _repository(Path(folder))
    except (OSError, ValueError):
        found = None
    return str(found[0]) if found else folder
