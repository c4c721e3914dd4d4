"""Projects that a person has left out, with `mmwctl exclude` or a .mmwignore file."""

import os
import time
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

from mmwd.capture.projects import main_checkout
from mmwd.errors import NotFoundError
from mmwd.settings import load_json, save_json
from mmwd.texts import tr

IGNORE_FILE = ".mmwignore"
_TRUSTED_S = 1


class Treatment(IntEnum):
    SYNCED = 0
    LOCAL = 1  # Kept and searched here, never uploaded.
    EXCLUDED = 2


def load_exclusions(path: Path) -> dict[str, str]:
    """Folders, each with "excluded" or "local"."""
    return load_json(path, dict[str, str]) or {}


def set_exclusion(path: Path, folder: str, how: str | None) -> None:
    listed = load_exclusions(path)
    if how is None and listed.pop(folder, None) is None:
        raise NotFoundError(
            tr(
                "{folder} is not on the list. `mmwctl exclude` shows it; a {ignore_file} is simply deleted.",
                folder=folder,
                ignore_file=IGNORE_FILE,
            )
        )
    save_json(path, listed | ({folder: how} if how else {}))


class Exclusions:
    """It remembers what it has seen on disk, so make a new one for each round of work."""

    def __init__(self, path: Path) -> None:
        self._path, self._made = path, time.monotonic()
        self._listed = load_exclusions(path)
        self._own: dict[str, Treatment] = {}
        self._inherited: dict[str, Treatment] = {}

    def renewed(self) -> "Exclusions":
        """For a long round: a change to the list holds at once, and a new .mmwignore within a second."""
        is_current = time.monotonic() - self._made < _TRUSTED_S and load_exclusions(self._path) == self._listed
        return self if is_current else Exclusions(self._path)

    def folders(self) -> list[str]:
        return list(self._listed)

    def treatment(self, folders: Iterable[str]) -> Treatment:
        """A session is treated as strictly as any folder that it worked in."""
        return max(map(self._of_folder, folders), default=Treatment.SYNCED)

    def _of_folder(self, folder: str) -> Treatment:
        if folder not in self._inherited:
            names = {os.path.normpath(folder), os.path.realpath(folder), main_checkout(folder)}
            around = {str(each) for name in names for each in (Path(name), *Path(name).parents)}
            self._inherited[folder] = max(map(self._set_on, around))
        return self._inherited[folder]

    def _set_on(self, folder: str) -> Treatment:
        if folder not in self._own:
            listed = self._listed.get(folder)
            by_list = (
                Treatment.SYNCED if listed is None else Treatment.LOCAL if listed == "local" else Treatment.EXCLUDED
            )
            self._own[folder] = max(by_list, _by_file(os.path.join(folder, IGNORE_FILE)))
        return self._own[folder]


def _by_file(path: str) -> Treatment:
    """The file excludes, whatever it holds, unless all that it says is `local`."""
    if not os.path.lexists(path):
        return Treatment.SYNCED
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return Treatment.EXCLUDED
    try:
        lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return Treatment.EXCLUDED
    words = {line.partition("#")[0].strip().lower() for line in lines} - {""}
    return Treatment.LOCAL if words == {"local"} else Treatment.EXCLUDED
