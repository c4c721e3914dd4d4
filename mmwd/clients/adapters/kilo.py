"""Kilo: rows in kilo.db, which has the tables of OpenCode 1."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from mmwd.clients.adapters.opencode import OpenCode
from mmwd.clients.rows import to_line
from mmwd.clients.work.records import Stream


class Kilo(OpenCode):
    name = below_variable = "kilo"
    title = "Kilo"
    default_folder = ".local/share/kilo"
    other_variables = ("KILO_DB",)

    def documents(self, root: Path, session: str, folder: str, lines: Iterable[bytes]) -> dict[Path, bytes]:
        document = self._read(session, lines).for_version_1(folder)
        return {self.place(root, Stream(self.name, session), folder, 0): to_line(document)}

    def command_after_restore(self, session: str, folder: str, file: str) -> str:
        return f"cd {shlex.quote(folder)} && kilo import {shlex.quote(file)} && kilo --session {shlex.quote(session)}"
