"""An app's end users, each with a memory of their own."""

import re
import secrets

from mmwd import clock
from mmwd.hub.refusals import RefusalError
from mmwd.memory.store.sql.database import Database

HEADER = "X-Twin-Account"
ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"


def checked_id(given: list[str]) -> str:
    """`given` are the header's values. Two are refused, since a proxy may have checked the other one."""
    name = ", ".join(given).strip()
    if not name:
        raise RefusalError(400, f"{HEADER} is required: it names the end user whose memory is meant")
    if not re.fullmatch(ID_PATTERN, name):
        raise RefusalError(
            400,
            f"{HEADER} is not a usable end user id: {name[:80]!r}. "
            "Use at most 64 letters, digits and . _ -, starting with a letter or digit.",
        )
    return name


class EndUsers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def memory_of(self, account: str, name: str) -> str | None:
        memory: str | None = self._db.value(
            "SELECT memory FROM end_users WHERE account = ? AND name = ?", account, name
        )
        return memory

    def ensure(self, account: str, name: str) -> str:
        """A request may have been let in before its account was deleted, which begins with the keys."""
        while not (memory := self.memory_of(account, name)):
            with self._db.transaction(account):
                if not self._db.row("SELECT 1 FROM keys WHERE account = ?", account):
                    raise RefusalError(403, "this account was deleted")
                sql = "INSERT INTO end_users VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
                self._db.run(sql, account, name, secrets.token_hex(12), clock.now())
        return memory

    def of(self, account: str) -> dict[str, str]:
        """Each one's memory, by name."""
        return dict(self._db.rows("SELECT name, memory FROM end_users WHERE account = ? ORDER BY name", account))
