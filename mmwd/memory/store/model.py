"""The archive's nouns."""

import hashlib
import re
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from mmwd.clients import MEMORY_FOLDER, Stream
from mmwd.clock import LATEST
from mmwd.errors import MmwdError
from mmwd.texts import tr

# Bounds that hold for whatever another copy sends. PostgreSQL refuses NUL in a text, and a long value in an index.
MAX_LABEL = 4096
NO_NUL = r"\A[^\x00]*\Z"
Label = Annotated[str, msgspec.Meta(max_length=MAX_LABEL, pattern=NO_NUL)]
Key = Annotated[str, msgspec.Meta(max_length=200, pattern=NO_NUL)]
Time = Annotated[int, msgspec.Meta(ge=0, le=LATEST)]
Offset = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]

_SESSION_ID = re.compile(r"[^-./][^/]{0,199}")
_CLIENT = re.compile(r"[a-z][a-z0-9-]{0,31}")


def content_id(*content: object) -> str:
    """Copies that work out the same entry apart give it the same id."""
    return hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()[:24]


class Checkout(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    """A repository's main working tree, or a folder outside any repository, as one device saw it."""

    device: Label
    root: Label  # For a worktree that was gone by then, only the repository's name.
    remote: Label = ""
    identity: Offset = 0  # Of the folder on its disk, whatever it is renamed to. 0 if it was not seen there.
    is_repository: bool = False

    @property
    def id(self) -> str:
        return _checkout_id(self)


@lru_cache(4096)
def _checkout_id(checkout: Checkout) -> str:
    return content_id(checkout)


class Folder(msgspec.Struct, frozen=True, array_like=True):
    """A working folder as it was at capture. Later changes on the disk do not alter it."""

    path: Label  # As the client wrote it.
    checkout: Checkout
    inside: Label = ""  # Its path below the checkout's root, or below a worktree's.
    real: Label = ""  # With links resolved, if that differs.
    lineage: tuple[Offset, ...] = ()  # Its identity, or 0, and those of the folders above it.
    is_destination: bool = False  # The person moved the session here.


class Session(msgspec.Struct, frozen=True, array_like=True):
    client: str
    session: str
    folders: tuple[Folder, ...]  # Every folder it worked in; it began in the first.
    device: Label
    started: Time
    born: Time = 0  # When its file was made, where the disk tells.

    @property
    def key(self) -> tuple[str, str]:
        return self.client, self.session

    @property
    def main_folder(self) -> Folder | None:
        return next((each for each in reversed(self.folders) if each.is_destination), next(iter(self.folders), None))

    @property
    def checkouts(self) -> list[str]:
        return list(dict.fromkeys(folder.checkout.id for folder in self.folders))

    @property
    def is_memory_folder(self) -> bool:
        """Files that a client keeps for a whole project are held as a session with no transcript."""
        return self.session.startswith(MEMORY_FOLDER)


class Branch(msgspec.Struct, gc=False):
    """A run of a stream's bytes by one writer. It follows its parent's first `fork` bytes."""

    id: int
    client: str
    session: str
    name: str
    parent: int
    fork: int
    length: int  # Counted from the start of the stream.
    crc: int  # Of all those bytes.
    device: str
    source: str  # The client's folder it was read from, or the account it was pulled from.
    updated: int
    written: int
    seq: int
    masked: str  # JSON: secrets by kind.
    shared: int
    remote: int

    @property
    def stream(self) -> Stream:
        return Stream(self.client, self.session, self.name)

    @property
    def size(self) -> int:
        """Of its own bytes."""
        return self.length - self.fork


class Position(NamedTuple):
    """A place in a stream: the first `offset` bytes on the way to the end of `branch`."""

    branch: int = 0
    offset: int = 0


def pulled_from(account: str) -> str:
    """The source of whatever came from an account. It may go back there, and nowhere else."""
    return f"account:{account}"


def is_pulled(source: str) -> bool:
    return source.startswith(pulled_from(""))


class Writer(msgspec.Struct, frozen=True):
    device: str
    source: str
    updated: int  # When the conversation last moved.
    written: int  # When its file last changed.


class Witness(msgspec.Struct, frozen=True, array_like=True):
    """A change on the hub. A hub that does not know it has been wiped or restored."""

    number: Offset = 0
    id: Key = ""


class RemoteBranch(msgspec.Struct, array_like=True):
    id: Offset
    client: Label
    session: Label
    name: Label
    checkouts: tuple[Key, ...]
    parent: Offset
    fork: Offset
    length: Offset
    crc: Offset
    updated: Time
    lost: Offset = 0  # Bytes of its stream that the hub has lost, and wants again.


class Mask(msgspec.Struct, frozen=True, array_like=True):
    """Where a secret stood in a stream, or in a note's text."""

    start: Offset
    size: Offset
    kind: Key
    tag: Offset  # The same for one secret as one copy saw it. Without that copy's salt it says nothing of the secret.


class Segment(NamedTuple):
    branch: Branch
    end: int


class Tree:
    """All the branches of one stream."""

    def __init__(self, branches: list[Branch]) -> None:
        self.branches = {branch.id: branch for branch in branches}

    def path(self, branch_id: int) -> list[Segment]:
        """The runs that make up a branch's whole content, from the stream's first byte."""
        branch = self.branches[branch_id]
        segments = [Segment(branch, branch.length)]
        while branch.parent:
            segments.append(Segment(self.branches[branch.parent], branch.fork))
            branch = segments[-1].branch
        return segments[::-1]

    def owner(self, position: Position) -> int:
        """The branch that holds the last byte before a position; 0 at the start."""
        branch_id = position.branch
        while branch_id and self.branches[branch_id].fork >= position.offset:
            branch_id = self.branches[branch_id].parent
        return branch_id

    def holds(self, position: Position) -> bool:
        branch = self.branches.get(position.branch)
        return 0 <= position.offset <= (branch.length if branch else 0) and bool(branch or not position.branch)

    def leads_through(self, branch: Branch, position: Position) -> bool:
        reaches = branch.length >= position.offset
        return reaches and self.owner(Position(branch.id, position.offset)) == self.owner(position)

    def leaves(self) -> list[Branch]:
        """The stream's distinct versions, the latest first."""
        continued = {(branch.parent, branch.fork) for branch in self.branches.values()}
        tips = [branch for branch in self.branches.values() if (branch.id, branch.length) not in continued]
        return sorted(tips, key=lambda branch: (branch.written, branch.seq), reverse=True)


def as_label(text: str) -> str:
    """For a name that cannot be refused: one that a hub would not take would hold up all that travels with it."""
    return text.encode(errors="replace").decode().replace("\0", "")[:MAX_LABEL]


def check_names(stream: Stream) -> None:
    """Names become paths and command arguments when a session is restored."""
    parts = stream.name.split("/") if stream.name else []
    if not (
        _CLIENT.fullmatch(stream.client)
        and _SESSION_ID.fullmatch(stream.session)
        and stream.session.isprintable()
        and all(part not in ("", ".", "..") and part.isprintable() for part in parts)
        and len(stream.name.encode()) <= 1024
    ):
        raise MmwdError(tr("Its name cannot be stored safely. Rename it with letters, digits and dashes."))
