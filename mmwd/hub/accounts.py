"""Accounts, their plans, and the keys that open them."""

import hashlib
import re
import secrets
import string
from typing import Literal

import msgspec

from mmwd import clock
from mmwd.errors import NotFoundError, UsageError
from mmwd.hub.refusals import RefusalError
from mmwd.memory.database import Database
from mmwd.sync.wire import NOTICE

Subscription = Literal["active", "none", "grace", "suspended"]
KeyKind = Literal["person", "service"]

_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,127}")
_PREFIXES: dict[KeyKind, str] = {"person": "mmw_", "service": "tm_"}
_KEY_CHARACTERS = 43
_NOTICES = {
    "none": "This account has no active subscription. Ask the hub's operator for one.",
    "grace": "This account is read-only during the grace period. Renew the subscription to save again.",
    "suspended": "This account is suspended. Ask the hub's operator to restore it.",
}


class Account(msgspec.Struct, frozen=True):
    id: str
    name: str
    created: int
    max_bytes: int | None
    history_days: int | None
    subscription: Subscription
    org: str | None
    access_until: int | None

    @property
    def notice(self) -> str:
        return NOTICE + _NOTICES[self.subscription] if self.subscription in _NOTICES else ""


class Key(msgspec.Struct, frozen=True):
    id: str
    account: str
    kind: KeyKind
    writes: bool
    created: int
    expires: int | None
    revoked: int | None


class Access(msgspec.Struct, frozen=True):
    account: Account
    key: Key

    @property
    def reads(self) -> bool:
        return self.account.subscription in ("active", "grace")

    @property
    def writes(self) -> bool:
        return bool(self.key.writes) and self.account.subscription == "active"


_ACCOUNT_COLUMNS = ", ".join(Account.__struct_fields__)
_KEY_COLUMNS = ", ".join(Key.__struct_fields__)


def _hashed(secret: str) -> str:
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


class Accounts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self, where: str = "TRUE", *arguments: object) -> list[Account]:
        rows = self._db.rows(f"SELECT {_ACCOUNT_COLUMNS} FROM accounts WHERE {where} ORDER BY name", *arguments)
        return [Account(*row) for row in rows]

    def named(self, name: str) -> Account:
        if found := self.all("name = ?", name.strip().lower()):
            return found[0]
        raise NotFoundError(f"There is no account {name!r}. `mmw-hub key add NAME` makes one.")

    def ensure(self, name: str) -> Account:
        if not _NAME.fullmatch(name.strip().lower()):
            raise UsageError(f"{name!r} cannot name an account. Use up to 128 letters, digits and . _ @ + -")
        self._db.run(
            "INSERT INTO accounts (id, name, created, subscription) VALUES (?, ?, ?, 'active') ON CONFLICT DO NOTHING",
            secrets.token_hex(12),
            name.strip().lower(),
            clock.now(),
        )
        return self.named(name)

    def change(self, name: str, **columns: object) -> Account:
        account = self.named(name)
        if columns:
            assignments = ", ".join(f"{column} = ?" for column in columns)
            self._db.run(f"UPDATE accounts SET {assignments} WHERE id = ?", *columns.values(), account.id)
        return self.named(name)

    def keys(self, where: str = "TRUE", *arguments: object) -> list[Key]:
        rows = self._db.rows(f"SELECT {_KEY_COLUMNS} FROM keys WHERE {where} ORDER BY created", *arguments)
        return [Key(row[0], row[1], row[2], bool(row[3]), *row[4:]) for row in rows]

    def add_key(
        self, name: str, *, kind: KeyKind = "person", writes: bool = True, expires: int | None = None
    ) -> tuple[Key, str]:
        """Gives the secret too, which cannot be had again."""
        alphabet = string.ascii_letters + string.digits
        secret = _PREFIXES[kind] + "".join(secrets.choice(alphabet) for _ in range(_KEY_CHARACTERS))
        key = Key(
            id=f"k-{secrets.token_hex(4)}",
            account=self.ensure(name).id,
            kind=kind,
            writes=writes,
            created=clock.now(),
            expires=expires,
            revoked=None,
        )
        self._db.run(
            f"INSERT INTO keys (hash, {_KEY_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
            _hashed(secret),
            key.id,
            key.account,
            kind,
            int(writes),
            key.created,
            expires,
        )
        return key, secret

    def revoke_key(self, id_or_secret: str) -> Key:
        given = id_or_secret.strip()
        for key in self.keys("id = ? OR hash = ?", given.lower(), _hashed(given)):
            self._db.run("UPDATE keys SET revoked = coalesce(revoked, ?) WHERE id = ?", clock.now(), key.id)
            return key
        raise NotFoundError("There is no such key. `mmw-hub key list` shows their ids.")

    def admit(self, authorization: str, kind: KeyKind) -> Access:
        """Read from the database on every call, so that a revocation holds at once."""
        scheme, _, secret = authorization.strip().partition(" ")
        now = clock.now()
        for key in self.keys("hash = ?", _hashed(secret.strip())) if scheme.lower() == "bearer" else ():
            if key.kind == kind and not key.revoked and (key.expires is None or now < key.expires):
                account = self.all("id = ?", key.account)[0]
                if account.access_until is not None and account.access_until <= now:
                    raise RefusalError(403, "this account's access has ended")
                return Access(account, key)
        raise RefusalError(401, "a bearer this service issued is required", {"WWW-Authenticate": "Bearer"})
