"""The folders in which clients keep their sessions, and the files in them."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mmwd.clients import CLIENTS
from mmwd.errors import MmwdError
from mmwd.settings import Config


class Root(NamedTuple):
    client: str
    folder: str

    def trees(self) -> list["SourceTree"]:
        return [SourceTree(self, os.path.join(self.folder, name)) for name in CLIENTS[self.client].trees]


class SourceTree(NamedTuple):
    root: Root
    folder: str


class SourceFile(NamedTuple):
    tree: SourceTree
    path: str
    size: int
    written: int
    stamp: int  # Changes whenever the file may have; unlike the mtime, no writer can set it back.

    @property
    def relative(self) -> str:
        return self.path[len(self.tree.folder) + 1 :]


def _root(client: str, folder: str | Path) -> Root:
    return Root(client, os.path.realpath(os.path.expanduser(str(folder).strip())))


def named_roots(environment: Mapping[str, str]) -> list[Root]:
    """The folders that variables name. MMW_SESSIONS_HOME stands in for the home and all the others."""
    if home := environment.get("MMW_SESSIONS_HOME", "").strip():
        return [_root(name, Path(home, client.default_folder)) for name, client in CLIENTS.items()]
    return [
        _root(name, environment[client.variable])
        for name, client in CLIENTS.items()
        if environment.get(client.variable)
    ]


def find_roots(environment: Mapping[str, str], config: Config) -> list[Root]:
    """For each client, the first is the one that it uses under these variables."""
    roots = named_roots(environment)
    if not environment.get("MMW_SESSIONS_HOME", "").strip():
        roots += [_root(name, Path.home() / client.default_folder) for name, client in CLIENTS.items()]
    for name, folders in config.roots.items():
        if name.lower() not in CLIENTS:
            raise MmwdError(f"config.toml has roots for {name!r}, which is no client. Use: {', '.join(CLIENTS)}.")
        roots += [_root(name.lower(), folder) for folder in folders]
    return list(dict.fromkeys(roots))


def look_at(tree: SourceTree, path: str) -> SourceFile | None:
    if not CLIENTS[tree.root.client].wants(path[len(tree.folder) + 1 :]):
        return None
    try:
        found = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode):  # Opening a pipe would wait for ever.
        return None
    stamp = hash((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return SourceFile(tree, path, found.st_size, max(0, found.st_mtime_ns // 1_000_000), stamp)


def walk(
    tree: SourceTree,
    start: str,
    visit: Callable[[SourceTree, str], None] = lambda tree, path: None,
    refused: Callable[[str, OSError], None] = lambda path, error: None,
) -> Iterator[SourceFile]:
    """Follows links. `visit` gets each folder before it is listed, and each file that is a link."""
    folders, seen = [start], set()
    while folders:
        folder = folders.pop()
        try:
            found = os.stat(folder)
            if (found.st_dev, found.st_ino) in seen:
                continue
            seen.add((found.st_dev, found.st_ino))
            visit(tree, folder)
            with os.scandir(folder) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            refused(folder, error)
            continue
        for entry in entries:
            is_link = entry.is_symlink()
            if os.path.isdir(entry.path) if is_link else entry.is_dir():
                folders.append(entry.path)
            elif file := look_at(tree, entry.path):
                if is_link:
                    visit(tree, entry.path)
                yield file
