"""Where secrets stood, and by which version of the rules a memory is masked, as rows."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable

import msgspec

from mmwd.masking import RECALLED, RULES_VERSION, Found
from mmwd.memory.store.archive import Archive
from mmwd.memory.store.model import Mask, Position, Tree

REDACTED = "redacted"  # The kind of a secret that a person named.
_LINE_GAP = 16  # Between the lines of one secret stand a line break, and perhaps a number.


class Masks:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._db, self._memory = archive, archive.db, archive.memory
        self.salt = os.urandom(16)  # A device keeps one, so that its tags hold across restarts.

    def tag(self, *secret: object) -> int:
        return int.from_bytes(hashlib.blake2b(repr(secret).encode(), key=self.salt, digest_size=4).digest())

    def of_found(self, found: Iterable[Found], base: int = 0) -> list[Mask]:
        """One for each secret, however many lines it has."""
        masks: list[Mask] = []
        for start, end, kind, tag in (each for each in found if each.kind != RECALLED):
            mask = Mask(
                base + start, end - start, kind, self.tag(end - start) if kind == REDACTED else self.tag(kind, tag)
            )
            last = masks[-1] if masks else None
            if last and (last.kind, last.tag) == (kind, mask.tag) and mask.start - last.start - last.size < _LINE_GAP:
                mask = msgspec.structs.replace(masks.pop(), size=base + end - last.start)
            masks.append(mask)
        return masks

    def add(self, tree: Tree, end: Position, masks: Iterable[Mask]) -> None:
        """They lie on the way to `end`."""
        inside = [each for each in masks if each.start < end.offset]
        rows = [(tree.owner(Position(end.branch, each.start + 1)), *msgspec.structs.astuple(each)) for each in inside]
        sql = "INSERT INTO masks VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self._db.run_many(sql, [(self._memory, *row) for row in rows])

    def drop(self, branch: int, start: int, end: int) -> None:
        sql = "DELETE FROM masks WHERE memory = ? AND branch = ? AND start >= ? AND start < ?"
        self._db.run(sql, self._memory, branch, start, end)

    def between(self, branch: int, start: int, end: int) -> list[Mask]:
        sql = "SELECT start, size, kind, tag FROM masks WHERE memory = ? AND branch = ? AND start >= ? AND start < ?"
        return [Mask(*row) for row in self._db.rows(f"{sql} ORDER BY start", self._memory, branch, start, end)]

    def branches(self) -> list[int]:
        return [row[0] for row in self._db.rows("SELECT DISTINCT branch FROM masks WHERE memory = ?", self._memory)]

    def count(self, at: Position, counts: dict[str, int]) -> None:
        """Record how many secrets of each kind lie on the way to a position."""
        if counts and (branch := self._archive.branch(at.branch)):
            known = msgspec.json.decode(branch.masked)
            merged = known | {kind: max(count, known.get(kind, 0)) for kind, count in counts.items()}
            if merged != known:
                self._archive.set_branch(branch.id, masked=msgspec.json.encode(merged).decode())

    def recount(self, branch: int) -> None:
        secrets = {(each.kind, each.tag) for each in self.between(branch, 0, 1 << 60)}
        self.count(Position(branch), Counter(kind for kind, _ in secrets))

    def rules(self) -> int:
        """The version by which everything is masked."""
        return int(self._db.value("SELECT rules FROM memories WHERE memory = ?", self._memory))

    def remasked(self) -> int:
        """Branches up to this one are masked by today's rules."""
        sql = "SELECT remasked FROM memories WHERE memory = ? AND remasking = ?"
        return int(self._db.value(sql, self._memory, RULES_VERSION) or 0)

    def mark_remasked(self, upto: int) -> None:
        sql = "UPDATE memories SET remasking = ?, remasked = ? WHERE memory = ?"
        self._db.run(sql, RULES_VERSION, upto, self._memory)

    def mark_current(self) -> None:
        self._db.run("UPDATE memories SET rules = ?, remasking = 0 WHERE memory = ?", RULES_VERSION, self._memory)
