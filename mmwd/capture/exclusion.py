"""What a person has left out, with `mmwctl exclude` or a .mmwignore file.

Either makes a verdict, which is stored. What is on the disk can add one; only a person takes one away.
"""

import fcntl
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Literal

import msgspec

from mmwd.capture.projects import locate
from mmwd.errors import MmwdError, NotFoundError
from mmwd.files import private_folder
from mmwd.memory.store.device.left_out import LeftOut, LeftOuts
from mmwd.memory.store.entries import Note, session_subject
from mmwd.memory.store.model import Folder, Session
from mmwd.memory.store.projects.areas import Area, area_of_folder
from mmwd.memory.store.projects.paths import and_above, comparable
from mmwd.memory.store.store import Store
from mmwd.paths import StateFolder
from mmwd.restrictions import add_restriction
from mmwd.settings import load_json, save_json
from mmwd.texts import tr

IGNORE_FILE = ".mmwignore"
_TRUSTED_S = 1

How = Literal["local", "excluded"]


class Treatment(IntEnum):
    SYNCED = 0
    LOCAL = 1  # Kept and searched here, never uploaded.
    EXCLUDED = 2


class Verdict(msgspec.Struct, frozen=True):
    how: How
    area: Area
    identity: int = 0  # Of its folder, by which it is found again after a move.
    is_from_file: bool = False

    @property
    def treatment(self) -> Treatment:
        return Treatment.LOCAL if self.how == "local" else Treatment.EXCLUDED


def verdict_on(path: str, how: How, *, is_from_file: bool = False) -> Verdict:
    folder = locate(path, "")
    return Verdict(how, area_of_folder(folder, on_any_device=True), folder.lineage[0], is_from_file)


def _twin(path: Path) -> Path:
    return StateFolder(path.parent).spare_exclusions


def _read(path: Path) -> dict[str, Verdict | str]:
    """The list is kept twice, and the stricter of the two holds, so that damage to one lets nothing in."""
    found, errors = dict[str, Verdict | str](), []
    for file in (path, _twin(path)):
        try:
            listed = load_json(file, dict[str, Verdict | str]) or {}
        except MmwdError as error:
            errors.append(error)
            continue
        for name, each in listed.items():
            known = found.get(name)
            found[name] = _both(known, each) if isinstance(known, Verdict) and isinstance(each, Verdict) else each
    if len(errors) > _twin(path).exists():
        raise errors[0]
    return found


def _both(one: Verdict, other: Verdict) -> Verdict:
    return msgspec.structs.replace(max(one, other, key=lambda each: each.treatment), area=one.area | other.area)


@contextmanager
def _changing(path: Path, *, is_rewritten: bool = False) -> Iterator[dict[str, Verdict]]:
    """mmwctl, the daemon and its workers all write here. Format 1 had only a word for each folder."""
    with StateFolder(private_folder(path.parent)).exclusions_lock.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = _read(path)
        verdicts = {
            name: verdict_on(name, "local" if each == "local" else "excluded") if isinstance(each, str) else each
            for name, each in before.items()
        }
        yield verdicts
        for file in (path, _twin(path)) if verdicts != before or is_rewritten else ():
            save_json(file, verdicts)


def load_verdicts(path: Path) -> dict[str, Verdict]:
    """By the folder or project that each was given for."""
    listed = _read(path)
    if any(isinstance(each, str) for each in listed.values()):
        with _changing(path) as verdicts:
            return verdicts
    return {name: each for name, each in listed.items() if isinstance(each, Verdict)}


def _same(verdicts: dict[str, Verdict], name: str, identity: int) -> list[str]:
    return [
        known
        for known, each in verdicts.items()
        if comparable(known) == comparable(name) or each.identity == identity != 0
    ]


def leave_out(path: Path, name: str, given: Verdict) -> None:
    """It takes the place of earlier verdicts on that folder, and covers all that they did.

    A file never loosens a command's.
    """
    with _changing(path) as verdicts:
        earlier = _same(verdicts, name, given.identity)
        if given.is_from_file and (ordered := [verdicts[each] for each in earlier if not verdicts[each].is_from_file]):
            given = msgspec.structs.replace(
                given, how=max([given, *ordered], key=lambda v: v.treatment).how, is_from_file=False
            )
        for each in earlier:
            verdicts[each] = msgspec.structs.replace(verdicts[each], how=given.how, is_from_file=given.is_from_file)
        verdicts[name] = msgspec.structs.replace(given, area=given.area | verdicts.get(name, given).area)
        add_restriction(path.parent)


