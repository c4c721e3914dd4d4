"""What mmwd needs to know about a coding client."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from mmwd.clients.rows import Table
from mmwd.clients.setup import Setup
from mmwd.clients.work.records import Follower, Record, Stream
from mmwd.clock import from_iso

# The search is quicker from the rarer letter.
_FOLDER = re.compile(rb'wd":(?<=cwd":) ?("[^"\\\n]*(?:\\.[^"\\\n]*)*")')
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")  # Also as Windows writes it, for a home that WSL can read.
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
HEAD_BYTES = 1 << 20
MEMORY_FOLDER = "memory-"  # The start of the id under which a project's memory files are kept.
LISTING = "listing.jsonl"  # The stream for what a client's lists of all its sessions say of one.


class Listing(NamedTuple):
    """An entry in such a list, as a record that the client's `decode` reads."""

    session: str
    when: int
    record: dict[str, Any]


class Client(ABC):
    """Paths called `relative` are relative to one of the client's trees."""

    name: str
    title: str
    variable = ""  # Moves the client's folder. Its name ends in _HOME, _DIR or _DB, or the shim does not hand it on.
    below_variable = ""  # Where that folder then is, inside the one that the variable names.
    other_variables: tuple[str, ...] = ()  # For its own `named_folders`.
    default_folder = ""  # Below the home. A client whose sessions are only ever imported has none.
    other_folders: tuple[str, ...] = ()  # Looked in too, on any platform. With `*`, for many folders of one form.
    trees: tuple[str, ...] = (".",)  # The parts of such a folder that hold sessions.
    is_restorable = True  # If not, it needs neither `place` nor `resume_command`.
    follower: type[Follower] = Follower
    lists: tuple[str, ...] = ()  # Files in that folder that say something of each session, such as its name.
    retention_setting = ""  # If it deletes sessions after 30 days, the setting that changes this.
    has_database = False  # Whether all its files are databases of many sessions.
    is_converted = False  # Whether a restore writes `documents` made of the stored lines, rather than those lines.
    files_by_folder = False  # Whether a session's place depends on its working folder.
    needs_parent = False  # Whether a fork cannot be resumed without its parent's file.
    # For blanking what a fork has copied from a forgotten session, so that the client can still load it:
    echo_kinds: frozenset[str] = frozenset()  # Records that repeat text from elsewhere in the session.
    setting_kinds: frozenset[str] = frozenset()  # Records that hold none of the conversation.
    structure_keys: frozenset[bytes] = frozenset()  # Keys, beyond ids and types, whose values must stay.

    def setups(self) -> list[Setup]:
        """The programs of this client that `install` registers mmwd in, under this process's variables."""
        return []

    def named_folders(self, environment: Mapping[str, str]) -> list[str]:
        """The client's folders, if these variables move them."""
        named = environment.get(self.variable, "").strip()
        return [os.path.join(named, self.below_variable)] if named else []

    def enters(self, relative: str) -> bool:
        """Whether this folder may hold something that is wanted. Others are neither listed nor watched."""
        return True

    @abstractmethod
    def wants(self, relative: str) -> bool:
        """Whether this file is to be kept."""

    def identify(self, relative: str, head: bytes) -> Stream | None:
        """Name the stream of a file that holds no rows, or give None while too little of it is written."""
        raise NotImplementedError

    def session_in(self, records: list[Record]) -> str:
        """The session whose main transcript begins and ends with these records; empty if they do not tell."""
        return ""

    def is_database(self, relative: str) -> bool:
        """Whether this file holds many sessions, which `open_table` lists."""
        return self.has_database

    def watches(self, tree: str, relative: str) -> bool:
        """Whether this folder, with all below it, is watched for events. `tree` is its name in `trees`."""
        return not (relative or self.has_database)

    def holds_rows(self, relative: str) -> bool:
        """Whether this file is changed in place, and so is read through `open_table`."""
        return False

    def open_table(self, path: str) -> AbstractContextManager[Table]:
        raise NotImplementedError

    @abstractmethod
    def decode(self, line: bytes) -> Record:
        """The same messages for a line, whatever came before it. Raises ValueError or RecursionError for no record."""

    def listings(self, name: str, data: bytes) -> Iterator[Listing]:
        """The entries of one of its `lists`, in order."""
        raise NotImplementedError

    def place(self, root: Path, stream: Stream, folder: str, started: int) -> Path:
        """Where the client looks for this stream when it runs in `folder`."""
        raise NotImplementedError

    def sequel_name(self, session: str, begun: int, file_id: str) -> str:
        """A stream's name for a further file that was stored with none. Its id is known if another goes on from it."""
        raise NotImplementedError

    def owns(self, stream: Stream) -> bool:
        """Whether a side file's place is its session's own. Its name may come from any device."""
        return False

    def prepare(self, root: Path, folder: str) -> None:
        """Before a restore, make whatever else the client needs to find sessions of `folder`."""
        return

    def documents(self, root: Path, session: str, folder: str, lines: Iterable[bytes]) -> dict[Path, bytes]:
        """If it `is_converted`: the whole files that a restore writes. `command_after_restore` gets the first."""
        raise NotImplementedError

    def companions(self, transcript: Path, session: str, folder: str) -> dict[Path, bytes]:
        """Files without which the client would not find a restored transcript. None is written over one that exists."""
        return {}

    def keepsake(self, tail: bytes) -> bytes:
        """A line to add to a restored transcript that ends so, if the client would otherwise delete it as old."""
        return b""

    def remark_on(self, file: Path, session: str) -> str:
        """What a person must do before a session in this file can be resumed."""
        return ""

    def resume_command(self, session: str, folder: str) -> str:
        """Empty if the client has none."""
        return ""

    def command_after_restore(self, session: str, folder: str, file: str) -> str:
        return self.resume_command(session, folder)

    def folders_by_place(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        """The working folders that a file's place stands for. `candidates` help where it is only a hash."""
        return []

    def folders_nearby(self, tree: Path, relative: str, candidates: Iterable[str]) -> list[str]:
        """A guess at the working folder, for a file of a session that names none."""
        return []

    def folders(self, data: bytes) -> list[str]:
        """The working folders that these lines name, in order."""
        return quoted_folders(_FOLDER.findall(data))

    def destinations(self, data: bytes) -> list[str]:
        """The folders to which these lines say that a person moved the session."""
        return []

    def remote(self, head: bytes) -> str:
        """The git remote, if the transcript states it."""
        return ""

    def time_span(self, data: bytes) -> tuple[int, int]:
        """The first and last time in these lines; 0 if there is none."""
        first, last = _TIME.search(data), _TIME.match(data, max(0, data.rfind(b'"timestamp"')))
        if not first:
            return 0, 0
        return from_iso(first[1].decode("latin-1")), from_iso((last or first)[1].decode("latin-1"))


def head_of(path: Path) -> bytes:
    if not path.is_file():  # Opening a pipe would wait for ever.
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def is_folder(text: str) -> bool:
    return bool(_ABSOLUTE.match(text)) and "\0" not in text and len(text) < 4096


def quoted_folders(strings: list[bytes]) -> list[str]:
    """The folders among some JSON strings, each once."""
    found = []
    for quoted in dict.fromkeys(strings):
        with suppress(ValueError):
            found.append(msgspec.json.decode(quoted))
    return list(filter(is_folder, found))


def is_own_tool(name: str) -> bool:
    return name.lower().startswith(("mcp__mmw", "mcp_mmw", "mmwd_", "mmw_", "mmwd-", "mmw-"))
