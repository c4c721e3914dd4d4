"""A person's order to mask a secret that was missed."""

from collections import defaultdict

from mmwd.clients import Stream
from mmwd.errors import UsageError
from mmwd.masking import spellings
from mmwd.memory.store.entries import Entry, NoteRedaction, Redaction
from mmwd.memory.store.model import Branch
from mmwd.memory.store.secrets.redaction import MAX_SECRET_BYTES
from mmwd.memory.store.store import MIN_SECRET_BYTES, Store
from mmwd.texts import tr


class _OnHub:
    """What the hub is known to hold at this moment."""

    def __init__(self, store: Store) -> None:
        self._notes = {note.id for note in store.ledger.shared_notes()}
        self._branches: dict[Stream, list[Branch]] = defaultdict(list)
        for branch in store.archive.branches():
            self._branches[branch.stream].append(branch)

    def holds_secret_of(self, entry: Entry) -> bool:
        if isinstance(entry, Redaction) and entry.is_secret:
            return any(self._holds(entry.stream, spot.ranges[-1][1]) for spot in entry.spots)
        return isinstance(entry, NoteRedaction) and entry.note in self._notes

    def _holds(self, stream: Stream, end: int) -> bool:
        shared = [branch.shared for branch in self._branches[stream] if branch.fork < end <= branch.length]
        return min(shared, default=0) >= end


def redact(store: Store, secret: str) -> tuple[int, bool]:
    """Gives the number of places at which the secret stood, and whether the hub holds one of them.

    Only ranges travel, so from no other place can the hub learn the secret.
    """
    secret = secret.replace("\r\n", "\n").strip().removeprefix("\ufeff")
    if not MIN_SECRET_BYTES <= len(secret.encode()) <= MAX_SECRET_BYTES // 4 or "****" in secret:
        raise UsageError(
            tr(
                "A secret to redact has {min_secret_bytes} to {max_secret_bytes:,} bytes and is not a mask. "
                "Give all of it; for more text than that, use `mmwctl forget`.",
                min_secret_bytes=MIN_SECRET_BYTES,
                max_secret_bytes=MAX_SECRET_BYTES // 4,
            )
        )
    on_hub, before = _OnHub(store), store.archive.counters().seq
    store.learn_secrets(spellings(secret))
    places = store.sweep()
    return places, any(on_hub.holds_secret_of(each.entry) for each in store.ledger.between(before, 1 << 60))
