"""Cursor: the editor's database, and the transcripts of its agents, which its command line writes too."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from mmwd import clock
from mmwd.clients.chats import Chat, ChatClient, ChatLine, parsed, read_whole, timestamp, whole_lines
from mmwd.clients.editors import actions
from mmwd.clients.editors.cursor_database import CursorDatabase
from mmwd.clients.editors.cursor_transcripts import read_transcript, slug
from mmwd.clients.rows import Row, Table
from mmwd.clients.setup import APP_DATA, EDITOR_REFERENCE, Setup, app_data, on_each_platform
from mmwd.clients.work import tools
from mmwd.clients.work.records import fields
from mmwd.errors import MmwdError

_USER = "Cursor/User"
_DATABASE = "state.vscdb"
_TRANSCRIPT = re.compile(r"[^/]+/agent-transcripts/.+\.(?:jsonl|txt)")


class _Transcript(Chat):
    """Its messages have no times, so each gets that of the file when it is first read."""

    def __init__(self, lines: list[ChatLine], written: int) -> None:
        super().__init__(lines)
        self._written = timestamp(min(written, clock.LATEST))

    def row(self, session: str, row: str, *, is_update: bool) -> Row | None:
        found = super().row(session, row, is_update=is_update)
        return found and Row(found.record | {"timestamp": self._written})


def _is_in_editor(transcript: Path) -> bool:
    """The database then has the same conversation, with its times and results."""
    homes = [above.parent for above in transcript.parents if above.name == ".cursor"]
    users = {app_data() / _USER, *(home / each for home in homes for each in on_each_platform(_USER))}
    for database in (user / "globalStorage" / _DATABASE for user in users):
        with suppress(MmwdError, OSError), closing(CursorDatabase(str(database))) as editor:
            if editor.holds(transcript.stem):
                return True
    return False


class Cursor(ChatClient):
    name = "cursor"
    title = "Cursor"
    variable = "CURSOR_CONFIG_DIR"
    other_variables = ("XDG_CONFIG_HOME",)
    default_folder = f"{APP_DATA}/{_USER}"
    other_folders = (*on_each_platform(_USER), ".cursor")
    trees = ("globalStorage", "projects")
    actions = {  # noqa: RUF012
        **dict.fromkeys("run_terminal_cmd run_terminal_command run_terminal_command_v2 Shell".split(), actions.shell),
        **dict.fromkeys("read_file read_file_v2 Read ReadFile".split(), actions.read),
        **dict.fromkeys(
            "edit_file edit_file_v2 search_replace MultiEdit StrReplace edit_notebook".split(), actions.edit
        ),
        **dict.fromkeys(("write", "Write"), actions.write),
        **dict.fromkeys(("delete_file", "Delete"), actions.delete),
        **dict.fromkeys(("apply_patch", "ApplyPatch"), tools.patch),
        **dict.fromkeys(
            "grep grep_search ripgrep_raw_search rg Grep codebase_search SemanticSearch".split(), actions.search
        ),
        **dict.fromkeys(
            "semantic_search_full file_search glob_file_search Glob list_dir list_dir_v2 LS".split(), actions.search
        ),
        **dict.fromkeys("web_search web_fetch WebSearch WebFetch".split(), actions.web),
        **dict.fromkeys(("todo_write", "TodoWrite"), actions.todos),
        **dict.fromkeys(("task_v2", "Task"), tools.delegate),
        **dict.fromkeys(("create_plan", "CreatePlan"), tools.plan),
    }

    def setups(self) -> list[Setup]:
        folder = Path.home() / ".cursor"
        return [
            Setup(
                self.name,
                self.title,
                folder,
                folder / "mcp.json",
                "cursor",
                traces=(app_data() / _USER,),
                reference=EDITOR_REFERENCE,
                project_files=(".cursor/mcp.json",),
            )
        ]

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        settings = environment.get("XDG_CONFIG_HOME", "").strip()
        return [*super().named_folders(environment), *([os.path.join(settings, _USER)] if settings else [])]

    def enters(self, relative: str) -> bool:
        return relative.split("/")[1:2] in ([], ["agent-transcripts"])

    def watches(self, tree: str, relative: str) -> bool:
        return tree == "projects" and not relative

    def wants(self, relative: str) -> bool:
        return relative == _DATABASE or bool(_TRANSCRIPT.fullmatch(relative))

    def is_database(self, relative: str) -> bool:
        return relative.lower().endswith(".vscdb")

    def recognises(self, name: str, head: bytes) -> bool:
        return self.is_database(name) or fields(parsed(next(whole_lines(head), b""))).keys() == {"role", "message"}

    @contextmanager
    def open_table(self, path: str) -> Iterator[Table]:
        file = Path(path)
        if self.is_database(path):
            with closing(CursorDatabase(path)) as database:
                yield database
        elif _is_in_editor(file) or (file.suffix == ".txt" and file.with_suffix(".jsonl").exists()):
            yield Chat([ChatLine("session", file.stem)])
        else:
            yield _Transcript(read_transcript(file, read_whole(file)), max(0, file.stat().st_mtime_ns // 10**6))

    def folders_nearby(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        return [each for each in candidates if relative.startswith(f"{slug(each)}/")]
