"""What people have allowed apps to do, and the codes and tokens that carry it."""

import secrets
from typing import Literal

import msgspec

from mmwd import clock
from mmwd.hub.accounts.accounts import Access, Account, hashed, limits_in
from mmwd.hub.db.storage import Storage
from mmwd.hub.options import Options
from mmwd.memory.store.projects.extent import Extent

Kind = Literal["code", "access", "refresh"]

READ_SCOPE, WRITE_SCOPE = "memory:read", "memory:write"
PERSON_PATHS = ("/mcp", "/research/mcp")
MCP_PATHS = (*PERSON_PATHS, "/v1/mcp")
ACCESS_PREFIX = "mmwa_"
_PREFIXES: dict[Kind, str] = {"code": "mmwc_", "access": ACCESS_PREFIX, "refresh": "mmwr_"}
_CODE_S = 300
_TOKENS_OF_A_KIND = 100


class Grant(msgspec.Struct, frozen=True):
    id: str
    account: str
    app: str
    redirect: str
    audience: str
    writes: int
    transcripts: int
    created: int
    renewed: int | None  # None until its code is exchanged.
    projects: str = "[]"  # JSON.

    @property
    def limits(self) -> tuple[Extent, ...]:
        return limits_in(self.projects)


class Token(msgspec.Struct, frozen=True):
    grant: Grant
    writes: bool
    expires: int
    challenge: str


def audience_of(resource: str, hub_url: str) -> str | None:
    """None if that resource is not here. The hub as a whole, or no resource, stands for every MCP endpoint."""
    known = {"": "", hub_url: ""} | {hub_url + path: path for path in MCP_PATHS}
    return known.get(resource.lower().rstrip("/"))


class Grants:
    def __init__(self, storage: Storage) -> None:
        self._db, self._accounts, self._audit = storage.db, storage.accounts, storage.audit

    def _select(self, where: str, *arguments: object) -> list[Grant]:
        sql = f"SELECT {', '.join(Grant.__struct_fields__)} FROM grants WHERE {where} ORDER BY created"
        return [Grant(*row) for row in self._db.rows(sql, *arguments)]

    def of(self, account: Account) -> list[Grant]:
        alive = "EXISTS (SELECT 1 FROM tokens WHERE grant_id = grants.id AND expires > ?)"
        return self._select(f"account = ? AND {alive}", account.id, clock.now())

    def _issue(self, grant: Grant, kind: Kind, writes: bool, lifetime_s: int, challenge: str = "") -> str:
        secret, expires = _PREFIXES[kind] + secrets.token_urlsafe(32), clock.now() + lifetime_s * 1000
        row = hashed(secret), grant.account, grant.id, kind, int(writes), expires, challenge
        self._db.run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        same = "FROM tokens WHERE grant_id = ? AND kind = ?"
        kept = f"SELECT hash {same} ORDER BY expires DESC LIMIT {_TOKENS_OF_A_KIND}"
        self._db.run(f"DELETE {same} AND hash NOT IN ({kept})", grant.id, kind, grant.id, kind)
        self._db.run("DELETE FROM tokens WHERE expires <= ?", clock.now())
        return secret

    def allow(
        self,
        account: Account,
        app: str,
        redirect: str,
        audience: str,
        challenge: str,
        *,
        writes: bool,
        transcripts: bool,
        projects: tuple[Extent, ...] = (),
    ) -> str:
        """Gives the authorization code."""
        name, limits = f"g-{secrets.token_hex(6)}", msgspec.json.encode(projects).decode()
        grant = Grant(
            name, account.id, app, redirect, audience, int(writes), int(transcripts), clock.now(), None, limits
        )
        with self._db.transaction():
            self._db.run("DELETE FROM grants WHERE id NOT IN (SELECT grant_id FROM tokens)")
            self._end_other_choices(grant)
            self._db.run("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *msgspec.structs.astuple(grant))
            named = {"projects": [each.name for each in projects]} if projects else {}
            self._audit.record(
                account.name, "app_connected", "page", grant=name, writes=writes, transcripts=transcripts, **named
            )
            return self._issue(grant, "code", writes, _CODE_S, challenge)

    def _end_other_choices(self, new: Grant) -> None:
        """A hosted app registers afresh for each connection, so it is known by its address too."""
        for old in self._select("account = ?", new.account):
            is_same_app = old.app == new.app or (old.redirect == new.redirect and old.redirect.startswith("https:"))
            if is_same_app and (old.writes, old.transcripts, old.projects) != (
                new.writes,
                new.transcripts,
                new.projects,
            ):
                self.revoke(old, "page")

    def find(self, secret: str, kind: Kind) -> Token | None:
        sql = "SELECT grant_id, writes, expires, challenge FROM tokens WHERE hash = ? AND kind = ? AND expires > ?"
        row = self._db.row(sql, hashed(secret), kind, clock.now())
        grants = self._select("id = ?", row[0]) if row else []
        return Token(grants[0], bool(row[1]), row[2], row[3]) if grants else None

    def exchange(self, secret: str, kind: Kind, writes: bool, options: Options) -> tuple[str, str] | None:
        """Trade a code or a refresh token for an access token and a new refresh token."""
        with self._db.transaction():
            if (token := self.find(secret, kind)) is None:
                return None
            grant, now = token.grant, clock.now()
            if kind == "code" and grant.renewed:  # One of the two who have it stole it.
                self.revoke(grant, "code_reused")
                return None
            if kind == "refresh":  # The parallel sessions of one client share it, so it lasts a little longer.
                ends = min(token.expires, now + options.refresh_reuse_seconds * 1000)
                self._db.run("UPDATE tokens SET expires = ? WHERE hash = ?", ends, hashed(secret))
            self._db.run("UPDATE grants SET renewed = ? WHERE id = ?", now, grant.id)
            return (
                self._issue(grant, "access", writes and token.writes, options.access_token_seconds),
                self._issue(grant, "refresh", token.writes, options.refresh_token_seconds),
            )

    def revoke(self, grant: Grant, actor: str) -> None:
        with self._db.transaction():
            self._db.run("DELETE FROM tokens WHERE grant_id = ?", grant.id)
            self._db.run("DELETE FROM grants WHERE id = ?", grant.id)
            if account := self._accounts.with_id(grant.account):
                self._audit.record(account.name, "app_revoked", actor, grant=grant.id)

    def admit(self, secret: str, path: str) -> Access | None:
        """A token opens the MCP endpoint that it was asked for, and never sync or the memory API."""
        token = self.find(secret, "access")
        if token is None or path not in MCP_PATHS or token.grant.audience not in ("", path):
            return None
        if (account := self._accounts.current(token.grant.account)) is None:
            return None
        grant = token.grant
        return Access(account, grant.id, token.writes, bool(grant.transcripts), is_grant=True, projects=grant.limits)
