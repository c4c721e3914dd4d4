"""What a device and a hub say to each other: MessagePack, one POST a call."""

from typing import Annotated, Any, Literal

import msgspec

from mmwd.memory.store.entries import Entry, Rule
from mmwd.memory.store.model import NO_NUL, Key, Label, Mask, Offset, RemoteBranch, Session, Time, Witness
from mmwd.memory.store.projects.extent import Extent
from mmwd.restrictions import KEPT

PREFIX = "/sync/v2/"
MEDIA_TYPE = "application/x-mmwd"
MAX_BODY_BYTES = 16 << 20
MAX_UNPACKED_BYTES = 64 << 20
MAX_PIECES = 1000
MAX_MASKS = 200  # In a piece. A file with more is still counted, and its first ones are listed.
LONGEST_WAIT_S = 50  # Under the minute after which reverse proxies give up.
NOTICE = "[MMW Notice]: "

DeviceId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-z]{1,32}\Z")]
Name = Annotated[str, msgspec.Meta(max_length=128, pattern=NO_NUL)]


ReportedState = Literal["ok", "syncing", "server_busy", "quota_exceeded", "read_only", "consent_required", "error"]


class Report(msgspec.Struct, frozen=True, array_like=True):
    """How a device's sync stands, for the person's other devices to show. Backlogs are bytes."""

    state: ReportedState
    to_upload: Offset = 0
    to_download: Offset = 0


class Caller(msgspec.Struct, frozen=True, array_like=True):
    device: DeviceId
    name: Name
    uploads: bool
    witness: Witness = Witness()
    report: Report | None = None  # None leaves the last one standing.
    heard: Offset = 0  # It has judged every change up to this one,
    erased: Offset = 0  # and no byte is left there of what those up to this one erased,
    spared: Offset = 0  # but for so many sessions that it keeps only locally.
    now: Time = 0  # By its own clock.


