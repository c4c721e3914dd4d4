"""A memory as a read-only tree of files."""

from typing import get_args

from mmwd.hub.memory_api import answers, requests
from mmwd.hub.memory_api.visit import Visit
from mmwd.memory.store.items import Items, Kind
from mmwd.memory.store.passages import PASSAGES, RECORDS, passages_of

_KINDS = {f"{kind}s": kind for kind in get_args(Kind)}
_SIBLINGS = 50
_GUIDE = (
    f"{PASSAGES} holds what was added, as messages/, documents/ and notes/, with a folder for each thread and a file "
    f"for each passage. {RECORDS} holds the dated facts drawn from each thread. Use search for a question, grep for "
    "exact words, around for a passage's neighbours, and history for how something changed."
)


def _entries(items: Items, path: str) -> list[str]:
    match path.strip().strip("/").split("/"):
        case [""]:
            return ["passages/", RECORDS]
        case ["passages"]:
            return ["memory/"]
        case ["passages", "memory"]:
            return [f"{folder}/" for folder in _KINDS]
        case ["passages", "memory", folder] if folder in _KINDS:
            return [f"{thread}/" for thread in items.threads(_KINDS[folder])]
        case ["passages", "memory", folder, thread] if folder in _KINDS:
            notes = items.in_thread(thread, _KINDS[folder])
            return [passage.path.rpartition("/")[2] for note in notes for passage in passages_of(note)]
        case ["records"]:
            return [f"{thread}.md" for thread in items.threads()]
    return []


def _text(items: Items, path: str) -> str | None:
    if passage := items.passage(path):
        return answers.Hit.of(passage).text
    if path.startswith(RECORDS):
        thread = path.removeprefix(RECORDS).removesuffix(".md")
        if versions := items.current_in(thread):
            return "\n".join(f"{fact.text} ({fact.id})" for each in versions for fact in items.facts(each.event))
    return None if path else _GUIDE


def ls(visit: Visit, given: requests.Path) -> answers.Listing:
    return answers.Listing(given.path, _entries(visit.items, given.path))


def read(visit: Visit, given: requests.Path) -> answers.File:
    path = given.path.strip().strip("/")
    if (text := _text(visit.items, path)) is not None:
        return answers.File(given.path, text)
    siblings = _entries(visit.items, path) or _entries(visit.items, path.rpartition("/")[0])
    return answers.File(given.path, error="There is no such file.", siblings=siblings[:_SIBLINGS])


def overview(visit: Visit, _: requests.Overview) -> answers.Outline:
    manifest = visit.items.counts() | {"threads": len(visit.items.threads())}
    return answers.Outline([*(f"{PASSAGES}{folder}/" for folder in _KINDS), RECORDS], manifest, _GUIDE)
