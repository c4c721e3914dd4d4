"""Make an answer from one person's memory fit for another: it names its author, and nothing that is not shared."""

import re
from collections.abc import Iterator, Mapping

import msgspec

from mmwd.memory.store.projects.scope import Granted

_OWN_ID = re.compile(r"m\d+\.\d+|n-[0-9a-f]{12}")  # Such an id means something only in its own memory.
_WORDS = frozenset(["text", "title", "prompt", "answer", "waiting", "subject", "record", "session", "path", "fact_key"])


def _parts(value: object) -> Iterator[msgspec.Struct]:
    """All that can be changed in it. A step is the transcript's own, and stays as it is."""
    if isinstance(value, (list, tuple)):
        for each in value:
            if each and not isinstance(each, (str, int)):
                yield from _parts(each)
    elif isinstance(value, msgspec.Struct) and not value.__struct_config__.frozen and not hasattr(value, "place"):
        yield value
        yield from _parts(msgspec.structs.astuple(value))


class Attribution:
    def __init__(self, author: str, granted: Granted, names: Mapping[str, str]) -> None:
        """`names` are the shares' names by their projects' labels, which a merge may have made a private project's."""
        self._author, self._names = author, names
        self._sessions = {id for _, id in granted.sessions}

    def _qualified(self, value: object) -> object:
        if isinstance(value, list):
            return list(map(self._qualified, value))
        return f"{self._author}:{value}" if isinstance(value, str) and _OWN_ID.fullmatch(value) else value

    def sign(self, answer: object) -> bool:
        """False if it tells of a session that is not granted, which no reader should have found."""
        for part in list(_parts(answer)):
            for name in part.__struct_fields__:
                value = getattr(part, name)
                if name == "session" and value not in self._sessions and getattr(part, "role", "") != "note":
                    return False
                if name in ("session", "parent") and isinstance(value, str):
                    setattr(part, name, value if value in self._sessions else "")
                elif name == "author":
                    setattr(part, name, self._author)
                elif name == "project":
                    setattr(part, name, self._names.get(value, ""))
                elif value and name not in _WORDS and isinstance(value, (str, list)):
                    setattr(part, name, self._qualified(value))
        return True


def told_of(answer: object) -> set[tuple[str, str, str]]:
    """The author, the project and the id of each session and note in an answer that was signed."""
    named = [
        msgspec.structs.asdict(each) for each in _parts(answer) if hasattr(each, "author") and hasattr(each, "session")
    ]
    return {
        (each["author"], each["project"], each["record"] if each.get("role") == "note" else each["session"])
        for each in named
    }
