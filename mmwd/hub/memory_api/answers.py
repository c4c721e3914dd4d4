"""What callers get. A field with no value is left out, since the makers' clients fail on null."""

from typing import Literal

from msgspec import UNSET, Raw, Struct, UnsetType

from mmwd.hub.memory_api.facts.claims import local_time, speaker_of
from mmwd.memory.store.entries import Note
from mmwd.memory.store.items import fact_of, item_of
from mmwd.memory.store.passages import Passage, records_path


class Me(Struct):
    kind: Literal["key"]
    writes: bool
    project: str
    key_id: str
    org: str | UnsetType = UNSET


class Hit(Struct):
    path: str
    id: str
    text: str
    thread: str

    @classmethod
    def of(cls, passage: Passage) -> "Hit":
        item = item_of(passage.note)
        heading = item.title if item.title and item.kind != "message" else speaker_of(passage.note)
        text = f"**{heading}** {local_time(passage.note):%Y-%m-%d %H:%M} · {passage.text}"
        return cls(passage.path, passage.id, text, passage.thread)


class Record(Struct):
    path: str
    id: str
    text: str
    thread: str
    source: str
    since: str
    until: str

    @classmethod
    def of(cls, note: Note) -> "Record":
        fact = fact_of(note)
        path, claim = records_path(fact.thread), fact.claim
        return cls(path, note.id, note.text, fact.thread, fact.source, claim.since, claim.until)


class Assertion(Struct):
    subject: str
    attribute: str
    value: str
    since: str
    negated: bool
    record: str
    source: str

    @classmethod
    def of(cls, note: Note) -> "Assertion":
        fact = fact_of(note)
        claim = fact.claim
        return cls(claim.subject, claim.attribute, claim.value, claim.since, claim.negated, note.id, fact.source)


class AddedItem(Struct):
    id: str
    event_id: str
    thread_id: str
    path: str
    landed: bool = True


class Added(Struct):
    items: list[AddedItem]
    queued: int = 0
    pending: int = 0


class Found(Struct):
    query: str
    found: int
    hits: list[Hit]
    facts: list[Record]
    known: list[str]
    notes: list[str]
    filtered: bool = False


class Matches(Struct):
    pattern: str
    total: int
    matches: list[Hit]


class File(Struct):
    path: str
    text: str | UnsetType = UNSET
    error: str | UnsetType = UNSET
    siblings: list[str] | UnsetType = UNSET


class Listing(Struct):
    path: str
    entries: list[str]


class Neighbours(Struct):
    of: str
    passages: list[Hit]


class Changes(Struct):
    subject: str
    count: int | UnsetType = UNSET
    assertions: list[Assertion] | UnsetType = UNSET
    error: str | UnsetType = UNSET
    subjects: list[str] | UnsetType = UNSET


class Newest(Struct):
    place: str
    window: dict[str, str]
    found: int
    passages: list[Hit]


class Outline(Struct):
    directories: list[str]
    manifest: dict[str, int]
    index: str


class Count(Struct):
    before: int
    after: int


class Receipt(Struct):
    events: int
    tables: dict[str, Count]
    queue: int


class Corrected(Struct):
    retracted: str
    text: str
    replacement: str | UnsetType = UNSET


class Event(Struct):
    event: str
    at: str
    text: str | UnsetType = UNSET
    metadata: Raw | UnsetType = UNSET
    expires: str | UnsetType = UNSET
    reason: str | UnsetType = UNSET


class Life(Struct):
    id: str
    state: Literal["live", "forgotten", "expired", "unknown"]
    history: list[Event]


class Phases(Struct):
    phases: dict[str, Literal["landed", "read", "unknown"]]


class Lineage(Struct):
    of: str
    events: list[str]
    passages: list[Hit]
    records: list[Record]
    assertions: list[Assertion]
