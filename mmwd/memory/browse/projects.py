"""List projects, and take a person's word on what they are."""

import os
from collections import Counter
from typing import Literal

import msgspec

from mmwd.errors import NotFoundError, UsageError
from mmwd.masking import mask_text
from mmwd.memory.store.entries import Note, Regrouping
from mmwd.memory.store.projects.grouping import Project, Projects
from mmwd.memory.store.projects.paths import comparable
from mmwd.memory.store.projects.scope import Scope, shows_session
from mmwd.memory.store.store import Store
from mmwd.texts import tr

MAX_NAME_CHARACTERS = 200


class About(msgspec.Struct):
    id: str
    project: str
    names: list[str]
    sessions: int
    notes: int


def list_projects(store: Store, scope: Scope = None) -> list[About]:
    """The busiest first. A folder that sessions only passed through is none, unless it is a repository."""
    projects, sessions, homes = store.projects(), Counter[str](), set()
    for session in (each for each in store.archive.sessions() if shows_session(scope, each)):
        sessions.update({projects.of(each.checkout).id for each in session.folders if not session.is_memory_folder})
        homes |= {
            projects.of(f.checkout).id for f in session.folders if f.checkout.is_repository or f == session.main_folder
        }
    folders = [note.folder for note in (store.ledger.of_kind(Note) if scope is None else ()) if note.folder]
    notes = Counter(projects.of(folder.checkout).id for folder in folders)
    listed = [
        About(each.id, each.label, projects.names_of(each), sessions[each.id], notes[each.id])
        for each in projects.all
        if each.id in homes or notes[each.id]
    ]
    return sorted(listed, key=lambda each: (-each.sessions, each.project))


def labels(store: Store, scope: Scope = None) -> list[str]:
    """Quicker than the list, for a menu."""
    used = store.archive.checkouts_in_use()
    used &= scope.checkouts if scope else used
    return sorted({each.label for each in store.projects().all if not used.isdisjoint(each.checkouts)})


def one_project(projects: Projects, name: str) -> Project:
    found = projects.named(name, exact=True)
    if not found:
        raise NotFoundError(tr("There is no project {name!r}. `mmwctl projects` shows their names.", name=name))
    if len(found) > 1:
        matches = ", ".join(f"{each.label} ({each.id})" for each in found[:5])
        raise UsageError(
            tr(
                "That names {count} projects: {matches}. Give one in full, or its id.",
                count=len(found),
                matches=matches,
            )
        )
    return found[0]


def _regroup(
    store: Store, action: Literal["merge", "split", "rename"], checkouts: list[str], name: str = ""
) -> Project:
    turn = 1 + max((each.turn for each in store.projects().regroupings), default=0)
    store.add(Regrouping(os.urandom(12).hex(), action, turn, tuple(checkouts), name))
    return store.projects().of(store.projects().checkouts[checkouts[0]])


def _anchor(project: Project) -> str:
    """The checkout that is surest to stay in it."""
    return max(
        project.checkouts,
        key=lambda each: (bool(project.checkouts[each].identity), bool(project.checkouts[each].remote)),
    )


def merge(store: Store, first: Project, second: Project) -> Project:
    if first.id == second.id:
        raise UsageError(tr("Both are names of {project} already.", project=first.label))
    return _regroup(store, "merge", [_anchor(first), _anchor(second)])


def rename(store: Store, project: Project, name: str) -> Project:
    name = mask_text(name.strip())
    if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
        raise UsageError(tr("A project's name has 1 to {limit} characters, on one line.", limit=MAX_NAME_CHARACTERS))
    if any(each.id != project.id and each.label.casefold() == name.casefold() for each in store.projects().all):
        raise UsageError(tr("Another project is called {name!r}. Choose another name, or merge the two.", name=name))
    return _regroup(store, "rename", [_anchor(project)], name)


def split(store: Store, name: str) -> Project:
    """What was recorded under this remote or root becomes a project of its own."""
    project, wanted = one_project(store.projects(), name), comparable(name.strip().removesuffix("/")).casefold()
    known = {each for checkout in project.checkouts.values() for each in (checkout.remote, checkout.root) if each}
    exact = [each for each in known if comparable(each).casefold() == wanted]
    if len(found := exact or [each for each in known if each.casefold().endswith(f"/{wanted}")]) != 1:
        raise UsageError(tr("Give one of that project's names in full: {names}.", names=", ".join(sorted(known)[:10])))
    leaving = [key for key, each in project.checkouts.items() if store.projects().has_name(each, found[0])]
    if len(leaving) == len(project.checkouts):
        raise UsageError(
            tr(
                "All of that project has the name {name}, so nothing would be left. Give a name that only a part has.",
                name=found[0],
            )
        )
    return _regroup(store, "split", leaving[:1], found[0])
