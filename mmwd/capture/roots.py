"""The folders in which clients keep their sessions, and the files in them."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from mmwd.clients import CLIENTS, Stream
from mmwd.errors import MmwdError
from mmwd.settings import Config
from mmwd.texts import tr

_COMMIT_NS = 10**9


class Root(NamedTuple):
    client: str
    folder: str

    def trees(self) -> list["SourceTree"]:
        client = CLIENTS[self.client]
        for above, star, below in (each.partition("/*") for each in client.other_folders):
            if star and os.path.basename(above) == os.path.basename(self.folder):
                return [SourceTree(self, self.folder, Path(f"*{below}", name).parts) for name in client.trees]
        return [SourceTree(self, str(Path(self.folder, name))) for name in client.trees]


class SourceTree(NamedTuple):
    root: Root
    folder: str
    between: tuple[str, ...] = ()  # If it holds many trees of one form: patterns for the names on the way to each.

    def relative(self, path: str) -> str | None:
        """The path as the client knows it. Empty on the way to a tree, and None off that way."""
        below = path[len(self.folder) + 1 :]
        if not (self.between and below):
            return below
        names = below.split("/")
        return "/".join(names[len(self.between) :]) if all(map(fnmatchcase, names, self.between)) else None


class SourceFile(NamedTuple):
    tree: SourceTree
    path: str
    size: int
    written: int
    stamp: int  # Changes whenever the file may have; unlike the mtime, no writer can set it back.
    session: str = ""  # If this is one session of a database; the path is then <database>/<session>.
    loose: Stream | None = None  # For a transcript outside any client's folder, whose place says nothing.

    @property
    def on_disk(self) -> str:
        return self.path.removesuffix(f"/{self.session}") if self.session else self.path

    @property
    def is_database(self) -> bool:
        return not (self.session or self.loose) and CLIENTS[self.tree.root.client].is_database(self.relative)

    @property
    def relative(self) -> str:
        return self.tree.relative(self.path) or ""

    @property
    def base(self) -> Path:
        """The folder to which `relative` is relative."""
        return Path(self.path.removesuffix(self.relative))


def shown_path(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _root(client: str, folder: str | Path) -> Root:
    return Root(client, os.path.realpath(os.path.expanduser(str(folder).strip())))


def roots_in_home(home: str | Path) -> list[Root]:
    """Each client's default folders, its usual one first."""
    return [
        _root(name, Path(home, folder.partition("/*")[0]))
        for name, client in CLIENTS.items()
        for folder in dict.fromkeys(filter(None, (client.default_folder, *client.other_folders)))
    ]


def named_roots(environment: Mapping[str, str]) -> list[Root]:
    """The folders that variables name. MMW_SESSIONS_HOME stands in for the home and all the others."""
    if home := environment.get("MMW_SESSIONS_HOME", "").strip():
        return roots_in_home(home)
    return [_root(name, folder) for name, client in CLIENTS.items() for folder in client.named_folders(environment)]


def find_roots(environment: Mapping[str, str], config: Config) -> list[Root]:
    """For each client, the first is the one that it uses under these variables."""
    roots = named_roots(environment)
    if not environment.get("MMW_SESSIONS_HOME", "").strip():
        roots += roots_in_home(Path.home())
    for name, folders in config.roots.items():
        if name.lower() not in CLIENTS:
            raise MmwdError(
                tr(
                    "config.toml has roots for {name!r}, which is no client. Use: {clients}.",
                    name=name,
                    clients=", ".join(CLIENTS),
                )
            )
        roots += [_root(name.lower(), folder) for folder in folders]
    return list(dict.fromkeys(roots))


def is_concerned(trees: Iterable[SourceTree], path: str) -> bool:
    return any(f"{path}/".startswith(f"{tree.folder}/") for tree in trees)


def look_at(tree: SourceTree, path: str) -> SourceFile | None:
    relative = tree.relative(path)
    file = stat_file(tree, path) if relative and CLIENTS[tree.root.client].wants(relative) else None
    return file._replace(stamp=_with_log(path, file.stamp)) if file and file.is_database else file


def stat_file(tree: SourceTree, path: str) -> SourceFile | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(found.st_mode):  # Opening a pipe would wait for ever.
        return None
    return SourceFile(tree, path, found.st_size, max(0, found.st_mtime_ns // 1_000_000), _stamp(found))


def _stamp(found: os.stat_result) -> int:
    return hash((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


def stamp_of(file: SourceFile) -> int:
    """As it is now. 0 if it is gone."""
    try:
        stamp = _stamp(os.stat(file.path))
    except OSError:
        return 0
    return _with_log(file.path, stamp) if file.is_database else stamp


def _with_log(database: str, stamp: int) -> int:
    """SQLite writes to its log, and then commits in shared memory, which no file's time shows.

    So the stamp of a database whose log was just written is never the same twice.
    """
    with suppress(OSError):
        log = os.stat(f"{os.path.realpath(database) if os.path.islink(database) else database}-wal")
        moment = time.monotonic_ns() if abs(time.time_ns() - log.st_mtime_ns) < _COMMIT_NS else 0
        return hash((stamp, log.st_size, log.st_mtime_ns, moment))
    return stamp


def walk(
    tree: SourceTree,
    start: str,
    visit: Callable[[str, bool], bool] = lambda path, is_link: True,
    refused: Callable[[str, OSError], None] = lambda path, error: None,
) -> Iterator[SourceFile]:
    """Follows links. `visit` gets each folder, which is listed if it agrees, and each file that is a link."""
    folders, seen = [(start, os.path.islink(start))], set()
    while folders:
        folder, is_link = folders.pop()
        if (relative := tree.relative(folder)) is None or (relative and not CLIENTS[tree.root.client].enters(relative)):
            continue
        try:
            found = os.stat(folder)
            if (found.st_dev, found.st_ino) in seen or not visit(folder, is_link):
                continue
            seen.add((found.st_dev, found.st_ino))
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
                folders.append((entry.path, is_link))
            elif file := look_at(tree, entry.path):
                if is_link:
                    visit(entry.path, is_link)
                yield file