class Standing(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the account may do just now."""

    account: str  # Random, so it is never the same on two hubs.
    used_bytes: int = 0
    max_bytes: int | None = None
    oldest: Time = 0  # Sessions that ended before this are not taken.
    notice: str = ""
    reads: bool = True
    writes: bool = True


class Device(msgspec.Struct):
    id: str
    name: str
    uploads: bool
    last_seen: str
    revoked: bool
    has_erased: bool  # Every forget and redaction is finished there.
    key: str
    report: Report | None = None
    spared: int = 0


class TeamNews(msgspec.Struct):
    names: list[Label]  # The common names of what colleagues share.
    changed: Time  # When the account's own shares last did.


class AccountCall(msgspec.Struct):
    caller: Caller | None = None  # Without one, the call only checks the key.
    revoke: Label = ""  # A device, by id or name.
    leave: bool = False
    restrictions: Annotated[list[Name], msgspec.Meta(max_length=KEPT)] | None = None
    projects: Annotated[list[Label], msgspec.Meta(max_length=1000)] = []  # Names to look for.


class EnrolCall(msgspec.Struct):
    """Trades an account's key, or another device's credential, for a credential of this device."""

    caller: Caller
    is_stored_key: bool  # Nobody typed it, so it admits only a device that was linked with it.


class Enrolled(msgspec.Struct):
    credential: str


class PreviewCall(msgspec.Struct):
    caller: Caller
    rule: Rule


class Account(msgspec.Struct):
    name: str
    standing: Standing
    devices: list[Device]
    gone: list[str] = []  # The names of devices that have logged out. Each keeps its copy.
    is_erasing: bool = False
    restriction: str = ""  # The latest that the caller has told of.
    team: TeamNews | None = None  # None outside an organisation.
    unknown: list[str] = []  # Those of the names that are no project's,
    projects: list[str] = []  # and, if there are any, the projects that there are.


class ChangesCall(msgspec.Struct, array_like=True):
    caller: Caller
    since: Offset


class Changes(msgspec.Struct, omit_defaults=True):
    standing: Standing
    witness: Witness
    upto: Offset
    more: bool = False
    entries: list[Entry] = []
    branches: list[RemoteBranch] = []
    names: dict[str, Name] = {}
    restriction: Name = ""
    now: Time = 0
    team: TeamNews | None = None


class Piece(msgspec.Struct, array_like=True):
    """Compressed bytes of one stream. `branch` and `offset` are always in the hub's terms."""

    session: Session
    name: Label
    branch: Offset
    offset: Offset
    device: DeviceId
    device_name: Name
    updated: Time
    written: Time
    masked: Annotated[dict[Name, Offset], msgspec.Meta(max_length=200)]
    frames: Annotated[list[bytes], msgspec.Meta(min_length=1)]
    rules: Offset = 0  # The version by which they are masked. The receiver makes up for an older one.
    masks: Annotated[list[Mask], msgspec.Meta(max_length=MAX_MASKS)] = []


class PushCall(msgspec.Struct, array_like=True):
    caller: Caller
    entries: Annotated[list[Entry], msgspec.Meta(max_length=MAX_PIECES)] = []
    pieces: Annotated[list[Piece], msgspec.Meta(max_length=MAX_PIECES)] = []


class Ack(msgspec.Struct, array_like=True):
    """Where a piece now ends; or, with a gap, where the hub's bytes end."""

    branch: Offset = 0
    offset: Offset = 0
    refusal: Literal["", "gap", "quota", "history", "forgotten", "invalid"] = ""
    reason: str = ""


class Pushed(msgspec.Struct, array_like=True):
    standing: Standing
    witness: Witness
    acks: list[Ack]


class FetchCall(msgspec.Struct, array_like=True):
    caller: Caller
    starts: Annotated[list[tuple[Offset, Offset]], msgspec.Meta(max_length=MAX_PIECES)]  # Branch, offset.


class Fetched(msgspec.Struct, array_like=True):
    pieces: list[Piece]
    answered: int  # How many of the starts were dealt with.


class Share(msgspec.Struct, frozen=True, cache_hash=True):
    """A project's notes, and perhaps its sessions."""

    extent: Extent
    sessions: bool
    since: Time = 0


class Named(msgspec.Struct):
    id: Key
    is_whole: bool = False  # Otherwise it may be the start of a session's id.


class Plan(msgspec.Struct):
    """What a person has named, as their daemon knows it."""

    extent: Extent | None
    sessions: list[Named]


class Undo(msgspec.Struct):
    name: Label
    extent: Extent | None = None  # If the device knows a project of that name.
    only_sessions: bool = False


class ShareCall(msgspec.Struct):
    """With nothing in it, it lists the shares."""

    share: Share | None = None
    org: Name = ""  # The one that the person agreed to.
    undo: Undo | None = None
    hold: Annotated[list[Named], msgspec.Meta(max_length=MAX_PIECES)] = []
    release: Annotated[list[Named], msgspec.Meta(max_length=MAX_PIECES)] = []
    is_preview: bool = False
    changed: Time = 0  # The last change that the device has heard of. If the hub has lost it, every share ends.


class Cover(msgspec.Struct):
    """What a share shows now."""

    share: Share
    folders: list[str]
    notes: int
    sessions: int
    held: int
    left_out: int  # Further sessions of the project: they worked elsewhere too, or come from one that is not shown.
    latest: dict[str, str]  # Titles by id.


class Offered(msgspec.Struct):
    owner: str
    project: str
    sessions: bool
    since: Time


class Sharing(msgspec.Struct):
    org: str
    members: list[str] = []  # The others.
    shares: list[Cover] = []
    held: list[str] = []  # After a change, the sessions that it named.
    offered: list[Offered] = []
    ended: list[str] = []


class AuditCall(msgspec.Struct):
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)]


class Trail(msgspec.Struct):
    events: list[dict[str, Any]]  # The oldest first.
