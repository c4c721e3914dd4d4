"""One request's way into one end user's memory."""

from dataclasses import dataclass

from mmwd.hub.accounts import Access
from mmwd.hub.hub import Hub
from mmwd.memory.items import Items


@dataclass(frozen=True)
class Visit:
    hub: Hub
    access: Access
    memory: str
    items: Items
    idempotency_key: str

    def record_erasure(self, action: str, **counts: int) -> None:
        """The end user is named by the memory's random id, which means nothing once they are deleted."""
        self.items.store.archive.flush_erasures()
        self.hub.changed(self.memory)
        self.hub.storage.audit.record(
            self.access.account.name, action, self.access.credential, memory=self.memory, **counts
        )
