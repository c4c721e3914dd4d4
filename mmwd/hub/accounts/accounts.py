"""Accounts, their plans, and the keys that open them."""

import hashlib
import re
import secrets
import string
from functools import lru_cache
from typing import Any, Literal

import msgspec

from mmwd import clock
from mmwd.errors import NotFoundError, UsageError
from mmwd.hub.accounts.audit import OPERATOR, Audit
from mmwd.hub.refusals import RefusalError
from mmwd.memory.store.projects.extent import Extent
from mmwd.memory.store.sql.database import Database
from mmwd.sync.wire import NOTICE
from mmwd.texts import tr

Subscription = Literal["active", "none", "grace", "suspended"]
KeyKind = Literal["person", "service"]

_NAME = re.compile(r"[a-z0-9][a-z0-9._@+-]{0,127}")
_PREFIXES: dict[KeyKind, str] = {"person": "mmw_", "service": "tm_"}
_DIGITS, _KEY_CHARACTERS = string.ascii_letters + string.digits, 43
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
    subscription: Subscription  # As it stands now, with its dates applied.
    org: str | None
    access_until: int | None
    paid_until: int | None
    grace_days: int

    @property
    def notice(self) -> str:
        return NOTICE + _NOTICES[self.subscription] if self.subscription in _NOTICES else ""

    @property
    def reads(self) -> bool:
        return self.subscription in ("active", "grace")


class Key(msgspec.Struct, frozen=True):
    id: str
    account: str
    kind: KeyKind
    writes: bool
    created: int
    expires: int | None
    revoked: int | None
    projects: tuple[Extent, ...] = ()


class Access(msgspec.Struct, frozen=True):
    """What one bearer may do."""

    account: Account
    credential: str  # The id of its key or grant, for logs.
    may_write: bool
    reads_transcripts: bool = True
    is_grant: bool = False  # A person let an app in, so it reaches their own memory and no end user's.
    device: str = ""  # If the bearer is a device's own credential.
    projects: tuple[Extent, ...] = ()  # If it reaches only these.

    @property
    def reads(self) -> bool:
        return self.account.reads

    @property
    def writes(self) -> bool:
        return self.may_write and self.account.subscription == "active"


_ACCOUNT_COLUMNS = ", ".join(Account.__struct_fields__)
_KEY_COLUMNS = ", ".join(Key.__struct_fields__)
STANDING = ", ".join(
    [
        "(SELECT access_until FROM orgs WHERE orgs.name = org)",
        *(f"accounts.{each}" for each in Account.__struct_fields__),
    ]
)
_VALID = "keys.revoked IS NULL AND (expires IS NULL OR expires > ?)"
_BY_KEY = f"""
    SELECT keys.id, kind, writes, projects, '', 0, {STANDING} FROM keys JOIN accounts ON accounts.id = keys.account
    WHERE hash = ? AND {_VALID}
    UNION ALL
    SELECT keys.id, kind, writes, projects, device, registrations.revoked, {STANDING} FROM credentials
    JOIN keys ON keys.id = credentials.key JOIN accounts ON accounts.id = keys.account
    JOIN registrations ON registrations.memory = keys.account AND registrations.id = device
    WHERE credentials.hash = ? AND {_VALID}
"""


def hashed(secret: str) -> str:
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


def new_secret(kind: KeyKind, seed: str = "") -> str:
    """A seed, which must be a secret as long, gives the same one each time."""
    number = int(hashed(seed), 16) if seed else secrets.randbits(256)
    return _PREFIXES[kind] + "".join(
        _DIGITS[number // len(_DIGITS) ** at % len(_DIGITS)] for at in range(_KEY_CHARACTERS)
    )


def _lapsed(account: Account) -> Account:
    if account.paid_until is None or account.subscription not in ("active", "grace"):
        return account
    if (overdue := clock.now() - account.paid_until) < 0:
        return account
    is_in_grace = overdue < account.grace_days * clock.DAY
    return msgspec.structs.replace(account, subscription="grace" if is_in_grace else "suspended")


def standing_of(org_until: int | None, *columns: Any) -> Account | None:
    """From the columns of STANDING. None if its access or its organisation's has ended."""
    account = _lapsed(Account(*columns))
    return None if any(until and until <= clock.now() for until in (account.access_until, org_until)) else account


def _admitted(*columns: Any) -> Account:
    if account := standing_of(*columns):
        return account
    raise RefusalError(403, "this account's access has ended")


@lru_cache(1024)
def limits_in(column: str) -> tuple[Extent, ...]:
    return msgspec.json.decode(column, type=tuple[Extent, ...])


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name.strip().lower()):
        raise UsageError(tr("{name!r} cannot be a name here. Use up to 128 letters, digits and . _ @ + -", name=name))
    return name.strip().lower()


