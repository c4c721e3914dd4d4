"""The devices that sync with a memory."""

import msgspec

from mmwd import clock
from mmwd.hub.refusals import RefusalError
from mmwd.memory.store.entries import ERASURE_KINDS
from mmwd.memory.store.sql.database import Database
from mmwd.sync import wire

MAX_DEVICES = 1000
_SEEN_PRECISION_MS = 60_000  # Finer would make every idle call a write.
_LAST_ERASURE = f"(SELECT coalesce(max(seq), 0) FROM entries WHERE memory = ? AND kind IN {ERASURE_KINDS})"


class Devices:
    def __init__(self, db: Database, memory: str) -> None:
        self._db, self._memory = db, memory

    def _last_erasure(self) -> int:
        return int(self._db.value(f"SELECT {_LAST_ERASURE}", self._memory))

    def admit(self, caller: wire.Caller, key: str, heard: int = 0) -> None:
        """Register a device, or refresh what is known of it. It has taken in every change up to `heard`."""
        columns = "name, uploads, key, last_seen, heard, revoked, report"
        sql = f"SELECT {columns}, {_LAST_ERASURE} FROM registrations WHERE memory = ? AND id = ?"
        known, now = self._db.row(sql, self._memory, self._memory, caller.device), clock.now()
        if known and known[5]:
            raise RefusalError(403, "this device was revoked")
        if not known and len(self.all()) >= MAX_DEVICES:
            raise RefusalError(403, f"an account may have {MAX_DEVICES} devices")
        heard = max(heard, known[4] if known else 0)
        report = known[6] if known and not caller.report else msgspec.json.encode(caller.report).decode()
        is_current = (
            known and tuple(known[:3]) == (caller.name, caller.uploads, key) and now - known[3] < _SEEN_PRECISION_MS
        )
        if not is_current or report != known[6] or known[4] < min(heard, known[7]):
            self._db.run(
                "INSERT INTO registrations VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?) ON CONFLICT (memory, id) DO UPDATE SET "
                "name = excluded.name, uploads = excluded.uploads, key = excluded.key, "
                "last_seen = excluded.last_seen, heard = excluded.heard, report = excluded.report",
                self._memory,
                caller.device,
                caller.name,
                int(caller.uploads),
                key,
                now,
                heard,
                report,
            )

    def all(self) -> list[wire.Device]:
        columns = "id, name, uploads, last_seen, revoked, heard, key, report"
        sql = f"SELECT {columns} FROM registrations WHERE memory = ? ORDER BY name"
        erased = self._last_erasure()
        return [
            wire.Device(
                id=device,
                name=name,
                uploads=bool(uploads),
                last_seen=clock.to_iso(seen),
                revoked=bool(revoked),
                has_erased=heard >= erased,
                key=key,
                report=msgspec.json.decode(report, type=wire.Report | None),
            )
            for device, name, uploads, seen, revoked, heard, key, report in self._db.rows(sql, self._memory)
        ]

    def revoke(self, wanted: str) -> str:
        name = wanted.strip().casefold()
        found = [each for each in self.all() if not each.revoked and name in (each.id, each.name.casefold())]
        if len(found) != 1:
            raise RefusalError(422, f"{len(found)} devices are called {wanted!r}. `mmwctl devices` shows their ids.")
        self._db.run("UPDATE registrations SET revoked = 1 WHERE memory = ? AND id = ?", self._memory, found[0].id)
        return found[0].id

    def remove(self, device: str) -> None:
        self._db.run("DELETE FROM registrations WHERE memory = ? AND id = ? AND revoked = 0", self._memory, device)
