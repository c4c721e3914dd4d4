"""One request's way into one end user's memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mmwd.hub.accounts.accounts import Access
from mmwd.hub.hub import Hub
from mmwd.memory.store.items import Items


@dataclass(frozen=True)
class Visit:
    hub: Hub
    access: Access
    memory: str
    items: Items
    idempotency_key: str

    @contextmanager
    def adding(self) -> Iterator[None]:
        """A quota is shared by all of an account's memories, so with one they take turns."""
        account, db = self.access.account, self.hub.storage.db
        with db.transaction(self.memory if account.max_bytes is None else account.id), db.transaction(self.memory):
            yield

    def record_erasure(self, action: str, **counts: int) -> None:
        """The end user is named by the memory's random id, which means nothing once they are deleted."""
        self.items.store.archive.flush_erasures()
        self.hub.changed(self.memory)
        self.hub.storage.audit.record(
            self.access.account.name, action, self.access.credential, memory=self.memory, **counts
        )
