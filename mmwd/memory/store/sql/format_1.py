"""Upgrade an archive of format 1, in which a project was one name and a folder only a path."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec.msgpack import decode, encode

from mmwd.clients import MEMORY_FOLDER
from mmwd.memory.store.entries import Entry, ForgetPast, Rule, kind_of
from mmwd.memory.store.model import Checkout, Folder
from mmwd.memory.store.projects.areas import area_of_label
from mmwd.memory.store.projects.grouping import sighting_of
from mmwd.memory.store.projects.paths import below, unseen_folder
from mmwd.memory.store.sql.database import Database

_DONE = 1


def _folders(project: str, paths: list[str], device: str) -> list[Folder]:
    """The project was the remote of the first folder, or else the root of its repository, or else that folder."""
    if not project:
        return [unseen_folder(path, device) for path in paths]
    first = next(iter(paths), "")
    if project.startswith("/"):
        checkout = Checkout(device, project, is_repository=first not in ("", project))
        main = Folder(first or project, checkout, below(first, project) or "")
    else:
        main = unseen_folder(first, device, project) if first else Folder("", Checkout(device, "", project, 0, True))
    return [main, *(unseen_folder(path, device) for path in paths[1:])]


def upgrade_archive(db: Database) -> None:
    checkouts: dict[tuple[str, str], set[Checkout]] = defaultdict(set)  # By memory, and by the account it came from.
    pulled = "SELECT DISTINCT memory, client, session, source FROM branches WHERE source >= 'account:' AND source < 'b'"
    sources = {tuple(row[:3]): row[3] for row in db.rows(pulled)}
    for *key, project, paths, device in db.rows(
        "SELECT memory, client, session, project, folders, device FROM sessions"
    ):
        folders, (memory, client, session) = _folders(project, decode(paths), device), key
        db.run("UPDATE sessions SET folders = ? WHERE memory = ? AND client = ? AND session = ?", encode(folders), *key)
        for checkout in {folder.checkout for folder in folders}:
            db.run("INSERT INTO session_checkouts VALUES (?, ?, ?, ?)", memory, checkout.id, session, client)
            checkouts[memory, sources.get(tuple(key), "")].add(checkout)
    kinds = "kind IN ('mark', 'forget-rule', 'forget-session') OR (kind = 'note' AND id >= 'n-' AND id < 'n.')"
    for memory, source, arrived, body in db.rows(f"SELECT memory, source, arrived, body FROM entries WHERE {kinds}"):
        if entry := _upgraded(db, memory, decode(body), arrived):
            sql = "UPDATE entries SET kind = ?, body = ? WHERE memory = ? AND id = ?"
            db.run(sql, kind_of(entry), encode(entry), memory, entry.id)
            if isinstance(entry, Rule | ForgetPast):
                db.run("INSERT INTO verdicts VALUES (?, ?, ?)", memory, entry.id, _DONE)
            elif folder := getattr(entry, "folder", None):
                checkouts[memory, source].add(folder.checkout)
    for (memory, source), seen in checkouts.items():
        for sighting in map(sighting_of, sorted(seen, key=lambda each: each.id)):
            number = db.value("UPDATE memories SET seq = seq + 1 WHERE memory = ? RETURNING seq", memory)
            sql = "INSERT INTO entries VALUES (?, ?, ?, '', ?, 0, ?, 0, '', ?) ON CONFLICT DO NOTHING"
            db.run(sql, memory, sighting.id, kind_of(sighting), number, source, encode(sighting))


def _upgraded(db: Database, memory: str, old: dict[str, Any], arrived: int) -> Entry | None:
    match old:
        case {"kind": "note", "project": project}:
            folder = _folders(project, [], old.get("device", ""))[0]
            old["folder"] = msgspec.to_builtins(folder)
        case {"kind": "mark", "flag": "overruled", "value": True}:  # It gave way to one of the other versions.
            sql = "SELECT id FROM entries WHERE memory = ? AND id != ? AND topic != '' AND topic = "
            own = "(SELECT topic FROM entries WHERE memory = ? AND id = ?)"
            old["in_favour_of"] = [row[0] for row in db.rows(sql + own, *(memory, old["note"]) * 2)]
        case {"kind": "forget-rule"}:
            area = sorted(area_of_label(old["project"])) if old.get("project") else []
            return Rule(old["id"], old["issued"], area, old.get("before", 0))
        case {"kind": "forget-session"} if old["session"].startswith(MEMORY_FOLDER):
            return ForgetPast(old["id"], old["client"], old["session"], through=arrived)
        case _:
            return None
    entry: Entry = msgspec.convert(old, Entry)
    return entry
