"""Small immutable records that every copy of a memory collects: notes, the names of projects, and orders to erase."""

from typing import Annotated, Literal

import msgspec

from mmwd.clients import Stream
from mmwd.memory.store.model import MAX_LABEL, Checkout, Folder, Key, Label, Mask, Offset, Time

Words = Annotated[str, msgspec.Meta(max_length=MAX_LABEL)]  # Drawn from a text, which may hold anything.
Ranges = list[tuple[Offset, Offset]]
NoteField = Literal["text", "fact_key", "source_id", "source_hash", "workspace", "title", "metadata", "value"]


class _Entry(msgspec.Struct, frozen=True, tag_field="kind", omit_defaults=True):
    id: Annotated[str, msgspec.Meta(pattern=r"\A[\w.-]{1,64}\Z")]


class Item(msgspec.Struct, frozen=True, omit_defaults=True):
    """What makes a note one version of something that an app added."""

    key: Key  # A hash of the app's id for it, the same in every version.
    id: Label
    version: Offset
    kind: Literal["message", "document", "note"]
    thread: Key
    zone: Annotated[int, msgspec.Meta(gt=-1440, lt=1440)] = 0  # Minutes east of UTC at which its time was given.
    author: Label = ""
    role: Label = ""
    title: Label = ""
    about: tuple[Label, ...] = ()
    metadata: str = ""  # JSON.


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    subject: Words
    attribute: Words
    value: Words
    since: Label  # The first and the last day that its date may mean.
    until: Label
    negated: bool = False


class Fact(msgspec.Struct, frozen=True):
    """What makes a note a fact that was drawn from an item."""

    key: Key  # The item's.
    thread: Key
    event: Key  # The id of that version's note.
    passage: Offset
    source: Label  # That passage's path.
    claim: Claim


class Note(_Entry, frozen=True, tag="note"):
    text: str
    created: Time
    workspace: Label = "default"
    fact_key: Label = ""
    source_id: Label = ""
    source_hash: Label = ""
    folder: Folder | None = None
    device: Label = ""
    client: Label = ""
    session: Label = ""
    item: Item | None = None
    fact: Fact | None = None
    masks: tuple[Mask, ...] = ()


class NoteMark(_Entry, frozen=True, tag="mark"):
    """Sets or clears one flag on a note. Of two marks, the one that saw more before it wins."""

    note: Key
    flag: Literal["hidden", "stale", "overruled"]
    value: bool
    turn: Offset
    at: Time
    in_favour_of: tuple[Key, ...] = ()  # The notes in conflict with it that were left standing.


class Sighting(_Entry, frozen=True, tag="sighting"):
    """Names that were seen to be one checkout."""

    checkout: Checkout
    is_former: bool = False  # The checkout has since left that remote.


class Regrouping(_Entry, frozen=True, tag="regrouping"):
    """A person's word on what a project is. A later turn outweighs an earlier one."""

    action: Literal["merge", "split", "rename"]
    turn: Offset
    checkouts: tuple[Key, ...]  # One of each project that it concerns.
    name: Label = ""  # The name to split off, or the new one.


class ForgetNote(_Entry, frozen=True, tag="forget-note"):
    note: Key
    device: Key = ""  # On which a person asked for it.


class _Tombstone(_Entry, frozen=True):
    client: Key
    session: Key
    origins: list[int] = []  # Hashed ids by which its own messages are known in forks.
    born: Time = 0  # When its file was made, if that was with its first message.
    device: Key = ""


class ForgetSession(_Tombstone, frozen=True, tag="forget-session"):
    """Of all that the session has, or will have."""


class ForgetPast(_Tombstone, frozen=True, tag="forget-past"):
    """Of what a session held when a rule met it. What is written to it afterwards is kept."""

    through: Time = 0  # The time of its last line then.
    files: list[int] = []  # Hashes of its side files.
    window: tuple[Time, Time] = (0, 0)  # A session with a line in it had not ended by the rule's date.


class Rule(_Entry, frozen=True, tag="rule"):
    """Forget by project or date. Each copy judges it once, by what that copy holds when it hears of it."""

    issued: Time
    area: list[int] = []  # Empty for every project.
    before: Time = 0
    device: Key = ""


class KnownSecret(_Entry, frozen=True, tag="known-secret"):
    """From a hub, for devices that never held the place where a secret was redacted."""

    fingerprint: Annotated[bytes, msgspec.Meta(max_length=200)]


class Spot(msgspec.Struct, frozen=True, array_like=True):
    """Ranges in one line. The tag tells that line from those at the same offset in other branches."""

    tag: int
    ranges: Annotated[Ranges, msgspec.Meta(min_length=1)]
    mask: Mask | None = None  # If newer rules found it.


class Redaction(_Entry, frozen=True, tag="redact"):
    stream: Stream
    spots: list[Spot]
    is_secret: bool = True  # A person named it, so each copy looks for it elsewhere too.

    def __post_init__(self) -> None:
        msgspec.convert(msgspec.structs.astuple(self.stream), tuple[Key, Key, Label])


class NoteRedaction(_Entry, frozen=True, tag="redact-note"):
    note: Key
    ranges: dict[NoteField, Ranges]
    masks: tuple[Mask, ...] = ()  # If newer rules found them. Otherwise a person named the secret.


Tombstone = ForgetSession | ForgetPast
Erasure = ForgetNote | Tombstone | Rule | Redaction | NoteRedaction | KnownSecret
Entry = Note | NoteMark | Sighting | Regrouping | Erasure
FORGETTING_KINDS = ("forget-note", "forget-session", "forget-past", "rule")
ERASURE_KINDS = (*FORGETTING_KINDS, "redact", "redact-note", "known-secret")


def kind_of(entry: _Entry | type[_Entry]) -> str:
    return str(entry.__struct_config__.tag)


def session_subject(client: str, session: str) -> str:
    return f"{client}/{session}"


def subject_of(entry: Entry) -> str:
    match entry:
        case Note():
            return entry.id
        case NoteMark() | ForgetNote() | NoteRedaction():
            return entry.note
        case ForgetSession() | ForgetPast():
            return session_subject(entry.client, entry.session)
        case Redaction():
            return session_subject(entry.stream.client, entry.stream.session)
        case Rule() | Sighting() | Regrouping() | KnownSecret():
            return ""
