"""Export and deletion of an account, or of one end user of its app."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from mmwd import clock
from mmwd.errors import MmwdError, NotFoundError
from mmwd.files import new_private_file
from mmwd.hub.accounts.accounts import Account
from mmwd.hub.accounts.audit import OPERATOR
from mmwd.hub.db import deletion
from mmwd.hub.db.storage import Storage
from mmwd.hub.signin.oauth.grants import Grants
from mmwd.hub.sync.devices import Devices
from mmwd.memory.store.entries import Note, kind_of
from mmwd.memory.store.notes import Notes
from mmwd.memory.store.store import Store
from mmwd.texts import tr

_PAGE = 200


def _memories(storage: Storage, account: Account, end_user: str | None) -> dict[str, str]:
    """By their folders in an export."""
    users = storage.end_users.of(account.id)
    if end_user is None:
        return {"memory": account.id} | {f"end-users/{name}": memory for name, memory in users.items()}
    if end_user not in users:
        raise NotFoundError(
            tr(
                "{name} has no end user {end_user!r}. Their ids are told apart by letter case.",
                name=account.name,
                end_user=end_user,
            )
        )
    return {f"end-users/{end_user}": users[end_user]}


def _note_lines(store: Store) -> Iterator[bytes]:
    notes, projects, seen = Notes(store), store.projects(), 0
    while page := store.ledger.between(seen, 1 << 60, [kind_of(Note)], _PAGE):
        seen = page[-1].seq
        for note in (stored.entry for stored in page if isinstance(stored.entry, Note)):
            more = {"created": clock.to_iso(note.created), "flags": sorted(notes.flags(note))}
            more |= {"project": projects.label(note.folder), "folder": note.folder.path} if note.folder else {}
            yield msgspec.json.encode(msgspec.to_builtins(note) | more) + b"\n"


def _session_lines(store: Store) -> Iterator[bytes]:
    projects = store.projects()
    for each in store.archive.sessions():
        where = {"project": projects.label_of(each), "folders": list(dict.fromkeys(f.path for f in each.folders))}
        yield msgspec.json.encode(msgspec.structs.asdict(each) | where) + b"\n"


def _files(store: Store) -> Iterator[tuple[str, Iterable[bytes]]]:
    archive = store.archive
    yield "notes.jsonl", _note_lines(store)
    yield "sessions.jsonl", _session_lines(store)
    for stream in dict.fromkeys(branch.stream for branch in archive.branches()):
        for number, leaf in enumerate(archive.tree(stream).leaves(), 1):
            name = f"sessions/{stream.client}/{stream.session}/branch-{number}"
            yield f"{name}/{stream.name}" if stream.name else f"{name}.jsonl", archive.chunks(archive.path(leaf))


def export(storage: Storage, name: str, end_user: str | None, target: Path, actor: str = OPERATOR) -> None:
    account = storage.accounts.named(name)
    memories = _memories(storage, account, end_user)
    with new_private_file(target) as partial, ZipFile(partial, "w", ZIP_DEFLATED) as bundle:
        if end_user is None:
            about = {
                "account": account,
                "keys": storage.accounts.keys(account),
                "apps": Grants(storage).of(account),
                "sharing": storage.shares.of(account),
                "devices": Devices(storage.db, account.id).all(),
                "audit": storage.audit.latest(account.name, 1 << 60, account.created),
            }
            bundle.writestr("account.json", msgspec.json.format(msgspec.json.encode(about)))
        for folder, memory in memories.items():
            for path, chunks in _files(storage.store(memory)):
                with bundle.open(f"{folder}/{path}", "w", force_zip64=True) as file:
                    file.writelines(chunks)
    storage.audit.record(account.name, "exported", actor, memories=len(memories))


def delete(storage: Storage, name: str, end_user: str | None) -> None:
    account, db = storage.accounts.named(name), storage.db
    # Its keys go first and the account last, so that nothing comes in meanwhile and it can be run again.
    if end_user is None:
        deletion.delete_credentials(db, account.id)
    memories = list(_memories(storage, account, end_user).values())
    for memory in memories:
        deletion.delete_memory(db, memory)
    with db.transaction():
        if end_user is None:
            storage.accounts.delete(account)
            storage.audit.drop_reads(account.name)
            storage.audit.record(account.name, "account_deleted", memories=len(memories))
        else:
            storage.audit.record(account.name, "end_user_deleted", memory=memories[0])
    for memory in memories:
        shutil.rmtree(storage.indexes / memory, ignore_errors=True)
    if not db.drop_log():
        raise MmwdError(tr("It is deleted, but the database's log was in use and may hold its bytes. Restart the hub."))
