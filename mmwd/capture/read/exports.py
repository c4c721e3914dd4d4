"""Store the conversations of a chat service's data export."""

from collections.abc import Callable, Iterator
from typing import Any

from mmwd import clock
from mmwd.capture.read.admission import Admission
from mmwd.capture.read.rows import capture_table
from mmwd.capture.roots import Root, SourceFile, SourceTree
from mmwd.clients import CLIENTS, Stream
from mmwd.clients.exports import Conversation, ExportClient, Part, conversations_in
from mmwd.clients.work.records import fields
from mmwd.errors import MmwdError
from mmwd.logs import describe
from mmwd.memory.store.device.cursors import Cursors
from mmwd.memory.store.model import check_names
from mmwd.memory.store.store import Store
from mmwd.texts import tr

_BATCH_CHARACTERS, _BATCH_CONVERSATIONS = 1 << 20, 100  # For one commit. Other writers wait meanwhile.


class ExportImport:
    """What an earlier export brought is found in the archive, so no cursor outlasts its conversation.

    A conversation that has grown is extended, one that went another way gets a branch, and an older form adds nothing.
    """

    def __init__(self, store: Store, admission: Admission, path: str, faults: dict[str, str]) -> None:
        self._store, self._admission, self._path, self._faults = store, admission, path, faults
        self._cursors = Cursors(store.db)
        self._clients = [each for each in CLIENTS.values() if isinstance(each, ExportClient)]
        self.roots: set[Root] = set()
        self.states: dict[Stream, str] = {}

    def read(self, part: Part, advance: Callable[[int], None]) -> None:
        unread = 0
        for batch, size in self._batches(part):
            with self._store.db.transaction():
                unread += sum(not self._store_one(each) for each in batch)
            advance(size)
        if unread:
            reason = tr(
                "Conversations that are in neither claude.ai's form nor ChatGPT's: {count}. The others were read. If "
                "this is such an export, upgrade mmwd.",
                count=unread,
            )
            self._faults.setdefault(part.name, reason)

    def _batches(self, part: Part) -> Iterator[tuple[list[Any], int]]:
        batch, size = [], 0
        try:
            for value, length in conversations_in(part):
                batch.append(value)
                if (size := size + length) > _BATCH_CHARACTERS or len(batch) == _BATCH_CONVERSATIONS:
                    yield batch, size
                    batch, size = [], 0
        except (MmwdError, OSError) as error:
            self._faults[part.name] = describe(error)
        yield batch, size

    def _store_one(self, value: Any) -> bool:
        for client in self._clients:
            if conversation := client.read(fields(value)):
                return self._capture(Stream(client.name, conversation.chat.session), conversation)
        return False

    def _capture(self, stream: Stream, conversation: Conversation) -> bool:
        try:
            check_names(stream)
        except MmwdError:
            return False
        root, path = Root(stream.client, self._path), f"{self._path}/{stream.session}"
        written = min(conversation.updated or clock.now(), clock.now())
        file = SourceFile(SourceTree(root, self._path), path, 0, written, 0, stream.session)
        capture_table(self._store, self._admission, file, conversation.chat)
        if (cursor := self._cursors.get(path)) and (cursor.branch or cursor.state == "forgotten"):
            self.states[stream] = cursor.state
            self.roots.add(root)
        self._cursors.drop([path])
        return True