def take_over(path: Path, given: dict[str, Verdict]) -> None:
    """Add a backup's verdicts, and write both files anew."""
    with _changing(path, is_rewritten=bool(given or _read(path))) as verdicts:
        verdicts |= {name: _both(verdicts.get(name, each), each) for name, each in given.items()}


def let_in(path: Path, name: str) -> None:
    identity = locate(name, "").lineage[0] if os.path.isabs(name) else 0
    if os.path.lexists(file := os.path.join(name, IGNORE_FILE)) and os.path.isabs(name):
        raise MmwdError(tr("{file} leaves it out. Delete that file first, and run this again.", file=file))
    with _changing(path) as verdicts:
        if not (known := _same(verdicts, name, identity)):
            raise NotFoundError(tr("{folder} is not on the list. `mmwctl exclude` shows it.", folder=name))
        for each in known:
            del verdicts[each]


def without_their_file(path: Path) -> list[str]:
    """The folders that stand, and stay out for a .mmwignore that is no longer in them."""
    by_file = [name for name, each in load_verdicts(path).items() if each.is_from_file]
    return [name for name in by_file if os.path.isdir(name) and not _by_file(name)]


def _by_file(folder: str) -> How | None:
    """The file excludes, whatever it holds, unless all that it says is `local`."""
    if not os.path.lexists(path := os.path.join(folder, IGNORE_FILE)):
        return None
    if not os.path.isfile(path):  # Opening a pipe would wait for ever.
        return "excluded"
    try:
        lines = Path(path).read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return "excluded"
    words = {line.partition("#")[0].strip().lower() for line in lines} - {""}
    return "local" if words == {"local"} else "excluded"


class Exclusions:
    """It remembers what it has seen on disk, so make a new one for each round of work."""

    def __init__(self, path: Path, store: Store, *, looks_on_disk: bool = True) -> None:
        self._path, self._store, self._made = path, store, time.monotonic()
        self._verdicts, self._left_outs, self._looks_on_disk = load_verdicts(path), LeftOuts(store.db), looks_on_disk
        self._looked_at: set[str] = set()

    def renewed(self) -> "Exclusions":
        """For a long round: a change to the list holds at once, and a new .mmwignore within a second."""
        is_current = time.monotonic() - self._made < _TRUSTED_S and load_verdicts(self._path) == self._verdicts
        return self if is_current else Exclusions(self._path, self._store)

    def names(self) -> list[str]:
        return list(self._verdicts)

    def look_for_files(self, folders: Collection[Folder]) -> None:
        paths = {
            path for each in folders for path in (each.path, each.real, os.path.join(each.checkout.root, each.inside))
        }
        around = {above for path in paths if os.path.isabs(path) for above in and_above(os.path.normpath(path))}
        for folder in sorted(around - self._looked_at) if self._looks_on_disk else ():
            if how := _by_file(folder):
                known, given = self._verdicts.get(folder), verdict_on(folder, how, is_from_file=True)
                is_known = known and (known.how == how or (known.how == "excluded" and not known.is_from_file))
                if not (known and is_known and given.area <= known.area):
                    leave_out(self._path, folder, given)
                    self._verdicts = load_verdicts(self._path)
            self._looked_at.add(folder)

    def recorded(self, client: str, session: str) -> tuple[Folder, ...]:
        """Where a session that was left out had worked."""
        return self._left_outs.get(session_subject(client, session)).folders

    def of_session(self, session: Session) -> Treatment:
        """It is treated as strictly as any folder that it worked in."""
        return self.judge(session_subject(*session.key), session.folders)

    def is_private(self, note: Note) -> bool:
        return bool(note.folder and self.judge(note.id, [note.folder]))

    def judge(self, subject: str, folders: Sequence[Folder]) -> Treatment:
        """A verdict that has once caught a subject keeps it, even if its project comes to be seen otherwise."""
        self.look_for_files(folders)
        if not self._verdicts:
            return Treatment.SYNCED
        before, coverage = self._left_outs.get(subject), self._store.coverage()
        every = tuple(dict.fromkeys([*before.folders, *folders]))
        caught = tuple(
            name
            for name, each in self._verdicts.items()
            if name in before.verdicts or coverage.covers(each.area, every)
        )
        if caught and LeftOut(every, caught) != before and self._looks_on_disk:
            self._left_outs.put(subject, LeftOut(every, caught))
        return max((self._verdicts[name].treatment for name in caught), default=Treatment.SYNCED)
