"""Delete every row of a memory, or every way into an account."""

from mmwd.hub.db.signin_schema import SIGN_IN_TABLES
from mmwd.memory.store.sql.database import Database

# Every table with a `memory` column, and every one whose `account` column holds an account's id.
MEMORY_TABLES = (
    *("frames", "branches", "sessions", "session_checkouts", "devices", "entries", "fingerprints"),
    *("holes", "masks", "erased", "verdicts", "erasure_reports", "items", "removed_items"),
    *("registrations", "witnesses", "end_users", "memories"),
)
ACCOUNT_TABLES = ("keys", "credentials", "shares", *SIGN_IN_TABLES)


def delete_credentials(db: Database, account: str) -> None:
    with db.transaction(account):
        for table in ACCOUNT_TABLES:
            db.run(f"DELETE FROM {table} WHERE account = ?", account)


def delete_memory(db: Database, memory: str) -> None:
    with db.transaction(memory):
        for table in MEMORY_TABLES:
            db.run(f"DELETE FROM {table} WHERE memory = ?", memory)
        db.announce(memory)
