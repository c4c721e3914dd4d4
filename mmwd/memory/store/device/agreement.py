"""What this device knows of the hub's copy. It is a cache: after a reset, everything is compared again."""

from typing import NamedTuple

import msgspec

from mmwd.clients import Stream
from mmwd.memory.store.model import Position, RemoteBranch, Tree, Witness
from mmwd.memory.store.store import Store

SCHEMA = [
    """
    CREATE TABLE hub (account TEXT NOT NULL, since BIGINT NOT NULL, number BIGINT NOT NULL, id TEXT NOT NULL,
                      succeeded BIGINT NOT NULL);
    INSERT INTO hub VALUES ('', 0, 0, '', 0);
    CREATE TABLE hub_branches (
        id INTEGER PRIMARY KEY, length BIGINT NOT NULL, client TEXT NOT NULL, session TEXT NOT NULL, body BLOB,
        pulled BIGINT NOT NULL,   -- how much of it is here
        local BIGINT NOT NULL     -- and on which local branch
    );
    CREATE INDEX hub_branches_missing ON hub_branches (id) WHERE pulled < length;
    CREATE INDEX hub_branches_by_session ON hub_branches (session);
    """,
    "DELETE FROM hub_branches; UPDATE hub SET since = 0",  # Format 1 knew a branch's project by one name.
]
_HOUR_MS = 3_600_000
_decode = msgspec.msgpack.Decoder(RemoteBranch).decode


class Progress(NamedTuple):
    account: str
    since: int
    witness: Witness
    succeeded: int


class Agreement:
    def __init__(self, store: Store) -> None:
        self._db, self._archive = store.db, store.archive

    def progress(self) -> Progress:
        account, since, number, mark, succeeded = self._db.row("SELECT * FROM hub")
        return Progress(account, since, Witness(number, mark), succeeded)

    def reset(self, account: str) -> None:
        with self._db.transaction():
            self._db.run("UPDATE hub SET account = ?, since = 0, number = 0, id = '', succeeded = 0", account)
            self._db.run("DELETE FROM hub_branches")
            self._db.run("UPDATE branches SET shared = 0, remote = 0")
            self._db.run("UPDATE entries SET shared = 0")

    def advance(self, witness: Witness, since: int = 0) -> None:
        known = self.progress()
        if witness.number > known.witness.number:
            self._db.run("UPDATE hub SET number = ?, id = ?", witness.number, witness.id)
        if since > known.since:
            self._db.run("UPDATE hub SET since = ?", since)

    def succeeded(self, when: int) -> None:
        """Kept to the hour: an idle cycle should not write."""
        if abs(when - self.progress().succeeded) > _HOUR_MS:
            self._db.run("UPDATE hub SET succeeded = ?", when)

    def _lost(self, remote: int) -> int:
        body = self._db.value("SELECT body FROM hub_branches WHERE id = ?", remote)
        return _decode(body).lost if body else 0

    def agree(self, tree: Tree, local: Position, remote: int, *, was_sent: bool = False) -> None:
        """Record that the hub's branch `remote` and ours hold the same bytes up to this position.

        Where the hub has lost some, only sending them counts.
        """
        for branch, end in tree.path(local.branch) if was_sent or not self._lost(remote) else ():
            if (upto := min(end, local.offset)) > branch.shared:
                self._archive.set_branch(branch.id, shared=upto, remote=remote)
        self._db.run(
            "INSERT INTO hub_branches VALUES (?, 0, '', '', NULL, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET pulled = excluded.pulled, local = excluded.local WHERE excluded.pulled > pulled",
            remote,
            local.offset,
            local.branch,
        )

    def hear_of(self, remote: RemoteBranch) -> None:
        """Equal hashes spare the transfer, as after a wipe of either side."""
        stream, lost_before = Stream(remote.client, remote.session, remote.name), self._lost(remote.id)
        self._db.run(
            "INSERT INTO hub_branches VALUES (?, ?, ?, ?, ?, 0, 0) ON CONFLICT (id) DO UPDATE SET "
            "length = excluded.length, client = excluded.client, session = excluded.session, body = excluded.body",
            remote.id,
            remote.length,
            remote.client,
            remote.session,
            msgspec.msgpack.encode(remote),
        )
        if self.held(remote.id).offset >= remote.length and remote.lost == lost_before:
            return
        tree = self._archive.tree(stream)
        if remote.lost > lost_before:
            self._unshare(tree)
        if self._archive.holes(tree.branches):
            if remote.lost < lost_before:
                self._db.run("UPDATE hub_branches SET pulled = 0, local = 0 WHERE id = ?", remote.id)
            return
        for branch in tree.branches.values():
            if (
                branch.length >= remote.length > 0
                and self._archive.crc_at(tree.path(branch.id), remote.length) == remote.crc
            ):
                self.agree(tree, Position(branch.id, remote.length), remote.id)
                return

    def _unshare(self, tree: Tree) -> None:
        for branch in tree.branches.values():
            self._archive.set_branch(branch.id, shared=0, remote=0)

    def exchange_again(self, stream: Stream) -> None:
        self._unshare(self._archive.tree(stream))
        sql = "UPDATE hub_branches SET pulled = 0, local = 0 WHERE session = ? AND client = ?"
        self._db.run(sql, stream.session, stream.client)

    def held(self, remote: int) -> Position:
        """How much of one of the hub's branches is here, and where."""
        return Position(*self._db.row("SELECT local, pulled FROM hub_branches WHERE id = ?", remote) or ())

    def missing(self) -> list[tuple[RemoteBranch, int]]:
        """The hub's branches that are not all here, each with the offset of its first missing byte."""
        rows = self._db.rows("SELECT body, pulled FROM hub_branches WHERE pulled < length")
        return [(remote, max(pulled, remote.fork)) for body, pulled in rows if (remote := _decode(body))]

    def drop(self, remote: int) -> None:
        self._db.run("DELETE FROM hub_branches WHERE id = ?", remote)

    def drop_session(self, client: str, session: str) -> None:
        self._db.run("DELETE FROM hub_branches WHERE session = ? AND client = ?", session, client)

    def forget_lost(self) -> None:
        """What was held on a branch that has been erased is not held."""
        self._db.run(
            "UPDATE hub_branches SET pulled = 0, local = 0 WHERE local != 0 AND local NOT IN (SELECT id FROM branches)"
        )

    def shared_checkouts(self) -> set[str]:
        """Those of which the hub holds a session."""
        shared = "SELECT session FROM branches WHERE shared > 0"
        return {
            row[0]
            for row in self._db.rows(f"SELECT DISTINCT checkout FROM session_checkouts WHERE session IN ({shared})")
        }

    def confirmed(self) -> tuple[int, int]:
        """How many files the hub has whole, and how many bytes it has."""
        files, size = self._db.row(
            "SELECT count(*) FILTER (WHERE shared >= length), total(max(0, shared - fork)) FROM branches"
        )
        return files, int(size)
