"""A real PostgreSQL server on a Unix socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import psycopg
import zstandard

from tests.rig import needs

_NOBODY = 65534
IN_USE = {}  # Each hub's URL by its data folder, so that a search of the folder for traces covers the database.


def values(url):
    with psycopg.connect(url) as db:
        for (table,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall():
            for value in (value for row in db.execute(f"SELECT * FROM {table}") for value in row):
                if isinstance(value, bytes):
                    yield table, zstandard.decompress(value) if table == "frames" else value
                else:
                    yield table, str(value).encode()


def wipe(url):
    with psycopg.connect(url) as db:
        db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


class Postgres:
    def __init__(self, *settings):
        found = shutil.which("initdb", path=os.environ.get("MMWD_TEST_POSTGRES"))
        needs.that(found, "a PostgreSQL server's programs on PATH, or their folder in MMWD_TEST_POSTGRES")
        self._programs, self._settings = Path(found).resolve().parent, settings
        self.folder = Path(tempfile.mkdtemp(prefix="mmwd-pg-"))  # A socket's path must be short.

    def _run(self, program, *arguments):
        """It refuses to run as root."""
        who = {} if os.getuid() else {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd="/", env={"HOME": str(self.folder)}, **who)

    def __enter__(self):
        if not os.getuid():
            os.chown(self.folder, _NOBODY, _NOBODY)
        # With a language's collation, as most servers have it.
        collation = "--locale=C", "--locale-provider=icu", "--icu-locale=en"
        self._run("initdb", "-A", "trust", "-U", "admin", "-E", "UTF8", *collation, "--no-sync")
        self.start()
        self._administer("CREATE ROLE mmw LOGIN")
        return self

    def __exit__(self, *_):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        options = " -c ".join([f"-k {self.folder}", "listen_addresses=", *self._settings])
        self._run("pg_ctl", "-l", self.folder / "log", "-w", "-o", options, "start")

    def crash(self):
        """With no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "-m", "immediate", "stop")

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def _administer(self, sql):
        with closing(psycopg.connect(host=str(self.folder), user="admin", dbname="postgres", autocommit=True)) as admin:
            admin.execute(sql)

    def new_database(self):
        """Its URL, for a user who is no superuser."""
        name = f"hub{os.urandom(6).hex()}"
        self._administer(f"CREATE DATABASE {name} OWNER mmw TEMPLATE template0")
        return f"postgresql://mmw@{quote(str(self.folder), safe='')}/{name}"
