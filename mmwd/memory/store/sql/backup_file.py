"""A backup's format: a SQLite file with the frames, and every other row sealed, once before them and once after.

So damage in any one place takes nothing but the frames that lie there.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from mmwd.errors import DiskFullError
from mmwd.memory.store.sql.spare import SEALED_TABLE, seal
from mmwd.memory.store.sql.sqlite import PAGE_BYTES, Sqlite

_TABLES = (
    *("memories", "devices", "sessions", "session_checkouts", "branches", "holes", "masks"),
    *("entries", "fingerprints", "verdicts", "left_out"),
)


def write_backup(source: Sqlite, target: Path, extra: Sequence[object]) -> None:
    """As it was at one moment. The manifest has the number of rows, and then `extra`."""
    try:
        with closing(sqlite3.connect(target)) as backup, backup:
            backup.executescript(f"PRAGMA page_size={PAGE_BYTES}; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
            backup.execute(SEALED_TABLE.format("copies"))
            backup.execute("CREATE TABLE frames (memory, branch, start, size, crc, data)")
            count = 0
            for table, pages in source.dump([*_TABLES, "formats", "frames"]):
                rows = (row for page in pages for row in page)
                if table == "frames":
                    backup.execute("INSERT INTO copies VALUES (?, ?, ?, ?)", seal("manifest", 0, [count, *extra]))
                    backup.executemany("INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", rows)
                else:
                    sealed = (seal(table, number, row) for number, row in enumerate(rows))
                    added = backup.executemany("INSERT INTO copies VALUES (?, ?, ?, ?)", sealed).rowcount
                    count += added * (table in _TABLES)
            backup.execute(SEALED_TABLE.format("second_copies"))
            backup.execute("INSERT INTO second_copies SELECT * FROM copies")
    except sqlite3.OperationalError as error:
        raise (DiskFullError(str(target.parent)) if error.sqlite_errorname == "SQLITE_FULL" else error) from error
