"""The archive's nouns."""

import re
from typing import Annotated, NamedTuple

import msgspec

from mmwd.clients import Stream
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


class Session(msgspec.Struct, frozen=True, array_like=True):
    client: str
    session: str
    project: Label
    folders: tuple[Label, ...]  # Every folder it worked in; it began in the first.
    device: Label
    started: Time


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


class Position(NamedTuple):
    """A place in a stream: the first `offset` bytes on the way to the end of `branch`."""

    branch: int = 0
    offset: int = 0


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
    project: Label
    parent: Offset
    fork: Offset
    length: Offset
    crc: Offset
    updated: Time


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
