"""What each account shares with its organisation.

All of it is one row, so no crash, repair or restore can keep a share and lose a session that was held back from it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from mmwd import clock
from mmwd.hub.accounts.accounts import STANDING, Account, standing_of
from mmwd.memory.store.sql.database import Database
from mmwd.sync.wire import Share, TeamNews


class Sharing(msgspec.Struct, frozen=True, cache_hash=True):
    org: str = ""  # To which they were granted.
    shares: tuple[Share, ...] = ()
    held: frozenset[str] = frozenset()  # The ids of sessions. They stay held when a share ends.
    changed: int = 0  # Devices remember it, and so notice a database that was put back by other means than `restore`.


class Offer(NamedTuple):
    owner: Account
    shares: tuple[Share, ...]
    held: frozenset[str]


@lru_cache(1024)
def _decoded(body: str) -> Sharing:
    return msgspec.json.decode(body, type=Sharing)


class Shares:
    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, account: Account) -> Sharing:
        sharing = self._stored(account.id)
        return sharing if sharing.org == account.org else replace(sharing, org="", shares=())

    def _stored(self, account: str) -> Sharing:
        return _decoded(self._db.value("SELECT body FROM shares WHERE account = ?", account) or "{}")

    def change(self, account: str, change: Callable[[Sharing], Sharing]) -> None:
        with self._db.transaction(account):
            if (sharing := change(before := self._stored(account))) != before:
                sharing = replace(sharing, changed=max(clock.now(), before.changed + 1))
                self._db.run("DELETE FROM shares WHERE account = ?", account)
                sql = "INSERT INTO shares SELECT id, ? FROM accounts WHERE id = ?"
                self._db.run(sql, msgspec.json.encode(sharing).decode(), account)

    def end(self, account: str) -> None:
        self.change(account, lambda sharing: replace(sharing, org="", shares=()))

    def end_all(self) -> None:
        for (account,) in self._db.rows("SELECT account FROM shares"):
            self.end(account)

    def offered_to(self, reader: Account) -> list[Offer]:
        """Read from the database on every call, so that the end of a share or of a membership holds at once."""
        sql = f"SELECT body, {STANDING} FROM shares JOIN accounts ON accounts.id = account WHERE org = ? AND id != ?"
        offers = []
        for body, *columns in self._db.rows(sql, reader.org, reader.id) if reader.org else ():
            sharing, owner = _decoded(body), standing_of(*columns)
            if owner and owner.reads and sharing.shares and sharing.org == owner.org:
                offers.append(Offer(owner, sharing.shares, sharing.held))
        return sorted(offers, key=lambda each: each.owner.name)

    def news_for(self, account: Account) -> TeamNews | None:
        """None for someone who is in no organisation."""
        if not account.org:
            return None
        names = {name for offer in self.offered_to(account) for share in offer.shares for name in share.extent.names}
        return TeamNews(sorted(names), self._stored(account.id).changed)
