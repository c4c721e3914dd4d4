"""A computer with a scratch home, on which the real commands run."""

import contextlib
import json
import os
import pty
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from typing import ClassVar

import psutil
import zstandard

from mmwd.launch.folders import socket_path
from mmwd.memory.store.sql.sqlite import Sqlite
from tests.rig import postgres
from tests.rig.mcp_client import McpClient

BIN = Path(sys.executable).parent


def eventually(check, seconds=30):
    """Wait for something that happens by itself. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def copy_tree(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, 0o700)


def _files(folder):
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def stored_bytes(folder):
    """Every file under a folder as it is, every frame of its databases unpacked, and every row of its PostgreSQL."""
    for path in _files(folder):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file():
                yield path, path.read_bytes()
    for path in [*Path(folder).glob("archive.db"), *Path(folder).glob("hub.db")]:
        with contextlib.closing(sqlite3.connect(path)) as db:
            for (packed,) in db.execute("SELECT data FROM frames"):
                yield path / "frames", zstandard.decompress(packed)
    for url in (url for data, url in postgres.IN_USE.items() if data.is_relative_to(folder)):
        for table, value in postgres.values(url):
            yield Path(table), value


def indexed_terms(folder, text):
    """Whether any index under a folder has a word as a term, deleted or not. Its files are compressed."""
    import tantivy

    from mmwd.memory.index.analysis import stems

    forms = {text.lower(), *(stems(text) if len(stems(text)) == 1 else ())}
    for terms in (path for path in _files(folder) if path.match("terms/meta.json")):
        try:
            searcher = tantivy.Index.open(str(terms.parent)).searcher()
        except (ValueError, OSError):
            if "discarded" in terms.parts:  # It is being deleted, so look again.
                return True
            if terms.exists():  # Otherwise it was swapped for the next generation just now.
                raise
            continue
        if any(searcher.doc_freq(field, form) for field in ("prose", "tool") for form in forms):
            return True
    return False


def traces(folder, text):
    found = {path.name for path, data in stored_bytes(folder) if text.encode() in data}
    return sorted(found | ({"terms"} if indexed_terms(folder, text) else set()))


def fill_disk(folder):
    filler = folder / "filler"
    with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(b"\0" * 4096)
    return filler


class Machine:
    variables: ClassVar = {}  # For every machine. Tests add to it, and benchmarks do not.

    def __init__(self, home, **variables):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(home), "PATH": f"{BIN}:/usr/bin:/bin", "LANG": "C.UTF-8", "TZ": "UTC"}
        self.env |= self.variables | variables
        self.prefix = []
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()
        self.kill()

    @property
    def state(self):
        return Path(self.env.get("MMW_AGENT_HOME", self.home / ".mmw"))

    def project(self, name="shop", remote=None):
        folder = self.home / "work" / name
        folder.mkdir(parents=True, exist_ok=True)
        if remote is not None:
            (folder / ".git").mkdir(exist_ok=True)
        if remote:
            (folder / ".git/config").write_text(f'[core]\n\tbare = false\n[remote "origin"]\n\turl = {remote}\n')
        return folder

    def worktree(self, main, folder):
        """As `git worktree add` leaves it."""
        inner = main / ".git/worktrees" / folder.name
        inner.mkdir(parents=True)
        (inner / "commondir").write_text("../..\n")
        folder.mkdir(parents=True)
        (folder / ".git").write_text(f"gitdir: {inner}\n")
        return folder

    def set_clock(self, seconds_ahead):
        """Shifts time.time_ns, which is mmwd's only wall clock, in every process started from now on."""
        shutil.rmtree(self.home / "clock", ignore_errors=True)  # With its cached bytecode.
        (self.home / "clock").mkdir()
        shift = f"import time\nreal = time.time_ns\ntime.time_ns = lambda: real() + {seconds_ahead} * 10**9\n"
        (self.home / "clock/sitecustomize.py").write_text(shift)
        self.env["PYTHONPATH"] = str(self.home / "clock")

    def run(self, *command, stdin=b"", cwd=None, **variables):
        done = subprocess.run(
            [*self.prefix, *map(str, command)],
            input=stdin,
            capture_output=True,
            env=self.env | variables,
            cwd=cwd or self.home,
            timeout=600,
        )
        done.raw, done.stdout, done.stderr = done.stdout, done.stdout.decode(errors="replace"), done.stderr.decode()
        return done

    def ctl(self, *arguments, code=0, **options):
        done = self.run("mmwctl", *arguments, **options)
        assert code in (None, done.returncode), f"{done.returncode}: {done.stdout}{done.stderr}"
        return done

    def json(self, command, *arguments, **options):
        return json.loads(self.ctl(command, "--json", *arguments, **options).stdout)

    def sync(self, code=0, **options):
        return self.json("sync", code=code, **options)

    def status(self, code=0, **options):
        return self.json("status", code=code, **options)

    def hits(self, query, *options):
        return self.json("search", *options, "--", query)["hits"]

    def found_in(self, query, *options):
        return [hit["session"] for hit in self.hits(query, *options)]

    def sessions(self):
        return {each["session"]: each for each in self.json("sessions")["sessions"]}

    def export(self, session, *options):
        return self.ctl("export", session, "--format", "jsonl", *options).raw

    def versions(self, session):
        count = self.sessions()[session]["branches"]
        return sorted(self.export(session, "--branch", number + 1) for number in range(count))

    def in_terminal(self, *command, typed="", **variables):
        """Gives the exit code, and what the screen showed."""
        screen, terminal = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        process = subprocess.Popen([*self.prefix, *command], env=self.env | variables, cwd=self.home, **streams)
        os.close(terminal)
        answers, shown = typed.splitlines(keepends=True), b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
                if answers and shown.endswith(b": "):
                    os.write(screen, answers.pop(0).encode())
        os.close(screen)
        return process.wait(60), shown.decode()

    def login(self, hub, *options, url=None, key=None):
        credentials = {"MMW_ENDPOINT": url or hub.url, "MMW_API_KEY": key or hub.key}
        return self.ctl("login", "--name", self.home.name, *options, **credentials)

    def consent(self, **variables):
        code, shown = self.in_terminal("mmwctl", "consent", typed="yes\n", **variables)
        assert code == 0, shown
        return shown

    def join(self, hub, **options):
        self.login(hub, **options)
        self.consent()
        return self.sync()

    def shim(self, cwd=None, **variables):
        command = [*self.prefix, "mmw-agent"]
        return self._stack.enter_context(McpClient(command, self.env | variables, cwd or self.project()))

    def open_database(self):
        """For a test to look into."""
        return contextlib.closing(Sqlite(self.state / "archive.db", {}))

    def daemon(self):
        """The process that listens on this state folder's socket."""
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(socket_path(os.path.realpath(self.state))):
                return None
            if sys.platform == "darwin":
                return psutil.Process(probe.getsockopt(0, 2))
            return psutil.Process(probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED))

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            if daemon := self.daemon():
                workers = daemon.children()
                daemon.kill()
                eventually(lambda: not any(map(is_alive, [daemon, *workers])))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1  # They hold its sockets.
    except psutil.NoSuchProcess:
        return False
