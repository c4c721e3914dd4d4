"""Put a session's history where another client looks for its own sessions."""

from pathlib import Path

import msgspec

from mmwd import clock
from mmwd.capture.restore import Restored
from mmwd.capture.roots import Root
from mmwd.clients import CLIENTS, Stream
from mmwd.clients.rows import to_line, to_record
from mmwd.clients.work.records import fields, string
from mmwd.files import write_atomically
from mmwd.handoff.history import History
from mmwd.handoff.writers import WRITERS, Destination, Model
from mmwd.memory.browse.work.conversation import Conversation
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.device.left_out import LeftOut, LeftOuts
from mmwd.memory.store.entries import session_subject
from mmwd.memory.store.model import Folder, Session
from mmwd.memory.store.store import Store
from mmwd.texts import tr

_USUAL_MODEL = Model("anthropic", "claude-sonnet-4-5")
_TAIL_BYTES = 1 << 20


def _last_model(archive: Archive, device: str, client: str) -> Model:
    """OpenCode goes on with the model that the last prompt names, so it should be one that the person has."""
    for branch in archive.latest_transcripts(device, client, 5):
        tail = archive.read(archive.path(branch), max(0, branch.length - _TAIL_BYTES), branch.length)
        for line in (each for each in reversed(tail.splitlines()) if b'"providerID"' in each):
            data = fields(to_record(line).get("data"))
            named = fields(data.get("model")) or data
            if all(model := Model(string(named.get("providerID")), string(named.get("modelID") or named.get("id")))):
                return model
    return _USUAL_MODEL


def _inherited(store: Store, source: Session) -> list[Folder]:
    recorded = LeftOuts(store.db).get(session_subject(*source.key)).folders
    return [msgspec.structs.replace(each, is_destination=False) for each in (*source.folders, *recorded)]


def write_copy(
    store: Store, source: Conversation, history: History, root: Root, here: Folder, *, is_own: bool
) -> Restored:
    """The copy counts as having worked where its source did, so whatever leaves that out leaves the copy out too."""
    client, device, folder = CLIENTS[root.client], here.checkout.device, here.path
    inherited = _inherited(store, source.session) if is_own else []
    local = dict.fromkeys(each.path for each in inherited if each.checkout.device == device and each.path != folder)
    model = _last_model(store.archive, device, client.name) if client.has_database else _USUAL_MODEL
    session, records = WRITERS[client.name](history, Destination(folder, list(local), model))
    folders = LeftOut(tuple(dict.fromkeys([here, *inherited])))
    LeftOuts(store.db).put(session_subject(client.name, session), folders)
    client.prepare(Path(root.folder), folder)
    lines = list(map(to_line, records))
    if client.is_converted:
        files = client.documents(Path(root.folder), session, folder, lines)
    else:
        files = {client.place(Path(root.folder), Stream(client.name, session), folder, clock.now()): b"".join(lines)}
    for file, data in files.items():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(file, [data])
    remark = tr(
        "It was shortened to fit a model's context. Older turns in outline: {outlined}; left out: {left_out}.",
        outlined=history.outlined,
        left_out=history.left_out,
    )
    written_on = source.parts[-1].leaf.device
    return Restored(
        session=session,
        client=client.name,
        device=source.viewer.devices.get(written_on, written_on),
        folder=folder,
        command=client.command_after_restore(session, folder, str(next(iter(files)))),
        files=list(map(str, files)),
        branches=len(source.versions),
        remarks=[remark] if history.outlined else [],
        copy_of=source.session.session,
    )