class Accounts:
    def __init__(self, db: Database) -> None:
        self._db, self._audit = db, Audit(db)

    def _select(self, where: str, *arguments: object) -> list[Account]:
        rows = self._db.rows(f"SELECT {_ACCOUNT_COLUMNS} FROM accounts WHERE {where} ORDER BY name", *arguments)
        return [_lapsed(Account(*row)) for row in rows]

    def all(self) -> list[Account]:
        return self._select("TRUE")

    def members(self, org: str) -> list[Account]:
        return self._select("org = ?", org)

    def with_id(self, account_id: str) -> Account | None:
        return next(iter(self._select("id = ?", account_id)), None)

    def named(self, name: str) -> Account:
        if found := self._select("name = ?", name.strip().lower()):
            return found[0]
        raise NotFoundError(tr("There is no account {name!r}. `mmw-hub key add NAME` makes one.", name=name))

    def ensure(self, name: str) -> Account:
        self._db.run(
            "INSERT INTO accounts (id, name, created, subscription) VALUES (?, ?, ?, 'active') ON CONFLICT DO NOTHING",
            secrets.token_hex(12),
            checked_name(name),
            clock.now(),
        )
        return self.named(name)

    def change(self, name: str, **columns: object) -> Account:
        account = self.named(name)
        if columns.get("subscription") == "active" and (account.paid_until or clock.LATEST) <= clock.now():
            columns.setdefault("paid_until", None)  # Or the old date would undo the change.
        if columns:
            assignments = ", ".join(f"{column} = ?" for column in columns)
            self._db.run(f"UPDATE accounts SET {assignments} WHERE id = ?", *columns.values(), account.id)
            self._audit.record(account.name, "account_changed", **columns)
        return self.named(name)

    def delete(self, account: Account) -> None:
        self._db.run("DELETE FROM accounts WHERE id = ?", account.id)

    def orgs(self) -> dict[str, int | None]:
        """Each organisation, with when its members' access ends."""
        named = {account.org: None for account in self.all() if account.org}
        return dict(sorted((named | dict(self._db.rows("SELECT name, access_until FROM orgs"))).items()))

    def org_until(self, org: str | None) -> int | None:
        until: int | None = self._db.value("SELECT access_until FROM orgs WHERE name = ?", org or "")
        return until

    def end_org_access(self, name: str, until: int | None) -> None:
        org = checked_name(name)
        if org not in self.orgs():
            raise NotFoundError(
                tr("There is no organisation {name!r}. `mmw-hub account set NAME --org ORG` makes one.", name=name)
            )
        sql = "INSERT INTO orgs VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET access_until = excluded.access_until"
        self._db.run(sql, org, until)
        for member in self.members(org):
            self._audit.record(member.name, "org_changed", org=org, access_until=until)

    def keys(self, account: Account | None = None) -> list[Key]:
        return self._keys("account = ?", account.id) if account else self._keys("TRUE")

    def _keys(self, where: str, *arguments: object) -> list[Key]:
        rows = self._db.rows(f"SELECT {_KEY_COLUMNS} FROM keys WHERE {where} ORDER BY created", *arguments)
        return [
            Key(id, account, kind, bool(writes), created, expires, revoked, limits_in(projects))
            for id, account, kind, writes, created, expires, revoked, projects in rows
        ]

    def key_with(self, secret: str) -> Key | None:
        return next(iter(self._keys("hash = ?", hashed(secret))), None)

    def add_key(
        self,
        name: str,
        *,
        kind: KeyKind = "person",
        writes: bool = True,
        expires: int | None = None,
        projects: tuple[Extent, ...] = (),
        actor: str = OPERATOR,
        seed: str = "",
    ) -> tuple[Key, str]:
        """Gives the secret too, which cannot be had again."""
        secret = new_secret(kind, seed)
        key = Key(
            id=f"k-{secrets.token_hex(4)}",
            account=self.ensure(name).id,
            kind=kind,
            writes=writes,
            created=clock.now(),
            expires=expires,
            revoked=None,
            projects=projects,
        )
        self._db.run(
            f"INSERT INTO keys (hash, {_KEY_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)",
            hashed(secret),
            key.id,
            key.account,
            kind,
            int(writes),
            key.created,
            expires,
            msgspec.json.encode(projects).decode(),
        )
        limits = {"projects": [each.name for each in projects]} if projects else {}
        self._audit.record(
            checked_name(name), "key_added", actor, key=key.id, kind=kind, writes=writes, expires=expires, **limits
        )
        return key, secret

    def revoke_key(self, id_or_secret: str, actor: str = OPERATOR) -> Key:
        given = id_or_secret.strip()
        for key in self._keys("id = ? OR hash = ?", given.lower(), hashed(given)):
            self._db.run("UPDATE keys SET revoked = coalesce(revoked, ?) WHERE id = ?", clock.now(), key.id)
            self._audit.record(self._select("id = ?", key.account)[0].name, "key_revoked", actor, key=key.id)
            return key
        raise NotFoundError(tr("There is no such key. `mmw-hub key list` shows their ids."))

    def current(self, account_id: str) -> Account | None:
        """The account behind a bearer, refused if its access or its organisation's has ended."""
        row = self._db.row(f"SELECT {STANDING} FROM accounts WHERE id = ?", account_id)
        return _admitted(*row) if row else None

    def admit(self, secret: str, kind: KeyKind | None) -> Access | None:
        """Read from the database on every call, so that a revocation holds at once."""
        for key, key_kind, writes, projects, device, is_revoked, *standing in self._db.rows(
            _BY_KEY, *(hashed(secret), clock.now()) * 2
        ):
            if is_revoked:
                raise RefusalError(403, "this device was revoked")
            if kind in (None, key_kind):
                return Access(_admitted(*standing), key, bool(writes), device=device, projects=limits_in(projects))
        return None
