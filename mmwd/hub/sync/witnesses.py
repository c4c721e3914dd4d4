"""Random ids for a memory's changes, by which a device knows that the hub's history is the one that it saw."""

import secrets
from typing import NamedTuple

from mmwd.hub.db.storage import USED_BYTES
from mmwd.memory.store.model import Witness
from mmwd.memory.store.sql.database import Database

_MARK = "SELECT id FROM witnesses WHERE witnesses.memory = memories.memory AND number"
_GLANCE = f"""
    SELECT seq, ({_MARK} = seq), ({_MARK} = ?), ({USED_BYTES}), erasures, flushed FROM memories WHERE memory = ?
"""
_WITNESS = (
    "INSERT INTO witnesses VALUES (?, ?, ?) ON CONFLICT (memory, number) DO UPDATE SET id = witnesses.id RETURNING id"
)
# A device whose witness has gone compares everything again, which costs time and loses nothing.
KEPT_CHANGES = 1000
_DROP_OLD = """
    DELETE FROM witnesses WHERE memory = ? AND number < ?
    AND number NOT IN (SELECT witness FROM registrations WHERE memory = ?)
"""


class Glance(NamedTuple):
    """What nearly every call needs, in one round trip."""

    seq: int
    mark: str | None  # The latest change's random id, once a device has been told of that change.
    asked_mark: str | None
    used_bytes: int
    erasures: int
    flushed: int


class Witnesses:
    def __init__(self, db: Database, memory: str) -> None:
        self._db, self._memory = db, memory

    def glance(self, number: int = 0) -> Glance:
        return Glance(*self._db.row(_GLANCE, number, self._memory, self._memory, self._memory))

    def of(self, now: Glance) -> Witness:
        if now.mark or not now.seq:
            return Witness(now.seq, now.mark or "")
        with self._db.transaction(self._memory):
            mark = self._db.value(_WITNESS, self._memory, now.seq, secrets.token_hex(8))
            if mark.startswith("0"):  # One time in sixteen.
                self._db.run(_DROP_OLD, self._memory, now.seq - KEPT_CHANGES, self._memory)
            return Witness(now.seq, mark)
