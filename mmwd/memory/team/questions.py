"""What can be asked of a colleague's memory. Each question is answered by the code that answers its owner."""

import posixpath
import re
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta

from mmwd.memory.browse import reading
from mmwd.memory.browse.filters import Filters
from mmwd.memory.browse.recent import recent
from mmwd.memory.browse.sessions import Folded, Summary, iterate_sessions
from mmwd.memory.browse.standing import Standing
from mmwd.memory.browse.views import Hit, Viewer
from mmwd.memory.browse.work.blame import Blame, Target, blame
from mmwd.memory.browse.work.outline import Outline, outline
from mmwd.memory.memory import Memory
from mmwd.memory.search.search import search
from mmwd.memory.store.ledger import topic_of
from mmwd.memory.store.model import Key, Label, Offset, Session, Time
from mmwd.memory.store.projects.paths import folder_at
from mmwd.memory.store.projects.scope import Within

T = TypeVar("T")
MAX_TEXT = 4096
Count = Annotated[int, Meta(ge=0, le=1000)]
Number = Annotated[int, Meta(ge=1, le=1 << 30)]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
_ID = re.compile(r"(?:([a-z0-9._@+-]{1,128}):)?([\w.-]{4,200})", re.ASCII | re.IGNORECASE)
_VERSIONS = 20
_COPIED_BYTES = 8 << 20


def split_id(given: str) -> tuple[str, str]:
    """The author, if it names one, and the id in that author's memory. Both are empty for what is no id."""
    found = _ID.fullmatch(given.strip())
    return ((found[1] or "").lower(), found[2]) if found else ("", "")


class Reply(msgspec.Struct, Generic[T]):
    found: list[T] = []
    conflicts: dict[str, list[str]] = {}  # For the asker's own notes, the colleagues' notes that disagree.
    missing: list[str] = []  # Colleagues whose memories could not be read in time.
    error: str = ""


class Question(msgspec.Struct, tag=True):
    def answer(self, memory: Memory, scope: Within) -> Sequence[object]:
        raise NotImplementedError


class AboutId(Question):
    id: Label  # With its author, if that is known.

    @property
    def own_id(self) -> str:
        return split_id(self.id)[1]


class Search(Question):
    text: Text
    filters: Filters
    limit: Count

    def answer(self, memory: Memory, scope: Within) -> list[Hit]:
        return search(memory, self.text, self.filters, self.limit, scope)


class Latest(Question):
    limit: Count

    def answer(self, memory: Memory, scope: Within) -> list[Standing]:
        return recent(memory, Filters(), self.limit, scope)


class Listed(Question):
    filters: Filters
    limit: Count
    folds: bool

    def answer(self, memory: Memory, scope: Within) -> list[Summary]:
        found = iterate_sessions(memory, self.filters, scope, in_batches_of=2 * self.limit + 1)
        return list(islice(Folded(found) if self.folds else found, self.limit))


class StandingNotes(Question):
    limit: Count
    topic: Key = ""

    def answer(self, memory: Memory, scope: Within) -> list[Hit]:
        viewer = Viewer(memory, scope)
        notes = (each for each in viewer.notes.all() if self.topic in ("", topic_of(each)))
        return list(
            map(viewer.note, islice((each for each in notes if each in viewer.notes.standing(each)), self.limit))
        )


class Changed(Question):
    path: Label  # Or a commit's hash.
    line: Annotated[int, Meta(ge=0, le=1 << 30)]
    text: Text
    is_from_root: bool  # Otherwise it stands for any path that ends so.
    limit: Count

    def answer(self, memory: Memory, scope: Within) -> list[Blame]:
        viewer, target = Viewer(memory, scope), Target(self.path, self.line, self.text)
        checkouts = (viewer.projects.checkouts[each] for each in sorted(scope.checkouts))
        if self.is_from_root and (seen := next((each for each in checkouts if each.identity), None)):
            target = target._replace(path=posixpath.join(seen.root, self.path), here=folder_at(seen))
        found = blame(viewer, target, self.limit)
        return [found] if found.changes else []


class Read(AboutId):
    before: Count
    after: Count
    version: Number = 1
    from_end: bool = False
    with_output: bool = True
    with_files: bool = False

    def answer(self, memory: Memory, scope: Within) -> list[reading.Page]:
        options = {name: getattr(self, name) for name in self.__struct_fields__ if name != "id"}
        return [reading.page(Viewer(memory, scope), self.own_id, **options)]


class Skim(AboutId):
    version: Number
    start: Number
    count: Count | None

    def answer(self, memory: Memory, scope: Within) -> list[Outline]:
        conversation = reading.locate(Viewer(memory, scope), self.own_id, self.version).conversation
        return [outline(conversation, self.start, self.count)]


class Versions(AboutId):
    def answer(self, memory: Memory, scope: Within) -> list[Hit]:
        viewer = Viewer(memory, scope)
        note = viewer.notes.find(self.own_id)
        if not note or "hidden" in viewer.notes.flags(note):
            return []
        hits = map(viewer.note, dict.fromkeys([note, *viewer.notes.versions(note)[:_VERSIONS]]))
        return [each for each in hits if not each.hidden]


class Run(msgspec.Struct):
    """Bytes of one branch of a session's file."""

    name: Label
    branch: Offset
    parent: Offset
    offset: Offset
    data: bytes
    device: Label
    updated: Time
    written: Time


class Copied(msgspec.Struct):
    client: str
    session: str
    project: str
    about: Session
    runs: list[Run]
    more: bool
    author: str = ""


class Copy(AboutId):
    """A session's files, a part at a time, for someone who takes it over."""

    branch: Offset = 0  # Where the last part ended.
    offset: Offset = 0

    def answer(self, memory: Memory, scope: Within) -> list[Copied]:
        viewer, archive, room = Viewer(memory, scope), memory.archive, _COPIED_BYTES
        session = reading.locate(viewer, self.own_id).conversation.session
        runs = []
        for branch in sorted(archive.branches_of(session), key=lambda each: each.id):
            start = max(branch.fork, self.offset if branch.id == self.branch else 0)
            if room > 0 and branch.id >= self.branch and start < branch.length:
                data = archive.read(archive.path(branch), start, min(branch.length, start + room))
                runs.append(
                    Run(
                        branch.name,
                        branch.id,
                        branch.parent,
                        start,
                        data,
                        branch.device,
                        branch.updated,
                        branch.written,
                    )
                )
                room -= len(data)
        return [Copied(*session.key, viewer.projects.label_of(session), session, runs, more=room <= 0)]


class Ask(msgspec.Struct):
    names: Annotated[list[Label], Meta(max_length=10_000)]  # The common names of the projects that are meant.
    question: Search | Latest | Listed | StandingNotes | Changed | Read | Skim | Versions | Copy
