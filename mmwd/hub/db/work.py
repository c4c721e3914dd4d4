"""Questions across all memories: what background work is due, and how much the hub holds."""

from mmwd import clock
from mmwd.masking import RULES_VERSION
from mmwd.memory.store.entries import NoteMark, kind_of
from mmwd.memory.store.sql.database import Database, placeholders

_PAGE = 500
_UNCLEARED = "SELECT memory FROM memories WHERE erasures > 0 AND cleared != erasures"
_UNREAD = """
    SELECT account, items.memory FROM items JOIN end_users ON end_users.memory = items.memory
    WHERE due <= ? GROUP BY account, items.memory ORDER BY min(due) DESC
"""
_OLD_MASKS = f"rules < {RULES_VERSION}"
_COUNTS = {
    "accounts": "SELECT count(*) FROM accounts",
    "end_users": "SELECT count(*) FROM end_users",
    "unread_items": "SELECT count(*) FROM items WHERE due IS NOT NULL",
    "stored_bytes": "SELECT coalesce(sum(size), 0) FROM memories",
    "memories_to_mask": f"SELECT count(*) FROM memories WHERE {_OLD_MASKS}",
    "holes": "SELECT count(*) FROM holes",
    "new_holes": "SELECT count(*) FROM holes WHERE is_accepted = 0",
    "formats": "SELECT count(*) FROM formats",
}


class Work:
    def __init__(self, db: Database) -> None:
        self._db = db

    def count(self, name: str) -> int:
        return int(self._db.value(_COUNTS[name]))

    def memories(self) -> list[str]:
        """Those that hold transcripts."""
        return [row[0] for row in self._db.rows("SELECT DISTINCT memory FROM branches")]

    def erasures(self, memories: list[str]) -> dict[str, int]:
        """The count of each that still exists."""
        found: dict[str, int] = {}
        for page in (memories[start : start + _PAGE] for start in range(0, len(memories), _PAGE)):
            found.update(
                self._db.rows(f"SELECT memory, erasures FROM memories WHERE memory IN ({placeholders(page)})", *page)
            )
        return found

    def with_old_masks(self) -> list[str]:
        return [row[0] for row in self._db.rows(f"SELECT memory FROM memories WHERE {_OLD_MASKS} LIMIT {_PAGE}")]

    def uncleared(self) -> list[str]:
        """The memories with an erasure that is not finished."""
        return [row[0] for row in self._db.rows(_UNCLEARED)]

    def is_uncleared(self, memory: str) -> bool:
        return bool(self._db.row(f"{_UNCLEARED} AND memory = ?", memory))

    def mark_cleared(self, memory: str, erasures: int) -> None:
        self._db.run("UPDATE memories SET cleared = ? WHERE memory = ?", erasures, memory)

    def unkempt(self, hidden_before: int) -> list[str]:
        """The memories with small frames to merge, or with notes that may have been hidden for long."""
        marked = "SELECT memory FROM entries WHERE kind = ? AND arrived < ?"
        sql = f"SELECT memory FROM branches WHERE loose > 1 UNION {marked}"
        return [row[0] for row in self._db.rows(sql, kind_of(NoteMark), hidden_before)]

    def expiring(self) -> set[str]:
        return {row[0] for row in self._db.rows("SELECT memory FROM items WHERE expires <= ?", clock.now())}

    def unread(self) -> dict[str, str]:
        """For each account, the memory whose items have waited longest for their facts."""
        return dict(self._db.rows(_UNREAD, clock.now()))
