"""What a line holds, and what has to be remembered from one line to the next."""

import hashlib
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from mmwd.clients.work.messages import Message

_MAX_COUNT = 1 << 40
_REMEMBERED = 20_000


class Stream(msgspec.Struct, frozen=True, array_like=True, order=True):
    """One transcript or side file, wherever it is moved to. The main transcript has no name."""

    client: str
    session: str
    name: str = ""

    @property
    def is_json(self) -> bool:
        return not self.name or self.name.endswith((".jsonl", ".jsonl.record", ".meta.json"))

    @property
    def is_transcript(self) -> bool:
        return not self.name or self.name.endswith(".jsonl")


class Tokens(NamedTuple):
    """No token is in two of these."""

    input: int = 0  # Neither read from the cache nor written to it.
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0  # With reasoning.


class Usage(msgspec.Struct, gc=False):
    """Of one request to the model. A later one with the same `reply` corrects it."""

    reply: str
    tokens: Tokens


class Undo(NamedTuple):
    """Takes back the turns that begin between two offsets; or, with `last`, so many of those that stand."""

    start: int = 0
    end: int = 0
    last: int = 0
    is_lifted: bool = False  # They stand again instead.


class Record(msgspec.Struct, gc=False):
    """One line's content. `Client.decode` fills in what the line tells by itself, and a follower the rest."""

    kind: str
    when: int = 0
    messages: list[Message] = []
    is_known: bool = True  # False also for a known kind whose conversation is not where it should be.
    detail: Any = None  # For the client's own follower.
    offset: int = 0
    # These three hold until a later record names another.
    folder: str = ""
    git_branch: str = ""
    model: str = ""
    usage: Usage | None = None
    undo: Undo | None = None
    changed: tuple[str, ...] = ()  # Files that the client saw change, by whatever means.
    is_cut_short: bool = False  # Its messages took place before a mark that is written above them.


class Base(NamedTuple):
    """The place in another file from which a transcript goes on, without repeating what is before it."""

    file: str  # The client's id for it.
    begun: int  # When that id was made, which is just before the file's first line.
    offset: int


class Overview(msgspec.Struct, array_like=True):
    """What the lines read so far say about a transcript."""

    # A follower sets these.
    name: str = ""  # A title that the client or the person gave it.
    parent: str = ""  # The session that started it, or that it was forked or converted from.
    is_agent: bool = False
    is_headless: bool = False
    is_chore: bool = False  # The client ran it for its own ends, such as a warm-up. It is neither listed nor searched.
    cleared_at: int = 0  # When the person cleared another session, if the same process then went on with this one.
    is_sequel: bool = False  # A further file of its session, which takes the place of all that is after its base.
    base: Base | None = None
    # The parser sets these.
    opened: int = 0
    latest: int = 0
    damaged: int = 0
    unknown: int = 0
    oversized: int = 0
    copied_until: int = 0  # In a fork that names its parent, the offset before which all is copied.
    copy_of: tuple[str, str] | None = None  # The client and session that mmwd copied it from,
    copied_through: int = 0  # when the last turn that it took began there,
    copied_origins: list[int] = []  # and what tombstones would know any of the copied text by.
    # And the recorder of turns these.
    messages: int = 0
    copies: int = 0
    first_said: int = 0  # The times of its own messages.
    last_said: int = 0
    topic: str = ""  # A title from what was said,
    topic_offset: int = 0  # and where.
    has_substance: bool = False
    task: int = 0  # The digest of its first own prompt.
    undone: set[int] = set()  # The numbers of its turns that were taken back.


class Follower(msgspec.Struct, omit_defaults=True):
    """Reads one transcript's records in order. Its fields are stored, so that it can go on when the file grows."""

    offsets: dict[int, int] = {}

    def follow(self, record: Record, overview: Overview, stream: Stream) -> list[Message]:
        """Take the record into the overview, and give, in order, those of its messages that are not repeats."""
        for number, message in enumerate(record.messages):
            message.origin, message.variant = message.record, number
        return record.messages

    def is_new(self, name: str, offset: int) -> bool:
        """False if this name was among the latest ones. Otherwise it now stands for that offset."""
        if (key := digest(name)) in self.offsets:
            return False
        self.offsets[key] = offset
        if len(self.offsets) > _REMEMBERED:
            self.offsets = dict(list(self.offsets.items())[_REMEMBERED // 4 :])
        return True

    def offset_of(self, name: str | None) -> int | None:
        return self.offsets.get(digest(name)) if name else None


@lru_cache(64)
def digest(text: str) -> int:
    """A signed 64-bit number, as SQLite stores them."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


# What is not conversation is read leniently, so that a change in its form cannot cost a line its messages.


def count(value: Any) -> int:
    return value if type(value) is int and 0 <= value < _MAX_COUNT else 0


def code(value: Any) -> int | None:
    return value if type(value) is int and abs(value) < _MAX_COUNT else None


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def picked(given: dict[str, Any], *names: str) -> dict[str, Any]:
    """Those of these fields that have a value."""
    return {name: given[name] for name in names if given.get(name) is not None}


def objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
