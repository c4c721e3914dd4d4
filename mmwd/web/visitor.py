"""All that the pages know of whoever serves them. Callables here are called in a worker thread."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from mmwd.memory.memory import Memory
from mmwd.memory.store.notes import Provenance
from mmwd.memory.store.projects.scope import Scope
from mmwd.memory.team.team import Team
from mmwd.sync import wire


@dataclass
class DeviceFacts:
    """What the memory itself cannot tell of a device. Times are ISO 8601; backlogs are bytes, if known."""

    name: str = ""
    is_here: bool = False
    is_revoked: bool = False
    last_seen: str = ""
    has_erased: bool = True  # It has heard of every forget and redaction.
    to_upload: int | None = None
    to_download: int | None = None
    state: str = ""  # As it last told the hub. One of `labels.STATES`.

    @classmethod
    def registered(cls, device: wire.Device) -> "DeviceFacts":
        facts = cls(device.name, is_revoked=device.revoked, last_seen=device.last_seen, has_erased=device.has_erased)
        if (report := device.report) and not device.revoked:
            facts.state, facts.to_upload, facts.to_download = report.state, report.to_upload, report.to_download
        return facts


@dataclass(frozen=True, kw_only=True)
class SyncFacts:
    state: str  # One of `labels.STATES`.
    devices: Mapping[str, DeviceFacts]  # By id.
    hub: str = ""
    last_success: str = ""
    next_try: str = ""
    to_index: int = 0
    notes_to_upload: int = 0
    held_back: Mapping[str, int] = field(default_factory=dict)  # Files, by one of `labels.HELD_BACK`.
    is_erasing: bool = False
    problems: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Guest:
    """Enough for a page that shows no memory, such as a sign-in form."""

    csrf: str  # Unguessable, and tied to this browser's cookie. Every form must bring it back.
    prefix: str = ""  # Where the routes are mounted, with no slash at the end.
    language: str = "en"  # Until they choose one on the page.
    zone: tzinfo | None = None  # None is the server's.
    navigation: Sequence[tuple[str, str]] = ()  # More entries: a path below the prefix, and its English name.


@dataclass(frozen=True, kw_only=True)
class Visitor(Guest):
    memory: Memory
    sync_facts: Callable[[], SyncFacts]
    announce_write: Callable[[], None]
    author: Provenance
    may_write: bool
    scope: Scope = None  # An empty one leaves only the notes.
    here: Callable[[], frozenset[str]] = frozenset  # The checkouts of the project that searches favour.
    team: Team = field(default_factory=Team)
    is_complete: bool = True  # Whether the index has caught up.
