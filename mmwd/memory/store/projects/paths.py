"""What a working folder's path says by itself, with no look at the disk."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator

from mmwd.memory.store.model import Checkout, Folder

_DRIVE = re.compile(r"(?:\\\\\?\\)?([A-Za-z]):(?=[\\/]|\Z)")
_WSL_SHARE = re.compile(r"\\\\wsl(?:\$|\.localhost)\\[^\\]+", re.IGNORECASE)
_WINDOWS_DISK = re.compile(r"/mnt/[a-z](?:/|\Z)")
_HOME = re.compile(r"/|/root|/(?:home|Users|mnt/[a-z]/[Uu]sers)(?:/[^/]+)?")
# Where tools put the worktrees that they make, and soon remove.
_WORKTREES = [
    re.compile(r"(?P<root>.+?)/\.claude/worktrees/[^/]+"),
    re.compile(r".*/\.codex/worktrees/[^/]+/(?P<root>[^/]+)"),
    re.compile(r".*/(?:conductor/workspaces|\.cursor/worktrees)/(?P<root>[^/]+)/[^/]+"),
]


def is_windows(path: str) -> bool:
    return bool(_DRIVE.match(path) or _WSL_SHARE.match(path))


def normalised(path: str) -> str:
    """A Windows path becomes the one that WSL has for it."""
    if drive := _DRIVE.match(path):
        path = f"/mnt/{drive[1].lower()}/{path[drive.end() :]}".replace("\\", "/")
    elif share := _WSL_SHARE.match(path):
        path = f"/{path[share.end() + 1 :]}".replace("\\", "/")
    return posixpath.normpath(path)


def comparable(path: str) -> str:
    """Equal for the spellings of one name that differ only in what no disk of that kind tells apart."""
    path = unicodedata.normalize("NFC", path)
    return path.casefold() if _WINDOWS_DISK.match(path) else path


def and_above(path: str) -> Iterator[str]:
    """For a relative path, the last is the empty one."""
    yield path
    while (above := posixpath.dirname(path)) != path:
        yield (path := above)


def below(path: str, root: str) -> str | None:
    """The rest of a path that lies at or under `root`."""
    return "" if path == root else path[len(root) + 1 :] if path.startswith(f"{root}/") else None


def is_home(path: str) -> bool:
    """A repository of dotfiles must not make one project of everything under it."""
    return bool(_HOME.fullmatch(path))


def unseen_folder(path: str, device: str, remote: str = "") -> Folder:
    """A folder that is not on the disk."""
    for pattern in _WORKTREES:
        if found := pattern.match(path):
            return Folder(path, Checkout(device, found["root"], remote, is_repository=True), path[found.end() + 1 :])
    return Folder(path, Checkout(device, path, remote, is_repository=bool(remote)))


def folder_at(checkout: Checkout) -> Folder:
    return Folder(checkout.root, checkout, lineage=(checkout.identity,))
