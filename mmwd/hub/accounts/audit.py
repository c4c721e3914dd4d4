"""Who did what to which account. It holds names and counts, never content."""

import secrets
import time
from typing import Any

import msgspec

from mmwd import clock
from mmwd.memory.store.sql.database import Database

OPERATOR = "operator"


class Audit:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(self, account: str, action: str, actor: str = OPERATOR, /, **detail: object) -> None:
        """`account` is a name, so that the trail can be read after the account is gone."""
        ordered_id = f"{time.time_ns():016x}{secrets.token_hex(4)}"
        row = ordered_id, clock.now(), account, actor, action, msgspec.json.encode(detail).decode()
        self._db.run("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?)", *row)

    def latest(self, account: str | None, limit: int, since: int = 0) -> list[dict[str, Any]]:
        """The oldest of them first."""
        where, arguments = ("account = ?", [account.strip().lower()]) if account else ("TRUE", [])
        sql = f"SELECT at, account, actor, action, detail FROM audit WHERE {where} AND at >= ? ORDER BY id DESC LIMIT ?"
        return [
            {"at": clock.to_iso(at), "account": name, "actor": actor, "action": action}
            | {"detail": msgspec.json.decode(detail)}
            for at, name, actor, action, detail in reversed(self._db.rows(sql, *arguments, since, limit))
        ]
