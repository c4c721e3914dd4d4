"""What a restore keeps of the database that it replaces: who may come in, and what was erased."""

from mmwd.hub.accounts.accounts import Accounts
from mmwd.hub.accounts.audit import Audit
from mmwd.hub.accounts.end_users import EndUsers
from mmwd.hub.db import deletion
from mmwd.memory.erasure import rules
from mmwd.memory.store.entries import ERASURE_KINDS
from mmwd.memory.store.items import Items
from mmwd.memory.store.sql.database import Database, placeholders
from mmwd.memory.store.store import Store

# Each with the column that holds the account's id.
_ACCESS = {"accounts": "id", "registrations": "memory", **dict.fromkeys(deletion.ACCOUNT_TABLES, "account")}


def _copy_rows(present: Database, restored: Database, table: str, where: str = "TRUE", *arguments: object) -> None:
    for row in present.rows(f"SELECT * FROM {table} WHERE {where}", *arguments):
        restored.run(f"INSERT INTO {table} VALUES ({placeholders(row)}) ON CONFLICT DO NOTHING", *row)


def _repeat_deletions(present: Database, restored: Database) -> None:
    accounts, users = Accounts(restored), EndUsers(restored)
    for event in Audit(present).deletions():
        if "memory" in event:
            deletion.delete_memory(restored, event["memory"])
            continue
        for account in accounts.all():
            if account.name == event["account"] and account.created <= event["at"]:
                deletion.delete_credentials(restored, account.id)
                for memory in (account.id, *users.of(account.id).values()):
                    deletion.delete_memory(restored, memory)
                accounts.delete(account)
                Audit(restored).drop_reads(account.name)


def _repeat_erasures(present: Store, restored: Store) -> None:
    for secret in present.fingerprints():
        restored.learn(secret)
    restored.add_all(each.entry for each in present.ledger.between(0, 1 << 60, ERASURE_KINDS))
    rules.judge_heard(restored)
    sql = "SELECT DISTINCT key FROM items WHERE memory = ? AND event NOT IN (SELECT id FROM entries WHERE memory = ?)"
    for (key,) in restored.db.rows(sql, *[restored.archive.memory] * 2):
        Items(restored).remove([key], (Items(present).removal(key) or (0, "forgotten"))[1])
    restored.sweep()
    restored.archive.count_erasure([])  # Forks are looked at when the hub runs.
    restored.archive.flush_erasures()


def carry_over(present: Database, restored: Database) -> None:
    _repeat_deletions(present, restored)
    with restored.transaction():
        for account in (each for each in Accounts(restored).all() if Accounts(present).with_id(each.id)):
            for table, column in _ACCESS.items():
                restored.run(f"DELETE FROM {table} WHERE {column} = ?", account.id)
                _copy_rows(present, restored, table, f"{column} = ?", account.id)
        for name, _ in present.rows("SELECT * FROM orgs"):
            restored.run("DELETE FROM orgs WHERE name = ?", name)
        for table in ("orgs", "apps", "audit"):
            _copy_rows(present, restored, table)
        restored.run("UPDATE registrations SET heard = 0, witness = 0")  # They are numbers of the other history.
    held = {memory for (memory,) in restored.rows("SELECT memory FROM memories")}
    for (memory,) in present.rows("SELECT memory FROM memories WHERE erasures > 0"):
        if memory in held:
            _repeat_erasures(Store(present, memory), Store(restored, memory))
