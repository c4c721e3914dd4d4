"""The devices that sync with a memory."""

from typing import NamedTuple

import msgspec

from mmwd import clock
from mmwd.hub.accounts.accounts import Access, hashed, new_secret
from mmwd.hub.refusals import RefusalError
from mmwd.memory.store.entries import ERASURE_KINDS, FORGETTING_KINDS
from mmwd.memory.store.sql.database import Database
from mmwd.sync import wire

MAX_DEVICES = 1000
_SEEN_PRECISION_MS = 60_000  # Finer would make every idle call a write.
_KEPT_CREDENTIALS = 5  # For each device: an answer may be lost, and mmwctl and the daemon may ask at once.
_ACTIVE, _REVOKED, _GONE = range(3)
_VOUCHED = "SELECT 1 FROM credentials WHERE account = ? AND device = ? AND voucher = ?"
_LAST = "(SELECT coalesce(max(seq), 0) FROM entries WHERE memory = ? AND kind IN {})"
_LAST_ERASURE, _LAST_FORGETTING = _LAST.format(ERASURE_KINDS), _LAST.format(FORGETTING_KINDS)


class Registration(NamedTuple):
    id: str
    name: str
    uploads: int
    key: str
    last_seen: int
    heard: int  # No byte is left there of what the changes up to this one erased.
    revoked: int
    report: str
    spared: int
    restriction: str


class Admitted(NamedTuple):
    restriction: str
    is_behind: bool  # Something was forgotten that it has not judged.


_COLUMNS = ", ".join(Registration._fields)


class Devices:
    def __init__(self, db: Database, memory: str) -> None:
        self._db, self._memory = db, memory

    def _registrations(self) -> list[Registration]:
        sql = f"SELECT {_COLUMNS} FROM registrations WHERE memory = ? ORDER BY name"
        return list(map(Registration._make, self._db.rows(sql, self._memory)))

    def _set(self, device: str, **columns: object) -> None:
        sql = f"UPDATE registrations SET {', '.join(f'{name} = ?' for name in columns)} WHERE memory = ? AND id = ?"
        self._db.run(sql, *columns.values(), self._memory, device)

    def enrol(self, call: wire.EnrolCall, access: Access) -> str:
        """Gives the device's credential."""
        caller, secret = call.caller, new_secret("person")
        with self._db.transaction(self._memory):
            registered = {each.id: each for each in self._registrations()}
            known = registered.get(caller.device)
            if known and known.revoked == _REVOKED:
                raise RefusalError(403, "this device was revoked")
            if (
                call.is_stored_key
                and not access.device
                and not (known and not known.revoked and known.key == access.credential)
            ):
                raise RefusalError(403, "this device is not linked with that key")
            if access.device and known and not self._db.row(_VOUCHED, self._memory, caller.device, access.device):
                raise RefusalError(403, "that device has a credential of its own")
            if not known and len(registered) >= MAX_DEVICES:
                self._db.run("DELETE FROM registrations WHERE memory = ? AND revoked = ?", self._memory, _GONE)
                if len(self._registrations()) >= MAX_DEVICES:
                    raise RefusalError(403, f"an account may have {MAX_DEVICES} devices")
            self._db.run(
                f"INSERT INTO registrations (memory, {_COLUMNS}) VALUES (?, ?, ?, 0, ?, ?, 0, 0, 'null', 0, '') "
                "ON CONFLICT (memory, id) DO UPDATE SET key = excluded.key, revoked = 0",
                *(self._memory, caller.device, caller.name, access.credential, clock.now()),
            )
            row = hashed(secret), self._memory, access.credential, caller.device, access.device, clock.now()
            self._db.run("INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?)", *row)
            own = "FROM credentials WHERE account = ? AND device = ?"
            kept = f"SELECT hash {own} ORDER BY created DESC LIMIT {_KEPT_CREDENTIALS}"
            self._db.run(f"DELETE {own} AND hash NOT IN ({kept})", *(self._memory, caller.device) * 2)
        return secret

    def admit(self, caller: wire.Caller, access: Access) -> Admitted:
        """Refresh what is known of a device."""
        sql = f"SELECT {_COLUMNS}, {_LAST_ERASURE}, {_LAST_FORGETTING} FROM registrations WHERE memory = ? AND id = ?"
        row = self._db.row(sql, *[self._memory] * 3, caller.device)
        if not row or access.device != caller.device:
            raise RefusalError(403, "sync takes a credential of the calling device")
        known, (erasure, forgetting) = Registration._make(row[:-2]), row[-2:]
        told = known._replace(name=caller.name, uploads=int(caller.uploads))
        told = told._replace(report=msgspec.json.encode(caller.report).decode()) if caller.report else told
        if (
            caller.witness.number
        ):  # Only the daemon knows these. Its word counts even if it is less, as after a restore.
            is_news = min(caller.erased, erasure) != min(known.heard, erasure)
            told = told._replace(heard=caller.erased if is_news else known.heard, spared=caller.spared)
        if told != known or clock.now() - known.last_seen >= _SEEN_PRECISION_MS:
            columns = {name: getattr(told, name) for name in ("name", "uploads", "report", "heard", "spared")}
            columns |= {"witness": caller.witness.number} if caller.witness.number else {}
            self._set(caller.device, last_seen=clock.now(), **columns)
        return Admitted(known.restriction, caller.heard < forgetting)

    def restrict(self, device: str, known: str, marks: list[str]) -> str:
        """A device that does not know the mark that is held has lost it, and does not replace it."""
        if not marks or (known and known not in marks):
            return known
        self._set(device, restriction=marks[-1])
        return marks[-1]

    def all(self) -> list[wire.Device]:
        erased = int(self._db.value(f"SELECT {_LAST_ERASURE}", self._memory))
        return [
            wire.Device(
                id=each.id,
                name=each.name,
                uploads=bool(each.uploads),
                last_seen=clock.to_iso(each.last_seen),
                revoked=bool(each.revoked),
                has_erased=each.heard >= erased,
                key=each.key,
                report=msgspec.json.decode(each.report, type=wire.Report | None),
                spared=each.spared,
            )
            for each in self._registrations()
            if each.revoked != _GONE
        ]

    def names(self) -> dict[str, str]:
        return {each.id: each.name for each in self._registrations()}

    def gone(self) -> list[str]:
        return [each.name for each in self._registrations() if each.revoked == _GONE]

    def revoke(self, wanted: str) -> str:
        """With it go the devices that began as copies of its state folder, and were never given a key."""
        name = wanted.strip().casefold()
        found = [each for each in self.all() if not each.revoked and name in (each.id, each.name.casefold())]
        if len(found) != 1:
            raise RefusalError(422, f"{len(found)} devices are called {wanted!r}. `mmwctl devices` shows their ids.")
        with self._db.transaction(self._memory):
            sql = "SELECT device, voucher FROM credentials WHERE account = ? ORDER BY created"
            vouchers, doomed = dict(self._db.rows(sql, self._memory)), [found[0].id]
            for device in doomed:
                self._set(device, revoked=_REVOKED)
                doomed += [each for each, voucher in vouchers.items() if voucher == device and each not in doomed]
        return found[0].id

    def remove(self, device: str) -> None:
        with self._db.transaction(self._memory):
            self._db.run("DELETE FROM credentials WHERE account = ? AND device = ?", self._memory, device)
            self._set(device, revoked=_GONE)
