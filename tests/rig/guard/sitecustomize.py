"""Loaded into every daemon and hub under test: it records any use of a database, or of a project's folder, on the
event loop. They also share one compiled form of the masking rules, which would take a third of each one's start."""

import os
import sys


def watch():
    import asyncio
    import sqlite3
    import traceback

    home = os.environ["HOME"]

    def check(what):
        if asyncio._get_running_loop():
            with open(f"{home}.loop-waited", "a") as record:
                record.write(f"{what}\n{''.join(traceback.format_stack(limit=8))}\n")

    class Connection(sqlite3.Connection):
        def execute(self, sql, *arguments):
            check(sql)
            return super().execute(sql, *arguments)

    def watched(function):
        def call(path, *arguments, **options):
            if isinstance(path, str | os.PathLike) and str(path).startswith(f"{home}/work/"):
                check(path)
            return function(path, *arguments, **options)

        return call

    connect = sqlite3.connect
    sqlite3.connect = lambda *arguments, **options: connect(*arguments, factory=Connection, **options)
    os.stat, os.lstat = watched(os.stat), watched(os.lstat)


def share_compiled_rules():
    from pathlib import Path

    from mmwd import masking

    masking.use_cache(Path(__file__).with_name("__pycache__"))
    masking.use_cache = lambda folder: None


if sys.orig_argv[-1] == "mmwd.daemon" or sys.orig_argv[2:3] == ["serve"]:
    watch()
    share_compiled_rules()
elif "mmwd.daemon.ingest.worker" in sys.orig_argv:
    share_compiled_rules()
