"""An organisation on a hub, filled through sync's own calls, with no daemon."""

import os
from contextlib import closing, contextmanager
from unittest.mock import patch

import msgspec
import zstandard

from mmwd import clock
from mmwd.hub.db.storage import Storage
from mmwd.memory.store.entries import Note
from mmwd.memory.store.model import Checkout, Folder, Session
from mmwd.memory.store.projects.extent import Extent
from mmwd.sync import wire
from tests.rig.transcripts import line, new_id

CALLER = wire.Caller("d1", "test", True, heard=1 << 40)


@contextmanager
def storage_of(hub):
    """As `mmw-hub` opens it, at less cost than running that."""
    with patch.dict(os.environ, MMW_HUB_DATABASE_URL=hub.database_url), closing((storage := Storage(hub.data)).db):
        yield storage


def folder(name, identity):
    return Folder(f"/work/{name}", Checkout("d1", f"/work/{name}", f"github.com/acme/{name}", identity, True))


def extent(place):
    return Extent(place.checkout.remote, (place.checkout.remote,), (place.checkout.id,))


def turn(session, place, text, **marks):
    """A prompt, an edit of walrus.py, and an answer."""
    call, edit = f"toolu_{new_id()}", {"file_path": f"{place.path}/walrus.py", "old_string": "a", "new_string": text}
    said = [
        ("user", text),
        ("assistant", [{"type": "tool_use", "id": call, "name": "Edit", "input": edit}]),
        ("user", [{"type": "tool_result", "tool_use_id": call, "content": "Done."}]),
        ("assistant", [{"type": "text", "text": f"Done: {text}"}]),
    ]
    about = {"cwd": place.path, "sessionId": session, "timestamp": clock.to_iso(clock.now()), **marks}
    return b"".join(
        line(about | {"type": role, "uuid": new_id(), "message": {"role": role, "content": content}})
        for role, content in said
    )


class Member:
    def __init__(self, hub, storage, name, org):
        self.name, self.key = name, storage.accounts.add_key(name)[1]
        storage.change_account(name, org=org)
        self.client = hub.client(self.key)

    def call(self, name, call, answer=None):
        return msgspec.msgpack.decode(self.client.sync(name, call).raise_for_status().content, type=answer or dict)

    def push(self, *entries):
        self.call("push", wire.PushCall(CALLER, list(entries)), wire.Pushed)

    def session(self, id, places, data):
        """Gives the id of its first message."""
        about, now = Session("claude", id, tuple(places), "d1", clock.now()), clock.now()
        piece = wire.Piece(about, "", 0, 0, "d1", "test", now, now, {}, [zstandard.compress(data)])
        return f"m{self.call('push', wire.PushCall(CALLER, pieces=[piece]), wire.Pushed).acks[0].branch}.0"

    def note(self, text, place, **fields):
        self.push(note := Note(f"n-{os.urandom(6).hex()}", text, clock.now(), folder=place, **fields))
        return note.id

    def share(self, place, *, sessions=True, hold=(), org="acme"):
        held = [wire.Named(each, is_whole=True) for each in hold]
        self.call("share", wire.ShareCall(wire.Share(extent(place), sessions), org, hold=held))

    def undo(self, name):
        return self.call("share", wire.ShareCall(undo=wire.Undo(name)), wire.Sharing).ended
