"""Who did what to which account. It holds names, ids and counts, and never content or a query."""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import Any, TypeVar

import msgspec

from mmwd import clock
from mmwd.memory.store.sql.database import Database

T = TypeVar("T", bound=Hashable)
OPERATOR = "operator"
_REPEAT_S, _REMEMBERED = 600, 100_000
_READS = "action IN ('read', 'downloaded')"
KEPT_DAYS, KEPT_PER_ACCOUNT = 400, 100_000
_OF_SHARES = ("shared", "unshared", "share_lapsed", "sessions_unshared", "held_back", "released")
_DELETIONS = "action IN ('account_deleted', 'end_user_deleted')"  # They stay, so that a restore can repeat them.


class Audit:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._recorded: dict[Hashable, float] = {}

    def record(self, account: str, action: str, actor: str = OPERATOR, /, **detail: object) -> None:
        """`account` is a name, so that the trail can be read after the account is gone."""
        ordered_id = f"{time.time_ns():016x}{secrets.token_hex(4)}"
        row = ordered_id, clock.now(), account, actor, action, msgspec.json.encode(detail).decode()
        self._db.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?)", *row)

    def _new(self, who: Hashable, things: Iterable[T]) -> list[T]:
        """The same reading by the same caller is recorded once in ten minutes."""
        now = time.monotonic()
        if len(self._recorded) > _REMEMBERED:
            self._recorded = {}
        return [each for each in things if self._recorded.get((who, each), -_REPEAT_S) + _REPEAT_S <= now]

    def _remember(self, who: Hashable, things: Iterable[Hashable]) -> None:
        self._recorded.update({(who, each): time.monotonic() for each in things})

    def record_reads(self, reader: str, credential: str, how: str, read: Collection[tuple[str, str, str]]) -> None:
        """`read` has the owner, the project and the id of each session or note."""
        new = self._new(who := (reader, credential, how), read)
        ids: dict[tuple[str, str], list[str]] = defaultdict(list)
        for owner, project, id in sorted(new):
            ids[owner, project] += [id] if id else []
        if ids:
            with self._db.transaction(f"reads of {reader}"):
                for (owner, project), named in ids.items():
                    self.record(owner, "read", reader, how=how, project=project, ids=named, key=credential)
        self._remember(who, new)

    def record_downloads(self, account: str, credential: str, device: str, projects: Collection[str]) -> None:
        if new := self._new(who := (account, device), projects):
            self.record(account, "downloaded", credential, device=device, projects=sorted(new))
            self._remember(who, new)

    def drop_old(self) -> None:
        """Reads are counted apart, so that no amount of them pushes out a change of keys or shares."""
        self._db.run(f"DELETE FROM audit WHERE at < ? AND NOT {_DELETIONS}", clock.now() - KEPT_DAYS * clock.DAY)
        for sort in (_READS, f"NOT {_READS}"):
            crowded = f"SELECT account FROM audit WHERE {sort} GROUP BY account HAVING count(*) > ?"
            for (account,) in self._db.rows(crowded, KEPT_PER_ACCOUNT):
                first = f"SELECT id FROM audit WHERE account = ? AND {sort} ORDER BY id DESC LIMIT 1 OFFSET ?"
                sql = f"DELETE FROM audit WHERE account = ? AND {sort} AND id <= ({first}) AND NOT {_DELETIONS}"
                self._db.run(sql, account, account, KEPT_PER_ACCOUNT)

    def drop_reads(self, account: str) -> None:
        """They name a deleted account's projects and sessions."""
        self._db.run(f"DELETE FROM audit WHERE account = ? AND ({_READS} OR action IN {_OF_SHARES})", account)

    def deletions(self) -> list[dict[str, Any]]:
        rows = self._db.rows(f"SELECT at, account, detail FROM audit WHERE {_DELETIONS}")
        return [{"at": at, "account": account, **msgspec.json.decode(detail)} for at, account, detail in rows]

    def latest(self, account: str | None, limit: int, since: int = 0) -> list[dict[str, Any]]:
        """The oldest of them first."""
        where, arguments = ("account = ?", [account.strip().lower()]) if account else ("TRUE", [])
        sql = f"SELECT at, account, actor, action, detail FROM audit WHERE {where} AND at >= ? ORDER BY id DESC LIMIT ?"
        return [
            {"at": clock.to_iso(at), "account": name, "actor": actor, "action": action}
            | {"detail": msgspec.json.decode(detail)}
            for at, name, actor, action, detail in reversed(self._db.rows(sql, *arguments, since, limit))
        ]
