"""Who did what to which account. It holds names and counts, never content."""

import secrets
import time
from typing import Any

import msgspec

from mmwd import clock
from mmwd.memory.store.sql.database import Database

OPERATOR = "operator"
KEPT_DAYS, KEPT_PER_ACCOUNT = 400, 100_000
_DELETIONS = "action IN ('account_deleted', 'end_user_deleted')"  # They stay, so that a restore can repeat them.


class Audit:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(self, account: str, action: str, actor: str = OPERATOR, /, **detail: object) -> None:
        """`account` is a name, so that the trail can be read after the account is gone."""
        ordered_id = f"{time.time_ns():016x}{secrets.token_hex(4)}"
        row = ordered_id, clock.now(), account, actor, action, msgspec.json.encode(detail).decode()
        self._db.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?)", *row)

    def drop_old(self) -> None:
        self._db.run(f"DELETE FROM audit WHERE at < ? AND NOT {_DELETIONS}", clock.now() - KEPT_DAYS * clock.DAY)
        for (account,) in self._db.rows(
            "SELECT account FROM audit GROUP BY account HAVING count(*) > ?", KEPT_PER_ACCOUNT
        ):
            first = "SELECT id FROM audit WHERE account = ? ORDER BY id DESC LIMIT 1 OFFSET ?"
            sql = f"DELETE FROM audit WHERE account = ? AND id <= ({first}) AND NOT {_DELETIONS}"
            self._db.run(sql, account, account, KEPT_PER_ACCOUNT)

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
