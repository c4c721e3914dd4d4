"""Ways in which files go bad."""

import sqlite3
from contextlib import closing

PAGE = 8192


def flip(path, offset, bit=0):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))


def zero(path, offset, size=PAGE):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(min(size, path.stat().st_size - offset)))


def settle(path):
    """Move what is in a database's log into its file."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def flip_in_frame(db, session, number=0):
    """`db` is an open database of mmwd's, on SQLite or PostgreSQL."""
    sql = "SELECT frames.memory, branch, start, data FROM frames JOIN branches ON id = branch WHERE session = ?"
    *key, data = db.rows(f"{sql} AND frames.memory = branches.memory ORDER BY branch, start", session)[number]
    damaged = bytearray(data)
    damaged[len(data) // 2] ^= 1
    db.run("UPDATE frames SET data = ? WHERE memory = ? AND branch = ? AND start = ?", bytes(damaged), *key)
