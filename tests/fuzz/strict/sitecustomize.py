"""Loaded by the processes under test: caps their memory, and makes SQLite refuse NUL as PostgreSQL does."""

import resource
import sqlite3
import sys


def _without_nul(text):
    if "\0" in text:
        raise sqlite3.DataError("a text parameter holds NUL")
    return text


if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
if "serve" in sys.argv:
    sqlite3.register_adapter(str, _without_nul)
