"""A limit on how often strangers may try something, counted across a hub's replicas."""

from mmwd import clock
from mmwd.hub.accounts.accounts import hashed
from mmwd.memory.store.sql.database import Database


class Attempts:
    """Each name has `limit` tries in the window that its first one opens."""

    def __init__(self, db: Database, action: str, limit: int, window_s: int) -> None:
        self._db, self._action, self._limit, self._window_s = db, action, limit, window_s

    def _key(self, name: str) -> str:
        return hashed(f"{self._action} {name}")

    def _is_spent(self, key: str) -> bool:
        used = self._db.value("SELECT used FROM attempts WHERE hash = ? AND expires > ?", key, clock.now())
        return (used or 0) >= self._limit

    def take(self, name: str = "") -> bool:
        key = self._key(name)
        if self._is_spent(key):  # A flood must not queue up for the writer.
            return False
        with self._db.transaction():
            if self._is_spent(key):
                return False
            self._db.run("DELETE FROM attempts WHERE expires <= ?", clock.now())
            sql = "INSERT INTO attempts VALUES (?, 1, ?) ON CONFLICT (hash) DO UPDATE SET used = attempts.used + 1"
            self._db.run(sql, key, clock.now() + self._window_s * 1000)
            return True

    def give_back(self, name: str) -> None:
        self._db.run("UPDATE attempts SET used = used - 1 WHERE hash = ? AND used > 0", self._key(name))
