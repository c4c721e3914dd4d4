"""OpenCode 1 and 2: rows in opencode.db. The package clients/opencode reads them."""

import os
import shlex
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from mmwd.clients.base import Client
from mmwd.clients.opencode import reading
from mmwd.clients.opencode.database import Database, is_output_file
from mmwd.clients.opencode.importing import Session
from mmwd.clients.rows import to_line
from mmwd.clients.setup import Setup, moved, xdg_config
from mmwd.clients.work.records import Record, Stream, string
from mmwd.errors import MmwdError
from mmwd.texts import tr

_RESTORED = "mmwd-restored"
_FOR_2 = ".v2.json"


class OpenCode(Client):
    name = "opencode"
    title = "OpenCode"
    variable = "XDG_DATA_HOME"
    below_variable = "opencode"
    default_folder = ".local/share/opencode"
    other_variables = ("OPENCODE_DB",)
    follower = reading.RowFollower
    echo_kinds = frozenset({"session"})
    setting_kinds = frozenset({"message"})
    structure_keys = frozenset(b"tool callID messageID parentID projectID providerID modelID".split()) | frozenset(
        b"slug agent variant permission action reason snapshot hash outcome finish rawFinish start end".split()
    )
    has_database = is_converted = True

    def setups(self) -> list[Setup]:
        config = xdg_config() / self.name / f"{self.name}.jsonc"
        return [
            Setup(
                self.name,
                self.title,
                config.parent,
                config if config.exists() else config.with_suffix(".json"),
                self.name,
                traces=(moved(self.variable, Path.home() / ".local/share") / self.below_variable,),
                table="mcp",
                kind="local",
                is_command_list=True,
                variables_key="environment",
                reference=r"\{env:(?P<name>\w+)\}",
                project_files=tuple(
                    f"{at}{self.name}.{end}" for at in ("", f".{self.name}/") for end in ("json", "jsonc")
                ),
                merges=True,
            )
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        """A bare name for the database means a file in the usual folder, where it is found anyway."""
        database = environment.get(self.other_variables[0], "").strip()
        elsewhere = [os.path.dirname(database)] if os.path.isabs(database) and os.path.isfile(database) else []
        return [*elsewhere, *super().named_folders(environment)]

    def enters(self, relative: str) -> bool:
        return False

    def wants(self, relative: str) -> bool:
        return relative.endswith(".db") and "/" not in relative

    def session_in(self, records: list[Record]) -> str:
        return next((record.detail.id for record in records if record.kind == "session"), "")

    def holds_rows(self, relative: str) -> bool:
        return True

    @contextmanager
    def open_table(self, path: str) -> Iterator[Database]:
        try:
            with closing(Database(path, self.name, self.title)) as database:
                yield database
        except sqlite3.Error as error:
            raise MmwdError(
                tr(
                    "SQLite cannot read it ({error}). If {title} itself can, upgrade mmwd.",
                    error=error,
                    title=self.title,
                )
            ) from error

    def decode(self, line: bytes) -> Record:
        return reading.decode(line, self.name)

    def owns(self, stream: Stream) -> bool:
        return is_output_file(stream.name)

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        return root / (stream.name or f"{_RESTORED}/{stream.session}.json")

    def _read(self, session: str, lines: Iterable[bytes]) -> Session:
        if not (read := Session(session, lines)).info:
            raise MmwdError(
                tr(
                    "That session's own record is missing, so {title} cannot import it. Use `mmwctl show`.",
                    title=self.title,
                )
            )
        return read

    def documents(self, root: Path, session: str, folder: str, lines: Iterable[bytes]) -> dict[Path, bytes]:
        """One for each version, since only running it would tell which is installed. The likelier is first."""
        read, database = self._read(session, lines), root / "opencode.db"
        is_upgraded, held, has_parent = False, None, False
        if database.is_file():
            with self.open_table(str(database)) as table:
                is_upgraded, held = table.is_upgraded, table.entries_of(session)
                has_parent = table.entries_of(string(read.info.get("parentID"))) is not None
        first, second = read.for_version_1(folder), read.for_version_2(folder, has_parent=has_parent)
        if held is not None and any(each["type"] == "user" and each["id"] not in held for each in second["messages"]):
            raise MmwdError(
                tr(
                    "OpenCode 2 holds an earlier part of that session, and cannot add to it. Run `opencode session "
                    "delete {session}` (it is archived) and restore again.",
                    session=session,
                )
            )
        files = {root / _RESTORED / f"{session}{end}": each for end, each in ((".json", first), (_FOR_2, second))}
        return {path: to_line(files[path]) for path in (reversed(files) if is_upgraded else files)}

    def resume_command(self, session: str, folder: str) -> str:
        return f"cd {shlex.quote(folder)} && {self.name} --session {shlex.quote(session)}"

    def command_after_restore(self, session: str, folder: str, file: str) -> str:
        """Each version refuses the other's command."""
        stem = os.path.join(os.path.dirname(file), session)
        imports = [
            f"opencode import {shlex.quote(f'{stem}.json')}",
            f"opencode session import {shlex.quote(stem + _FOR_2)}",
        ]
        either = " || ".join(reversed(imports) if file.endswith(_FOR_2) else imports)
        return f"cd {shlex.quote(folder)} && {either} && opencode --session {shlex.quote(session)}"
